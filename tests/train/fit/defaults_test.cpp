// Defaults of the models that take gradient steps.
#include <lvzoo/train/run/run.h>

#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>

#include <random>

#include "tests/support/library.h"

using namespace lvzoo;
using namespace lvzoo::testing;

TEST_CASE("a bit that is never on in training does not wreck the guide when it is") {
  Library lvzoo;
  lvzoo.train("run", "--model sbn --layers 8,8 --inference rws --lr 0.05 --epochs 10 --data digits");
  const NamedTensors weights = Run::open(lvzoo.known, lvzoo / "run").weights();
  // The top left pixel of the digits is always off.
  const Tensor sizes = weights.at("guide.head.weight").abs().mean(0);
  CHECK(sizes[0].item<double>() < sizes.median().item<double>());
  CHECK(weights.at("guide.encoder.mean")[0].item<double>() == 0);
}

TEST_CASE("--init takes over the shape of the guide") {
  Library lvzoo;
  const std::string how = " --inference rws --epochs 1 --data digits";
  lvzoo.train("first", "--model sbn --layers 4 --guide-hidden 7 --guide-activation relu" + how);
  lvzoo.train("second", "--init first" + how);
  const Json options = Json::parse(lvzoo.read("second/config.json"))["options"];
  CHECK(options["guide-hidden"] == "7");
  CHECK(options["guide-activation"] == "relu");
  CHECK(lvzoo.notes().find("starts untrained") == std::string::npos);
}

TEST_CASE("<unk> is learned from the words seen once, where held-out text will need it") {
  std::string file;
  for (int line = 0; line < 2000; ++line) file += fmt::format("a b c d e rare{}\n", line < 1000 ? line : 0);
  Library lvzoo;
  const std::string flags = " --model hmm --states 1 --inference em --data " + lvzoo.write("a.txt", file);
  CHECK(lvzoo.train("usual", flags)["vocabulary_size"] == 8);
  CHECK(lvzoo.train("all", "--holdout 0" + flags)["vocabulary_size"] == 1007);
  CHECK(lvzoo.train("asked", "--min-count 1" + flags)["vocabulary_size"] > 800);
}

TEST_CASE("a mixture of language models uses its components, and its strategy trains even in one epoch") {
  std::mt19937 engine(1);
  std::string file;
  for (int line = 0; line < 400; ++line, file += "\n") {
    for (int word = 0; word < 6; ++word) file += fmt::format("w{} ", line % 4 * 5 + engine() % 5);
  }
  Library lvzoo;
  const std::string flags =
      " --model rnnlm-mixture --components 4 --embedding 8 --hidden 8 --data " + lvzoo.write("a.txt", file);
  const Json result = lvzoo.train("run", "--inference nvil --epochs 15 --lr 0.02" + flags);
  CHECK(result["valid"]["active_units"] == 4);
  CHECK(result["valid"]["mutual_information"] > 1.2);
  CHECK(lvzoo.train("nvil", "--inference nvil --epochs 1" + flags)["valid"]["nll"] !=
        lvzoo.train("rws", "--inference rws --epochs 1" + flags)["valid"]["nll"]);
}
