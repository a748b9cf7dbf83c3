// Closed-form EM never lowers its objective, from hostile tables and on hostile data.
#include <lvzoo/core/json_tensors.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <fmt/ranges.h>

#include "tests/support/hostile.h"
#include "tests/support/library.h"

namespace lvzoo::testing {
namespace {

struct EmProblem {
  Json tables;
  std::string file, contents, flags;
};

// No entry is 0, so that every example stays possible.
Json never_zero(torch::IntArrayRef shape) { return probabilities_json(hostile_table(shape).clamp_min(-600)); }

std::string lines_of_words(const Tensor& words) {
  std::string text;
  for (const Tensor& line : words.unbind())
    text += fmt::format("{}\n", fmt::join(std::span(line.data_ptr<int64_t>(), line.numel()), " "));
  return text;
}

EmProblem hostile_problem(const std::string& kind) {
  const Json words{"0", "1", "2"};
  if (kind == "pcfg") {
    const Tensor rules = hostile_table({3, 12}).clamp_min(-600).exp();
    return {{{"model", "pcfg"},
             {"vocabulary", words},
             {"root", never_zero({3})},
             {"binary", to_json(rules.narrow(1, 0, 9).reshape({3, 3, 3}))},
             {"emission", to_json(rules.narrow(1, 9, 3))}},
            "data.txt",
            lines_of_words(long_runs(4, 10, 3))};
  }
  Json tables{{"model", "hmm"},
              {"start", probabilities_json(hostile_table({3}))},
              {"transition", probabilities_json(hostile_transition(3))}};
  if (kind == "mixture") tables = {{"model", "mixture"}, {"prior", tables["start"]}};
  const Tensor runs = long_runs(3, 120, 3);
  if (kind == "words" || kind == "mixture") {
    tables.update({{"vocabulary", words}, {"emission", never_zero({3, 3})}});
    return {tables, "data.txt", lines_of_words(runs)};
  }
  const Tensor centres =
      torch::tensor({{kind == "counts" && drawn_below(2) == 0 ? 1e-30 : 1.0}, {12.0}, {60.0}}, torch::kDouble);
  tables["columns"] = {"x"};
  tables.update(kind == "counts" ? Json{{"rates", to_json(centres)}}
                                 : Json{{"means", to_json(centres)}, {"covariances", to_json(torch::ones({3, 1, 1}))}});
  const Tensor means = centres.flatten().index({runs.flatten()});
  const Tensor values = kind == "counts" ? torch::poisson(means) : means + torch::randn_like(means);
  std::string text = "series,x\n";
  for (int64_t i = 0; i < values.size(0); ++i) text += fmt::format("{},{}\n", i / 120, values.data_ptr<double>()[i]);
  return {tables, "data.csv", text, "--sequence-column series"};
}

TEST_CASE("EM never lowers its objective, with any smoothing and in both precisions") {
  const std::string kind = GENERATE("words", "reals", "counts", "mixture", "pcfg");
  for (uint64_t seed = 0; seed < 16; ++seed) {
    torch::manual_seed(seed);
    const EmProblem problem = hostile_problem(kind);
    const bool is_double = seed % 2 == 1;
    const double smoothing = std::array{0.0, 0.0, 0.0, 0.0, 1e-60, 1e-20, 0.01, 50.0}.at(seed / 2);
    CAPTURE(kind, seed, smoothing);
    Library lvzoo;
    lvzoo.import("start", problem.tables);
    const Json result = lvzoo.train(
        "run",
        fmt::format("--init start --inference em --holdout 0 --tolerance 0 --epochs 24 --smoothing {} --precision {} "
                    "--data {} {}",
                    smoothing, is_double ? "float64" : "float32", lvzoo.write(problem.file, problem.contents),
                    problem.flags));
    CHECK(result["stopped"] == "epochs");
    double earlier = -std::numeric_limits<double>::infinity();
    for (const Json& row : lvzoo.metrics("run")) {
      const auto objective = row["train_objective"].get<double>();
      CHECK(objective >= earlier - (is_double ? 1e-11 : 2e-6) * (1 + std::abs(objective)));
      earlier = objective;
    }
  }
}

// Two correlated columns, from classes that overlap so much that EM creeps.
std::string overlapping_rows() {
  torch::manual_seed(3);
  const Tensor noise = torch::randn({400, 2}, torch::kDouble);
  std::string text = "x,y\n";
  for (int64_t i = 0; i < noise.size(0); ++i) {
    const auto own = noise.accessor<double, 2>()[i];
    const double shift = i / 10 % 3 == 0 ? 1.8 : 0;
    text += fmt::format("{},{}\n", own[0] + shift, own[0] / 2 + own[1] * (1 - shift / 4));
  }
  return text;
}

TEST_CASE("SQUAREM reaches the optimum of plain EM in fewer passes, and can be resumed at any pass") {
  const std::string model =
      GENERATE("mixture --components 2 --covariance full", "mixture --components 2 --covariance tied");
  CAPTURE(model);
  Library lvzoo;
  const std::string flags =
      fmt::format("--model {} --restarts 1 --data {}", model, lvzoo.write("data.csv", overlapping_rows()));
  const Json plain = lvzoo.train("plain", flags + " --acceleration none"), quick = lvzoo.train("quick", flags);
  CHECK(quick["stopped"] == "converged");
  CHECK(2 * quick["epochs"].get<int64_t>() < plain["epochs"].get<int64_t>());
  CHECK(std::abs(quick["fit"]["log_likelihood"].get<double>() - plain["fit"]["log_likelihood"].get<double>()) < 1e-4);
  for (const int passes : {5, 6, 7, 8}) {
    const std::string name = fmt::format("after-{}", passes);
    lvzoo.train(name, fmt::format("{} --epochs {}", flags, passes));
    CHECK(lvzoo.resume(name, "--epochs 5000")["fit"]["log_likelihood"] == quick["fit"]["log_likelihood"]);
  }
}

// Float32 takes LibTorch's way, and float64 the loops for small matrices.
TEST_CASE("both ways of updating a covariance take the same steps") {
  const std::string covariance = GENERATE("full", "tied");
  Library lvzoo;
  const std::string data = lvzoo.write("data.csv", overlapping_rows());
  const auto after_five_passes = [&](const std::string& precision) {
    const std::string flags = "--model mixture --components 3 --restarts 1 --epochs 5 --acceleration none";
    const Json result = lvzoo.train(
        precision, fmt::format("{} --covariance {} --precision {} --data {}", flags, covariance, precision, data));
    return result["fit"]["log_likelihood"].get<double>();
  };
  CHECK(std::abs(after_five_passes("float64") - after_five_passes("float32")) < 1e-3);
}

}  // namespace
}  // namespace lvzoo::testing
