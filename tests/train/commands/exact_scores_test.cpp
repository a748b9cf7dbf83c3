// Scores that are called exact, through the commands, where scaled probabilities or a coarse grid would lose them.
#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/export/torchscript.h>
#include <lvzoo/train/store/files.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <fmt/ranges.h>
#include <torch/csrc/jit/serialization/import.h>

#include "tests/support/library.h"
#include "tests/support/tiny.h"

namespace lvzoo::testing {
namespace {

using Catch::Matchers::WithinAbs;

const std::filesystem::path kNarrowModes = std::filesystem::path(LVZOO_SOURCE) / "tests/fixtures/narrow-modes";

std::string in_runs(const std::vector<std::pair<std::string, int>>& runs) {
  std::string text;
  for (const auto& [piece, count] : runs) text += fmt::to_string(fmt::join(std::vector(count, piece), ""));
  return text;
}

Json one_way_chain(const char* emission) {
  Json tables = Json::parse(R"({"model": "hmm", "start": [1, 0], "transition": [[0.9, 0.1], [0, 1]]})");
  tables.update(Json::parse(emission));
  return tables;
}

constexpr const char* kTwoWords = R"({"vocabulary": ["a", "b"], "emission": [[0.9, 0.1], [0.1, 0.9]]})";
constexpr const char* kTwoGaussians = R"({"columns": ["x"], "means": [[0], [10]], "covariances": [[[1]], [[1]]]})";

Tensor exported_scores(const Run& run, const Tensor& x) {
  std::istringstream file(export_torchscript(run));
  return torch::jit::load(file).forward({x}).toTensor();
}

// log p(x) of a model with one latent dimension, on a fine and even grid.
Tensor on_fine_grid(const Model& model, const Batch& batch) {
  const torch::NoGradGuard no_gradient;
  const Tensor z = torch::linspace(-40, 40, 400'001, torch::kDouble).to(model.tensor_options()).view({-1, 1, 1});
  return model.log_joint(batch, {z}).to(torch::kDouble).logsumexp(0) + std::log(2e-4);
}

TEST_CASE("a trained chain does not lose a state that falls far behind and then wins") {
  Library lvzoo;
  lvzoo.import("start", one_way_chain(kTwoWords));
  const std::string line = in_runs({{"a ", 10}, {"b ", 10}}) + "\n";
  lvzoo.train("run", "--init start --inference em --epochs 0 --data " + lvzoo.write("a.txt", line + line));
  const std::string sentence = in_runs({{"a ", 5}, {"b ", 40}, {"a ", 100}});
  // Staying in the first state throughout, or leaving it for the last few words.
  const Json answer = lvzoo.infer("run", sentence).front();
  CHECK_THAT(answer["log_prob"].get<double>(),
             WithinAbs(249 * std::log(0.9) + 40 * std::log(0.1) + std::log(72.0 / 71), 2e-3));
  CHECK(answer["latent"].back() == 0);
  CHECK(answer["marginals"].back()[0] > 0.98);
  CHECK_THAT(lvzoo.predict("run", sentence).front()["state"][0].get<double>(), WithinAbs(0.9 * 71 / 72, 1e-4));
}

TEST_CASE("a Gaussian chain keeps such a state in its export, and in EM") {
  Library lvzoo;
  lvzoo.import("start", one_way_chain(kTwoGaussians));
  const Tensor x = torch::cat({torch::zeros({1}), torch::full({16}, 10.0), torch::zeros({40})}).view({1, -1, 1});
  CHECK_THAT(exported_scores(Run::open(lvzoo.known, lvzoo / "start"), x).item<double>(), WithinAbs(-858.28, 0.01));

  const Json result = lvzoo.train("run", "--init start --inference em --smoothing 0 --epochs 1 --holdout 0 --data " +
                                             lvzoo.write("x.csv", "x\n0\n10\n10\n0\n0\n0\n0\n0\n"));
  CHECK_THAT(lvzoo.tables("run")["transition"][0][0].get<double>(), WithinAbs(1, 1e-9));
  CHECK(result["train"]["nll"] < 24);
}

TEST_CASE("a sentence that needs rare rules is possible") {
  Library lvzoo;
  lvzoo.import("exact", read_json(std::filesystem::path(LVZOO_SOURCE) / "tests/fixtures/rare_rules.json"));
  const std::string precision = GENERATE("float32", "float64");
  const auto [words, nll] = GENERATE(std::pair{8, 117.46}, std::pair{60, 871.91});
  const Run run = Run::open(lvzoo.known, lvzoo / "exact", {{"precision", precision}});
  const Tensor x =
      torch::cat({torch::tensor({2}), torch::zeros({words}, torch::kLong), torch::tensor({3})}).unsqueeze(0);
  CHECK_THAT(run.log_prob(Batch::text_until(x, 3)).item<double>(), WithinAbs(-nll, 0.01));
  CHECK_THAT(exported_scores(run, x).item<double>(), WithinAbs(-nll, 0.01));
}

TEST_CASE("quadrature finds a narrow mode of a row that is scored alone") {
  const Json answer =
      Shell().run(fmt::format("lvzoo infer {0}/vae-blobs --data {0}/vae-blobs-row.npy", kNarrowModes.string())).json();
  CHECK_THAT(answer["log_prob"].get<double>(), WithinAbs(-77.63, 0.01));
}

TEST_CASE("rows between a sharp decoder's clusters score as on a fine grid: alone, together and exported") {
  const Run run = Run::open(registry(), kNarrowModes / GENERATE("vae-blobs", "vae-curve"));
  const Tensor drawn = run.sample(24, 1, {}).x;
  const Batch batch =
      Batch::vectors(torch::cat({drawn.slice(0, 0, 6), (drawn.slice(0, 0, 12) + drawn.slice(0, 12)) / 2}));
  const Tensor together = run.log_prob(batch);
  CHECK(distance(together, on_fine_grid(*run.model, batch)) < 2e-3);
  CHECK(distance(together, exported_scores(run, batch.x).to(torch::kDouble)) < 2e-3);
  for (int64_t row = 0; row < batch.size(); ++row)
    CHECK_THAT(run.log_prob(row_of(batch, row)).item<double>(),
               Catch::Matchers::WithinRel(together[row].item<double>(), 1e-5));
}

TEST_CASE("a float32 run predicts a word that only a very rare state emits") {
  Library lvzoo;
  lvzoo.import("start", Json::parse(R"({"model": "hmm", "vocabulary": ["a", "b"], "start": [1, 1e-35],
                                        "transition": [[1, 0], [0, 1]], "emission": [[1, 0], [0.5, 0.5]]})"));
  lvzoo.train("run", "--init start --inference em --epochs 0 --data " + lvzoo.write("a.txt", "a\n"));
  CHECK_THAT(lvzoo.predict("run", "a\n").front()["next"]["b"].get<double>(), Catch::Matchers::WithinRel(2.5e-36, 1e-4));
}

TEST_CASE("predictions in a batch are those of each sequence alone") {
  Library lvzoo;
  lvzoo.train("run", "--model hmm --states 3 --inference em --epochs 3 --data " + lvzoo.write("a.txt", "a b a\nb b\n"));
  const std::vector<std::string> lines{"a b b a b\n", "b\n", "a a a\n", "b a\n"};
  const auto together = lvzoo.predict("run", fmt::to_string(fmt::join(lines, "")));
  for (size_t i = 0; i < lines.size(); ++i) {
    CHECK_THAT(together.at(i)["next"]["a"].get<double>(),
               WithinAbs(lvzoo.predict("run", lines[i]).front()["next"]["a"].get<double>(), 1e-6));
  }
}

}  // namespace
}  // namespace lvzoo::testing
