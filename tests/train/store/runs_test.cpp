// A run's folder: what survives, and what is refused.
#include <lvzoo/core/error.h>
#include <lvzoo/train/store/folder.h>
#include <lvzoo/train/store/tensors.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <csignal>
#include <thread>

#include "tests/support/library.h"
#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::ContainsSubstring;
namespace fs = std::filesystem;

namespace {

const std::string kQuick = "--model hmm --states 2 --inference em --epochs 2 --data ";
const std::string kLong =
    "lvzoo train --model sbn --layers 4 --inference nvil --data bars --batch-size 100 --threads 1 --patience 0 --json ";

}  // namespace

TEST_CASE("kill -9 at many moments loses nothing") {
  const Shell shell;
  const std::string train = kLong + "--epochs 60 --checkpoint-seconds 0.002 ";
  const Json whole = shell.run(train + "--out whole").json();
  Random random(1);
  int kills = 0;
  for (int attempt = 0; attempt < 20 && !fs::exists(shell / "broken/result.json"); ++attempt) {
    const std::string before = attempt == 0 || !fs::exists(shell / "broken/checkpoint.safetensors")
                                   ? ""
                                   : shell.read("broken/checkpoint.safetensors");
    const pid_t process = shell.start("exec " + (attempt == 0 ? train + "--out broken" : "lvzoo resume broken"));
    shell.await(attempt == 0 ? "broken/config.json" : "broken/checkpoint.safetensors");
    while (attempt > 0 && shell.read("broken/checkpoint.safetensors") == before &&
           !fs::exists(shell / "broken/result.json")) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    std::this_thread::sleep_for(std::chrono::microseconds(attempt == 0 ? 0 : random.next() % 15'000));
    kill(process, SIGKILL);
    kills += shell.wait(process).status == 128 + SIGKILL ? 1 : 0;
  }
  CHECK(kills >= 5);
  CHECK(shell.run("lvzoo resume broken --json").json()["test"] == whole["test"]);
  CHECK(shell.read("broken/model.safetensors") == shell.read("whole/model.safetensors"));
  CHECK(read_metrics(shell / "broken").size() == 60);
}

TEST_CASE("a signal saves a checkpoint and says how to go on, and a second writer is kept out") {
  const int signal = GENERATE(SIGINT, SIGTERM);
  const Shell shell;
  const pid_t process = shell.start("exec " + kLong + "--epochs 100000 --out 'my run'");
  shell.await("my run/config.json");
  const Outcome second = shell.run(signal == SIGINT ? "lvzoo resume 'my run'" : kLong + "--force --out 'my run'");
  kill(process, signal);
  const Outcome first = shell.wait(process);
  CHECK(second.status == 2);
  CHECK_THAT(second.err, ContainsSubstring("another process"));
  CHECK(first.status == 1);
  CHECK_THAT(first.err, ContainsSubstring("lvzoo resume 'my run'"));
  CHECK(shell.run("lvzoo resume 'my run' --epochs 1 --json").json()["status"] == "ok");
}

TEST_CASE("a write that fails leaves the last good state") {
  const Shell shell;
  shell.run(kLong + "--epochs 2 --out run").json();
  const std::string checkpoint = shell.read("run/checkpoint.safetensors");
  const Outcome full = shell.run("ulimit -f 8 && lvzoo resume run --epochs 4");
  CHECK(full.status == 1);
  CHECK_THAT(full.err, ContainsSubstring("checkpoint.safetensors"));
  CHECK(shell.read("run/checkpoint.safetensors") == checkpoint);
  CHECK(shell.run("lvzoo resume run --json").json()["epochs"] == 4);
}

TEST_CASE("a run killed before its first checkpoint starts again") {
  Library lvzoo;
  const Json whole = lvzoo.train("whole", kQuick + "sentences");
  fs::create_directory(lvzoo / "early");
  fs::copy(lvzoo / "whole/config.json", lvzoo / "early");
  CHECK(lvzoo.resume("early")["test"] == whole["test"]);
}

TEST_CASE("resume notices changed data, but not a file saved another way") {
  Library lvzoo;
  lvzoo.train("run", kQuick + lvzoo.write("a.txt", "a b\nb c\n"));
  lvzoo.write("a.txt", "a b\nb a\n");
  CHECK_THROWS_WITH(lvzoo.resume("run", "--epochs 3"), ContainsSubstring("has changed"));
  CHECK(lvzoo.resume("run", "--epochs 3 --data " + lvzoo.write("moved.txt", "a  b\r\n\r\nb c"))["epochs"] == 3);
}

TEST_CASE("a raised budget outlasts a pause, and a finished warm start needs its teacher no more") {
  Library lvzoo;
  lvzoo.train("teacher", kQuick + "sentences");
  CHECK_THROWS_WITH(lvzoo.train("run", kQuick + "sentences --init-assignments teacher"),
                    ContainsSubstring("use --init"));
  lvzoo.train(
      "run",
      "--model hmm --states 2 --inference exact:epochs=2 --data sentences --init-assignments teacher --init-epochs 1");
  fs::remove_all(lvzoo / "teacher");
  lvzoo.pause_after(1);
  CHECK_THROWS_AS(lvzoo.resume("run", "--epochs 4"), Paused);
  CHECK(lvzoo.resume("run")["epochs"] == 4);
}

TEST_CASE("a belief net and its guide start at --activity, and --init keeps it") {
  Library lvzoo;
  const std::string settings = "--inference wake-sleep --data bars --epochs 1 --lr 1e-9 ";
  const Json sparse = lvzoo.train("sparse", settings + "--model sbn --layers 3,2 --activity 0.1");
  const Run run = Run::open(registry(), lvzoo / "sparse");
  for (const char* name : {"model.layer1.bias", "model.layer2.bias", "guide.head.bias", "guide.family.layer1.bias"}) {
    CAPTURE(name);
    CHECK((run.weights().at(name).sigmoid() - 0.1).abs().max().item<double>() < 1e-5);
  }
  CHECK_THAT(lvzoo.train("more", settings + "--init sparse")["test"]["nll"].get<double>(),
             Catch::Matchers::WithinAbs(sparse["test"]["nll"].get<double>(), 1e-4));
  CHECK_THROWS_WITH(lvzoo.train("dense", settings + "--init sparse --activity 0.5"),
                    ContainsSubstring("only for --activity 0.1"));
  CHECK_THROWS_WITH(lvzoo.train("off", settings + "--model sbn --activity 0"), ContainsSubstring("above 0"));
}

TEST_CASE("--init can grow a model, and cannot shrink it") {
  Library lvzoo;
  const std::string settings = "--inference rws --data bars --epochs 2 ";
  const double plain = lvzoo.train("plain", settings + "--model sbn --layers 3")["test"]["nll"];
  // Lateral weights start at 0, so the grown net starts as the same distribution.
  CHECK_THAT(lvzoo.train("held", settings + "--init plain --autoregressive --lr 1e-9")["test"]["nll"].get<double>(),
             Catch::Matchers::WithinAbs(plain, 1e-4));
  CHECK_THAT(lvzoo.notes(), ContainsSubstring("start untrained") && ContainsSubstring("model.layer0.lateral"));
  lvzoo.train("grown", settings + "--init plain --autoregressive");
  CHECK(Run::open(registry(), lvzoo / "grown").weights().at("model.layer0.lateral").any().item<bool>());

  lvzoo.train("deeper", settings + "--init plain --layers 3,2");
  CHECK_THROWS_WITH(lvzoo.train("shallower", settings + "--init deeper --layers 3"),
                    ContainsSubstring("no place for the tensor 'model.layer1.weight'"));

  TensorFile weights = read_tensors(lvzoo / "plain/model.safetensors");
  weights.tensors.erase("model.layer1.bias");
  write_tensors(lvzoo / "plain/model.safetensors", weights);
  CHECK_THROWS_WITH(lvzoo.train("damaged", settings + "--init plain"),
                    ContainsSubstring("'model.layer1.bias' is missing"));
}

TEST_CASE("damaged, mismatched and newer runs are refused by name") {
  Library lvzoo;
  lvzoo.train("run", kQuick + "sentences");
  lvzoo.train("three", kQuick + "sentences --states 3");
  CHECK_THROWS_WITH(lvzoo.train("two", kQuick + "sentences --init three"),
                    ContainsSubstring("model.emission") && ContainsSubstring("[3, ") && ContainsSubstring("[2, "));
  CHECK_FALSE(fs::exists(lvzoo / "two"));

  const std::string weights = lvzoo.read("run/model.safetensors");
  std::string altered = weights;
  altered.back() ^= 1;
  for (const std::string& bytes :
       {weights.substr(0, weights.size() - 5), altered, lvzoo.read("three/model.safetensors"), std::string()}) {
    lvzoo.write("run/model.safetensors", bytes);
    CHECK_THROWS_WITH(lvzoo.eval("run", "--data sentences"), ContainsSubstring("run/model.safetensors"));
  }

  Json config = read_json(lvzoo / "three/config.json");
  config["format_version"] = kFormatVersion + 1;
  lvzoo.write("three/config.json", config.dump());
  CHECK_THROWS_WITH(lvzoo.eval("three", "--data sentences"), ContainsSubstring("newer lvzoo"));
  lvzoo.write("three/config.json", R"({"format_version": 1})");
  CHECK_THROWS_AS(lvzoo.eval("three", "--data sentences"), InputError);
}

TEST_CASE("an epoch is not continued with other batches than it began with") {
  Library lvzoo;
  lvzoo.pause_after(3);
  CHECK_THROWS_AS(lvzoo.train("run", kQuick + "sentences --batch-size 10"), Paused);
  Json config = read_json(lvzoo / "run/config.json");
  config["options"]["batch-size"] = "100000";
  lvzoo.write("run/config.json", config.dump());
  CHECK_THROWS_WITH(lvzoo.resume("run"), ContainsSubstring("train --init"));
}

TEST_CASE("--force replaces only a run, and never the input") {
  Library lvzoo;
  lvzoo.train("run", kQuick + "sentences");
  CHECK_THROWS_WITH(lvzoo.train("run", kQuick + "sentences"), ContainsSubstring("--force"));
  CHECK(lvzoo.train("run", kQuick + "sentences --force --epochs 1")["epochs"] == 1);
  CHECK_THROWS_WITH(lvzoo.train("run", kQuick + lvzoo.write("run/mine.txt", "a b\n") + " --force"),
                    ContainsSubstring("holds the input"));
  CHECK_THROWS_WITH(lvzoo.train("run", kQuick + "sentences --force --init run"), ContainsSubstring("holds the input"));
  CHECK_THROWS_WITH(
      lvzoo.train("run", "--model hmm --states 2 --data sentences --force --inference exact:init-assignments=" +
                             (lvzoo / "run").string()),
      ContainsSubstring("holds the input"));
  CHECK_THROWS_AS(lvzoo.train("run", kQuick + lvzoo.write("empty.txt", "") + " --force"), InputError);
  CHECK(fs::exists(lvzoo / "run/result.json"));

  fs::create_directory(lvzoo / "thesis");
  lvzoo.write("thesis/config.json", R"({"format_version": 1})");
  CHECK_THROWS_WITH(lvzoo.train("thesis", kQuick + "sentences --force"), ContainsSubstring("no lvzoo run"));
  CHECK(fs::exists(lvzoo / "thesis/config.json"));
}

TEST_CASE("any weights of any model survive saving and loading, bit for bit") {
  const Scratch scratch;
  for (const std::string& model : model_names()) {
    for (const uint64_t seed : {1, 2, 3}) {
      const Run run = tiny_run(model, model.ends_with("pcfg") ? "exact" : "rws",
                               {{"precision", seed == 1 ? "float32" : "float64"}});
      perturb(*run.model, seed, std::pow(100, seed));
      write_tensors(scratch / "weights", {run.weights()});
      const NamedTensors back = read_tensors(scratch / "weights").tensors;
      REQUIRE_FALSE(mismatch(back, run.weights()));
      for (const auto& [name, tensor] : run.weights()) CHECK(tensor.equal(back.at(name)));
    }
  }
}

TEST_CASE("runs stored in each format open with the scores they were stored with, and resume") {
  const fs::path fixtures = fs::path(LVZOO_SOURCE) / "tests/fixtures" / GENERATE("format-1", "format-2");
  std::vector<fs::path> runs;
  std::ranges::copy_if(fs::directory_iterator(fixtures), std::back_inserter(runs),
                       [](const fs::path& run) { return fs::is_directory(run); });
  REQUIRE(runs.size() >= 11);
  const fs::path run = GENERATE_COPY(from_range(runs));
  CAPTURE(run);
  Library lvzoo;
  fs::copy(run, lvzoo / "run");
  const fs::path source = read_json(run / "config.json")["options"]["data"].get<std::string>();
  const std::string data = lvzoo.write(source.filename().string(), read_file(fixtures / source.filename()));
  const Json stored = read_json(lvzoo / "run/result.json")["train"];
  // The importance samples are drawn as they were then. When to anneal, and for how long, is no part of a run.
  const Json score =
      lvzoo.eval("run", "--data " + data + (stored["nll_kind"] == "exact" ? "" : " --evaluator importance"));
  const char* key = stored["nll_kind"] == "ais" ? "elbo" : "nll";
  CHECK_THAT(score[key].get<double>(), Catch::Matchers::WithinRel(stored[key].get<double>(), 1e-4));
  if (stored.contains("kl_by_dimension"))
    CHECK_THAT(score["kl"].get<double>(), Catch::Matchers::WithinRel(stored["kl"].get<double>(), 1e-4));
  CHECK(lvzoo.resume("run", "--epochs 6 --allow-code-change --data " + data)["epochs"] == 6);
}
