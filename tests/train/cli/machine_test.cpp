// The program on terminals, under signals, and within the limits of its machine.
#include <lvzoo/core/machine/control_group.h>
#include <lvzoo/train/store/files.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/support/library.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::ContainsSubstring;
namespace fs = std::filesystem;

namespace {

// Runs the line with both streams on a pseudo-terminal, and gives all that it showed as `out`.
Outcome on_terminal(const Shell& shell, const std::string& line) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  REQUIRE((terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0));
  const pid_t process = shell.start(fmt::format("exec >{0} 2>{0}; touch ready; {1}", ptsname(terminal), line));
  shell.await("ready");
  std::string shown;
  std::array<char, 4096> chunk{};
  for (ssize_t count = 0; (count = read(terminal, chunk.data(), chunk.size())) > 0;) shown.append(chunk.data(), count);
  Outcome outcome = shell.wait(process);
  close(terminal);
  fs::remove(shell / "ready");
  outcome.out = shown;
  return outcome;
}

}  // namespace

TEST_CASE("a terminal shows progress under any locale, and numbers are read the same") {
  const std::string locale = GENERATE("LANG=en_US.UTF-8", "LC_CTYPE=UTF-8", "LC_ALL=de_DE.UTF-8");
  const Shell shell;
  const Outcome outcome = on_terminal(shell, locale +
                                                 " lvzoo compare --model sbn --data bars --inference rws --seeds 1 "
                                                 "--epochs 100 --patience 0 --lr-grid 0.001,0.003 --out run");
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, ContainsSubstring("training") && ContainsSubstring("%"));
  CHECK(read_json(shell / "run/rws/lr-0.003-seed-0/result.json")["lr"] == 0.003);
}

TEST_CASE("control characters in users' text never reach a terminal") {
  const Shell shell;
  const std::string word = "\x1b]0;x\x07\xC2\x9B";
  shell.write("a.txt", word + " " + word + "\n");
  const Outcome outcome =
      on_terminal(shell,
                  "lvzoo train --model mixture --inference em --data a.txt --out run; lvzoo sample run; lvzoo infer "
                  "run --data a.txt --format csv; lvzoo eval run --data \"$(cat a.txt)\"");
  CHECK_THAT(outcome.out, !ContainsSubstring("\x1b]") && !ContainsSubstring("\x07") && !ContainsSubstring("\xC2\x9B") &&
                              ContainsSubstring("lvzoo: \\u001b]0;x\\u0007\\u009b"));
  CHECK_THAT(shell.run("lvzoo sample run").out, ContainsSubstring(word));
}

TEST_CASE("long scoring is not silent, stops within two seconds of a signal, and resumes under other options") {
  using namespace std::chrono_literals;
  const Shell shell;
  const pid_t process = shell.start(
      "exec lvzoo train --model sbn --inference rws --data digits --epochs 1 --threads 1 --evaluator ais --ais-steps "
      "10000000 --out run");
  shell.await("run/model.safetensors");
  std::this_thread::sleep_for(9s);
  kill(process, SIGTERM);
  const auto sent = std::chrono::steady_clock::now();
  const Outcome outcome = shell.wait(process);
  CHECK(std::chrono::steady_clock::now() - sent < 2s);
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, ContainsSubstring(" scoring 0%") && ContainsSubstring("To continue: lvzoo resume run"));
  CHECK(shell.run("lvzoo resume run --ais-steps 5 --json").json()["test"]["ais_steps"] == 5);
  CHECK(shell.run("lvzoo resume run --evaluator exact --json").json()["test"]["nll_kind"] == "exact");
}

TEST_CASE("annealing a single example draws no warning from LibTorch") {
  const Shell shell;
  shell.write("few.txt", "1 0 1 0\n0 1 1 0\n1 1 1 0\n");
  shell.write("one.txt", "1 0 1 0\n");
  const Outcome outcome = shell.run(
      "lvzoo train --model sbn --layers 30 --inference rws --data few.txt --valid one.txt --epochs 1 --always-anneal "
      "--eval-samples 2 --out run --json");
  CHECK(outcome.json()["valid"]["nll_kind"] == "ais");
  CHECK_THAT(outcome.err, !ContainsSubstring("Warning"));
}

TEST_CASE("what cannot work names its option before training begins") {
  Library lvzoo;
  CHECK_THROWS_WITH(
      lvzoo.train("run", "--model sbn --inference rws --data bars --evaluator ais --ais-chains 100000000"),
      ContainsSubstring("--ais-chains 100000000 needs"));
  CHECK_THROWS_WITH(lvzoo.train("run", "--model hmm --inference em --data sentences --smoothing 1e300"),
                    ContainsSubstring("--smoothing 1e300"));
  CHECK_FALSE(fs::exists(lvzoo / "run"));
}

TEST_CASE("a run that cannot be written is named") {
  const Shell shell;
  // Root may write anywhere, unless it gives up that right.
  const std::string user = geteuid() == 0 ? "setpriv --bounding-set=-dac_override " : "";
  if (shell.run(user + "true").status != 0) SKIP("root cannot give up its rights here");
  REQUIRE(shell.run("lvzoo train --model hmm --inference exact --epochs 1 --data sentences --out run && chmod a-w run")
              .status == 0);
  CHECK(shell.run(user + "lvzoo resume run").status == 0);
  const Outcome outcome = shell.run(user + "lvzoo resume run --epochs 2");
  shell.run("chmod u+w run");
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring("lvzoo: run/result.json: Permission denied"));
}

TEST_CASE("the least limit of either kind of control group holds") {
  const Scratch root;
  for (const char* folder : {"job/step", "cpu,cpuacct", "memory/old"}) fs::create_directories(root / folder);
  root.write("job/memory.max", "4000\n");
  root.write("job/cpu.max", "max 100000\n");
  root.write("job/step/memory.max", "max\n");
  root.write("job/step/cpu.max", "150000 100000\n");
  root.write("cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
  root.write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write("memory/old/memory.limit_in_bytes", "7000\n");
  const auto limits = [&](const char* membership) {
    const ControlGroup group = ControlGroup::read(root.write("membership", membership), root.path());
    return std::pair(group.cpus, group.bytes);
  };
  CHECK(limits("0::/job/step\n") == std::pair(1.5, 4000.0));
  CHECK(limits("4:cpu,cpuacct:/unseen/path\n2:memory:/old\n") == std::pair(3.0, 7000.0));
  CHECK(limits("0::/\n") == std::pair<double, double>(INFINITY, INFINITY));
}

TEST_CASE("OMP_NUM_THREADS limits the threads") {
  const Shell shell;
  shell.run("OMP_NUM_THREADS=1 lvzoo train --model hmm --inference em --epochs 1 --data sentences --out run --json")
      .json();
  CHECK(read_json(shell / "run/config.json")["options"]["threads"] == "1");
}

TEST_CASE("memory follows the job: a long series under imported tables, and one column of many levels") {
  const Shell shell;
  shell.write("tables.json", R"({"model": "hmm", "columns": ["x"], "start": [1, 0], "transition": [[0.9, 0.1], [0, 1]],
                                "means": [[0], [10]], "covariances": [[[1]], [[1]]]})");
  std::string series = "x\n";
  for (int step = 0; step < 300'000; ++step) series += step < 100'000 ? "0.5\n" : "9.5\n";
  shell.write("long.csv", series);
  const Outcome predicted =
      shell.run("lvzoo import tables.json --out known >/dev/null && exec lvzoo predict known --data long.csv");
  CHECK(predicted.json()["mean"][0] == 10);
  CHECK(predicted.peak_kilobytes < 500'000);

  std::string table = "a,b,c,id\n";
  for (int row = 0; row < 10'000; ++row)
    table += fmt::format("v{},v{},v{},v{}\n", row % 2, row % 3, row % 5, row % 5000);
  shell.write("wide.csv", table);
  const Json result = shell
                          .run(
                              "lvzoo train --model mixture --emission categorical --inference em --components 2 "
                              "--epochs 3 --holdout 0 --data wide.csv --out wide --json")
                          .json();
  CHECK(result["steps"] == 3);  // each pass is one batch
}
