// Training across MPI ranks on one machine.
#include <lvzoo/train/store/tensors.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/format.h>

#include "tests/support/program.h"
#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;

namespace {

std::string on_ranks(int ranks) {
  if (std::string_view(LVZOO_MPIEXEC).empty()) SKIP("built without MPI");
  return fmt::format("'{}' -n {} ", LVZOO_MPIEXEC, ranks);
}

}  // namespace

TEST_CASE("EM and exact gradients match one process, with uneven and empty shards") {
  const std::string strategy = GENERATE("em", "exact --batch-size 5");
  const Shell shell;
  // Eleven lines leave a last batch of one, so some ranks have nothing.
  shell.write("a.txt", "a b\nb\na a b c\nc c\nb a\na\nc b a\nb b\na c\nc\nb c a a\n");
  const std::string train =
      "lvzoo train --model hmm --states 3 --precision float64 --epochs 4 --holdout 0 --threads 1 --data a.txt --json "
      "--inference " +
      strategy;
  shell.run(train + " --out 1").json();
  const NamedTensors alone = read_tensors(shell / "1/model.safetensors").tensors;
  for (const int ranks : {2, 3}) {
    CHECK(shell.run(fmt::format("{}{} --out {}", on_ranks(ranks), train, ranks)).json()["status"] == "ok");
    for (const auto& [name, tensor] : read_tensors(shell / fmt::format("{}/model.safetensors", ranks)).tensors) {
      CHECK(distance(tensor, alone.at(name)) < 1e-9);
    }
  }
}

TEST_CASE("a comparison shared among ranks gives the same table") {
  const Shell shell;
  const std::string compare =
      "lvzoo compare --model sbn --layers 3 --data bars --inference rws,nvil --seeds 2 --epochs 1 --threads 1 --json "
      "--out ";
  const auto table = [&](const std::string& line) {
    Json summary = shell.run(line).json()["summary"];
    for (Json& row : summary) {
      row.erase("train_seconds");
      row.erase("search_seconds");
    }
    return summary;
  };
  const Json alone = table(compare + "1");
  CHECK(table(on_ranks(2) + compare + "2") == alone);
  CHECK(table(on_ranks(3) + compare + "3") == alone);
}

TEST_CASE("a killed rank ends the job with an error and leaves a run that resumes") {
  const Shell shell;
  shell.write("rank", "echo $$ > pid.${PMI_RANK:-$OMPI_COMM_WORLD_RANK}; exec \"$@\"");
  const pid_t job =
      shell.start(on_ranks(2) +
                  "bash rank lvzoo train --model sbn --layers 3 --inference rws --data bars --batch-size 500 "
                  "--epochs 1000000 --patience 0 --checkpoint-seconds 0.01 --out run");
  shell.await("run/checkpoint.safetensors");
  shell.run("kill -9 $(cat pid.1)");
  CHECK(shell.wait(job).status != 0);
  CHECK(shell.run(on_ranks(2) + "lvzoo resume run --epochs 3 --json").json()["status"] == "ok");
}

TEST_CASE("MPI starts only for shared work among several tasks") {
  const Shell shell;
  const std::string train = "lvzoo train --model hmm --inference em --epochs 1 --data sentences --out ";
  CHECK(shell.run(on_ranks(1) + "bash -c '" + train + "a && " + train + "b'").status == 0);
  CHECK(shell.run("PMIX_RANK=0 PMIX_NAMESPACE=x lvzoo eval a --data sentences").status == 0);
  for (const std::string launcher : {"SLURM_STEP_NUM_TASKS=2 ", "OMPI_COMM_WORLD_SIZE=2 PMIX_RANK=0 ",
                                     "SLURM_STEP_NUM_TASKS=2 PMIX_RANK=0 PMIX_NAMESPACE=x "}) {
    const Outcome outcome = shell.run(launcher + train + "c --force");
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, Catch::Matchers::ContainsSubstring("srun --mpi=pmi2"));
    CHECK(shell.run(fmt::format("LVZOO_ALONE=1 {}{}c --force", launcher, train)).status == 0);
  }
}

TEST_CASE("ranks with different jobs are refused") {
  const auto [command, flags, message] = GENERATE(table<std::string, std::string, std::string>({
      {"train", "--data 0.txt --out run --seed $PMI_RANK", "different options"},
      {"train", "--data 0.txt --out run$PMI_RANK", "different folders"},
      {"train", "--data $PMI_RANK.txt --out run", "different data"},
      {"compare", "--data $PMI_RANK.txt --out run", "different data"},
      {"train", "--data - --out run", "only one rank gets standard input"},
  }));
  const Shell shell;
  shell.write("0.txt", "a b\n");
  shell.write("1.txt", "b a\n");
  const Outcome outcome = shell.run(
      fmt::format("{}bash -c 'lvzoo {} --model hmm --inference em {} 2>>errors'", on_ranks(2), command, flags));
  CHECK(outcome.status != 0);
  CHECK_THAT(shell.read("errors"), Catch::Matchers::ContainsSubstring(message));
  CHECK_FALSE(std::filesystem::exists(shell / "run"));
}

TEST_CASE("ranks divide the cores that they may use, and sum statistics of both precisions") {
  const Shell shell;
  shell.write("a.csv", "x\n0.1\n0.3\n5.2\n4.4\n-0.2\n");
  const std::string train =
      "lvzoo train --model mixture --components 2 --emission gaussian --inference em --holdout 0 --data a.csv --json "
      "--out ";
  const Json alone = shell.run(train + "1").json();
  const Json shared = shell.run("env -u OMP_NUM_THREADS " + on_ranks(2) + train + "2").json();
  CHECK(std::abs(shared["train"]["nll"].get<double>() - alone["train"]["nll"].get<double>()) < 1e-5);
  const int cores = std::stoi(shell.run("env -u OMP_NUM_THREADS nproc").out);
  CHECK(std::stoi(Json::parse(shell.read("2/config.json"))["options"]["threads"].get<std::string>()) <=
        std::max(1, cores / 2));
}
