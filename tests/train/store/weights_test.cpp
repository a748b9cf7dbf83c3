// The trained runs in weights/. The known scores were recorded when the runs were trained.
#include <lvzoo/train/export/torchscript.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/store/folder.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <fmt/format.h>

#include "tests/support/library.h"
#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::WithinAbs;
namespace fs = std::filesystem;

TEST_CASE("every shipped run gives its known scores, samples, exports and trains further") {
  static const std::vector<std::string> shipped = [] {
    std::vector<std::string> names;
    for (const fs::path& run : fs::directory_iterator(fs::path(LVZOO_SOURCE) / "weights")) {
      if (fs::is_directory(run)) names.push_back(run.filename());
    }
    return names;
  }();
  const std::string model = GENERATE(from_range(shipped));
  CAPTURE(model);
  const fs::path fixtures = fs::path(LVZOO_SOURCE) / "tests/fixtures/weights";
  Library lvzoo;
  fs::create_directory_symlink(fs::path(LVZOO_SOURCE) / "weights" / model, lvzoo / "run");
  const Run run = Run::open(registry(), lvzoo / "run");
  const Modality modality = run.model->data().modality;
  const fs::path inputs = fixtures / (modality == Modality::Bits ? "strokes.txt"
                                      : has_vocabulary(modality) ? "requests.txt"
                                                                 : "../tables/nile.csv");

  const Json known = read_json(fixtures / "log_probs.json").at(model);
  const std::vector<Json> answers =
      lvzoo.infer("run", read_file(inputs), run.model->exact_is_affordable() ? "" : "--evaluator importance");
  REQUIRE(answers.size() == known.size());
  // On another CPU, rounding can flip one of an estimate's samples.
  const double tolerance = run.model->exact_is_affordable() ? 2e-3 : 0.5;
  for (size_t i = 0; i < known.size(); ++i)
    CHECK_THAT(answers[i]["log_prob"].get<double>(), WithinAbs(known[i].get<double>(), tolerance));

  CHECK(lvzoo.sample("run", "--count 3")["samples"].size() == 3);
  CHECK_NOTHROW(export_torchscript(run));
  const Json further = lvzoo.train(
      "further", fmt::format("--init run --inference {} --epochs 1 --eval-samples 5 --ais-steps 2 --data {}",
                             run.setup.inference, lvzoo.write("more.txt", read_file(inputs))));
  CHECK(further["status"] == "ok");
}
