#include <lvzoo/train/data/in_memory.h>
#include <lvzoo/train/run/run.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/library.h"
#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::ContainsSubstring;

TEST_CASE("a tensor trains as its file does, and a run answers on tensors as infer does") {
  Library lvzoo;
  const std::string flags = "--model sbn --layers 2 --inference rws --epochs 2 --data ";
  const std::string rows = "0 1 1\n1 0 0\n1 1 0\n";
  const Batch batch = Batch::bits(torch::tensor({{0.0, 1.0, 1.0}, {1.0, 0.0, 0.0}, {1.0, 1.0, 0.0}}));
  lvzoo.train("file", flags + lvzoo.write("rows.txt", rows));
  {
    const InMemory data(dataset_of(batch));
    lvzoo.train("memory", flags + data.name());
    CHECK_THROWS_WITH(lvzoo.train("text", "--model hmm --inference em --data " + data.name()),
                      ContainsSubstring("reads text"));
  }
  CHECK(lvzoo.read("memory/model.safetensors") == lvzoo.read("file/model.safetensors"));
  CHECK_THROWS_WITH(lvzoo.resume("memory", "--epochs 3"), ContainsSubstring("<data> was data in memory"));

  const Run run = Run::open(registry(), lvzoo / "memory");
  const Json last = lvzoo.infer("memory", rows).back();
  CHECK(run.log_prob(batch)[2].item<double>() == last["log_prob"]);
  CHECK(run.infer(batch)[2][1].item<int64_t>() == last["latent"][0][1]);
  CHECK_FALSE(run.sample(30).x.equal(run.sample(30, 1).x));
}

TEST_CASE("a run scores its own sentences as tensors") {
  Library lvzoo;
  lvzoo.train("run", "--model hmm --states 3 --inference em --epochs 2 --data sentences");
  const Run run = Run::open(registry(), lvzoo / "run");
  const Batch batch = run.sample(6, 0, {.max_length = 1000});
  CHECK(distance(run.log_prob(batch), run.model->posterior(batch)->log_partition()) < 1e-4);
}

TEST_CASE("a run with no --out answers, resumes and saves as a stored one does") {
  Library lvzoo;
  Observer silent;
  const Options options{{"model", "sbn"}, {"layers", "3"}, {"inference", "nvil"},
                        {"data", "bars"}, {"epochs", "2"}, {"threads", "1"}};
  const TrainedRun held = train(registry(), options, silent);
  const TrainedRun stored = train(registry(), options.with({{"out", lvzoo / "stored"}}), silent);
  CHECK(held["test"] == stored["test"]);
  const Options scoring{{"data", "bars"}, {"evaluator", "importance"}, {"eval-samples", "5"}};
  CHECK(serialized(evaluate(registry(), held, scoring, silent)) ==
        serialized(evaluate(registry(), stored.folder, scoring, silent)));

  resume(registry(), held, {{"epochs", "3"}}, silent).save(lvzoo / "saved");
  for (const char* run : {"saved", "stored"}) lvzoo.resume(run, "--epochs 4");
  for (const std::string file : {"/model.safetensors", "/scores.safetensors", "/baseline.safetensors"})
    CHECK(lvzoo.read("saved" + file) == lvzoo.read("stored" + file));
  CHECK(resume(registry(), held, {{"epochs", "4"}}, silent)["test"] == lvzoo.resume("stored")["test"]);
  CHECK_THROWS_WITH(held.save(lvzoo / "saved"), ContainsSubstring("exists"));
}
