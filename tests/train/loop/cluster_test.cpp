// Training across MPI ranks on one machine.
#include <lvzoo/train/store/tensors.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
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
    for (Json& row : summary) row.erase("train_seconds");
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
