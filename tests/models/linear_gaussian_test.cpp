#include <lvzoo/core/json_tensors.h>
#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/inference/strategies.h>
#include <lvzoo/models/state_space/linear_gaussian.h>
#include <lvzoo/train/store/files.h>
#include <lvzoo/train/store/tensors.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/format.h>

#include <numbers>

#include "tests/support/library.h"
#include "tests/support/tiny.h"

namespace lvzoo::testing {
namespace {

struct Matrices {
  Tensor start, start_covariance, transition, transition_bias, transition_covariance, emission, emission_bias,
      emission_covariance;

  Json tables() const {
    return {{"model", "linear-gaussian"},
            {"start_mean", to_json(start)},
            {"start_covariance", to_json(start_covariance)},
            {"transition", to_json(transition)},
            {"transition_bias", to_json(transition_bias)},
            {"transition_covariance", to_json(transition_covariance)},
            {"emission", to_json(emission)},
            {"emission_bias", to_json(emission_bias)},
            {"emission_covariance", to_json(emission_covariance)}};
  }
};

// The deviations along the axes of each covariance span this many powers of ten. The states' noise has this rank.
Matrices random_matrices(int64_t states, int64_t values, double decades, int64_t rank, Random& random) {
  const auto normal = [&](torch::IntArrayRef shape) { return random.normal(shape, torch::kDouble); };
  const auto covariance = [&](int64_t size, int64_t columns) {
    const Tensor axes = std::get<0>(torch::linalg_qr(normal({size, size}))).narrow(1, 0, columns);
    const Tensor root = axes * torch::pow(10, -decades * random.uniform({columns}, torch::kDouble));
    return root.mm(root.t());
  };
  const Tensor transition = normal({states, states});
  return {normal({states}),
          covariance(states, rank),
          transition / torch::linalg_eigvals(transition).abs().max() * (0.7 + 0.3 * random.unit()),
          normal({states}),
          covariance(states, rank),
          normal({values, states}),
          normal({values}),
          covariance(values, values)};
}

std::shared_ptr<LinearGaussian> model_of(const Matrices& matrices) {
  const DataShape shape = DataShape::of(sequences_of(ValueKind::Real), matrices.emission.size(0), std::nullopt);
  auto model = std::make_shared<LinearGaussian>(shape, LinearGaussian::Settings{matrices.start.size(0), false, 1e-12});
  model->to(torch::kDouble);
  copy_tensors(read_linear_gaussian(matrices.tables(), 0).parameters, named_tensors(*model, ""), "the tables");
  return model;
}

struct Conditioned {
  Tensor log_prob, means, variances;
};

// All the states and values of one sequence as one Gaussian.
Conditioned dense_gaussian(const Matrices& m, const Tensor& x, const Tensor& observed) {
  const int64_t steps = x.size(0), states = m.start.size(0);
  const Tensor each_step = torch::eye(steps, torch::kDouble),
               earlier = torch::ones({steps - 1}, torch::kDouble).diag(-1);
  const Tensor from_noise =
      (torch::eye(steps * states, torch::kDouble) - earlier.kron(m.transition.contiguous())).inverse();
  std::vector noise(steps, m.transition_covariance), drift(steps, m.transition_bias);
  std::tie(noise.front(), drift.front()) = std::pair(m.start_covariance, m.start);
  const Tensor mean = from_noise.mv(torch::cat(drift)),
               covariance = from_noise.mm(torch::block_diag(noise)).mm(from_noise.t());
  const Tensor seen = observed.flatten(), emission = each_step.kron(m.emission).index({seen});
  const Tensor spread =
      emission.mm(covariance).mm(emission.t()) + each_step.kron(m.emission_covariance).index({seen}).t().index({seen});
  const Tensor residual = (x - m.emission_bias).flatten().index({seen}) - emission.mv(mean);
  const Tensor gain = covariance.mm(emission.t()).mm(spread.inverse());
  return {-(residual.dot(spread.inverse().mv(residual)) + (2 * std::numbers::pi * spread).logdet()) / 2,
          (mean + gain.mv(residual)).view({steps, states}),
          (covariance - gain.mm(emission).mm(covariance)).diagonal().view({steps, states})};
}

Batch with_gaps(Batch batch, double share, Random& random) {
  batch.observed = random.uniform(batch.x.sizes(), torch::kDouble) > share;
  batch.x = batch.x * batch.observed;
  return batch;
}

std::string nile_file() { return std::string(LVZOO_SOURCE) + "/tests/fixtures/tables/nile.csv"; }

Json local_level(double start, double start_variance) {
  Json tables = Json::parse(R"({"model": "linear-gaussian", "columns": ["flow"], "transition": [[1]], "emission": [[1]],
      "transition_covariance": [[1469.1]], "emission_covariance": [[15099]]})");
  tables["start_mean"] = Json::array({start});
  tables["start_covariance"] = Json::array({Json::array({start_variance})});
  return tables;
}

}  // namespace

TEST_CASE("the Kalman smoother equals a dense Gaussian, with missing values and singular noise") {
  Random random(GENERATE(range(0, 30)));
  const auto states = static_cast<int64_t>(1 + random.next() % 4), values = static_cast<int64_t>(1 + random.next() % 4);
  const Matrices matrices =
      random_matrices(states, values, 0.7, 1 + static_cast<int64_t>(random.next() % states), random);
  const auto model = model_of(matrices);
  const torch::NoGradGuard no_gradient;
  // The longest sequence reaches the steady state where nothing is missing.
  const Batch whole =
      Batch::sequences(model->simulate(3, random, {.max_length = 60}).batch.x, torch::tensor({60, 1, 7}));
  const Batch batch = with_gaps(whole, GENERATE(0.0, 0.02, 0.4), random);
  const Tensor log_prob = model->posterior(batch)->log_partition();
  const auto [means, scales] = infer(*model, batch, nullptr, random);
  for (int64_t row = 0; row < batch.size(); ++row) {
    const auto own = [&](const Tensor& all) { return all[row].narrow(0, 0, batch.lengths[row].item<int64_t>()); };
    const Conditioned expected = dense_gaussian(matrices, own(batch.x), own(batch.observed));
    CHECK(distance(log_prob[row], expected.log_prob) < 1e-7);
    CHECK(distance(own(means), expected.means) < 1e-5);
    CHECK(distance(own(scales).square(), expected.variances) < 1e-5);
  }
}

TEST_CASE("a state that fades with no noise is smoothed without amplifying rounding") {
  Random random(4);
  Matrices matrices = random_matrices(2, 1, 0, 2, random);
  matrices.transition = torch::tensor({{1.0, 0.3}, {0.0, 0.6}}, torch::kDouble);
  matrices.transition_covariance = torch::tensor({GENERATE(0.1, 0.0), 0.0}, torch::kDouble).diag();
  const auto model = model_of(matrices);
  const Batch batch = with_gaps(model->simulate(1, random, {.max_length = 120}).batch, 0, random);
  const auto [means, scales] = infer(*model, batch, nullptr, random);
  const Conditioned expected = dense_gaussian(matrices, batch.x[0], batch.observed[0]);
  CHECK(distance(means[0], expected.means) < 1e-8);
  CHECK(distance(scales[0].square(), expected.variances) < 1e-8);
}

TEST_CASE("the gradient of a linear-Gaussian model equals finite differences, with inputs and missing values") {
  Random random(3);
  DataShape shape = DataShape::of(sequences_of(ValueKind::Real), 3, std::nullopt);
  shape.describe_columns(5 + 3 * random.normal({20, 3}, torch::kDouble));
  shape.describe_inputs(random.normal({20, 2}, torch::kDouble));
  LinearGaussian model(shape, {2, GENERATE(false, true), 1e-12}, {.latent = true, .emissions = true});
  model.to(torch::kDouble);
  perturb(model, 1, 0.3);
  Batch batch = with_gaps(Batch::sequences(5 + 3 * random.normal({3, 6, 3}, torch::kDouble), torch::tensor({6, 1, 4})),
                          0.4, random);
  batch.inputs = random.normal({3, 6, 2}, torch::kDouble);
  const auto score = [&] { return model.posterior(batch)->log_partition().dot(torch::arange(1, 4, torch::kDouble)); };
  for (const Tensor& parameter : model.parameters()) {
    if (!parameter.requires_grad()) continue;
    const Tensor direction = random.normal(parameter.sizes(), torch::kDouble),
                 slope = testing::gradient(score(), {parameter}).dot(direction.flatten());
    const torch::NoGradGuard no_gradient;
    parameter.add_(direction, 1e-6);
    const Tensor above = score();
    parameter.add_(direction, -2e-6);
    CHECK(distance((above - score()) / 2e-6, slope) < 1e-5 * (1 + std::abs(slope.item<double>())));
    parameter.add_(direction, 1e-6);
  }
  const Latents z{random.normal({2, 3, 6, 2}, torch::kDouble)};
  CHECK(distance(model.log_joint(batch, z),
                 total(stepwise_log_joint(*model.unrolled(batch), model.latent(), batch, z.front()))) < 1e-9);
}

TEST_CASE("EM never falls on ill-conditioned linear-Gaussian models") {
  const int seed = GENERATE(range(0, 100));
  CAPTURE(seed);
  Random random(seed);
  const auto states = static_cast<int64_t>(1 + random.next() % 4), values = static_cast<int64_t>(1 + random.next() % 4);
  auto model = model_of(random_matrices(states, values, 5, states, random));
  const Batch batch =
      with_gaps(model->simulate(1 + seed % 3, random, {.max_length = 40}).batch, seed % 4 == 0 ? 0.3 : 0, random);
  DataShape shape = model->data();
  shape.examples = batch.size();
  if (seed % 2 == 0) {
    shape.describe_columns(batch.x.where(batch.observed, NAN).flatten(0, 1));
    with_initial_seed(seed, [&] {
      model = std::make_shared<LinearGaussian>(shape, LinearGaussian::Settings{states + 1, false, 1e-12});
    });
    model->to(torch::kDouble);
  }
  const Options options{
      {"smoothing", seed % 5 < 2 ? "0" : "1"}, {"tolerance", "0"}, {"acceleration", "squarem"}, {"stepwise", "false"}};
  const auto em = strategies::em().make(*model, shape, options);
  em->to(torch::kCPU, torch::kDouble);
  std::vector<double> objectives;
  for (int pass = 0; pass < 40; ++pass) {
    const Objective objective = em->objective({*model, nullptr, batch, random});
    objectives.push_back(objective.value.sum().item<double>());
    em->absorb(objective.statistics, batch.size(), pass);
    em->finish_epoch();
    if (pass > 0) REQUIRE(objectives[pass] > objectives[pass - 1] - 1e-6);
  }
  CHECK(objectives.back() > objectives.front());
}

TEST_CASE("the local level of the Nile has its published likelihood, and forecasts that widen") {
  Library lvzoo;
  lvzoo.import("diffuse", local_level(0, 1e7));
  CHECK(std::abs(lvzoo.eval("diffuse", "--data " + nile_file())["nll"].get<double>() - 641.5856) < 1e-3);
  const std::string text = read_file(nile_file());
  const size_t first = text.find('\n') + 1, second = text.find('\n', first) + 1;
  lvzoo.import("given", local_level(1120, 15099 + 1469.1));
  const std::string rest = lvzoo.write("rest.csv", text.substr(0, first) + text.substr(second));
  CHECK(std::abs(lvzoo.eval("given", "--data " + rest)["nll"].get<double>() - 632.5456) < 1e-3);

  // The filter's variance settles where P = P H / (P + H) + Q.
  const double settled = (1469.1 + std::sqrt(1469.1 * (1469.1 + 4 * 15099))) / 2;
  const std::vector<Json> ahead = lvzoo.predict("diffuse", text, "--steps 3");
  for (int step = 0; step < 3; ++step) {
    CHECK(std::abs(ahead[step]["mean"][0].get<double>() - 798.3703) < 1e-3);
    CHECK(std::abs(ahead[step]["variance"][0].get<double>() - (settled + 15099 + step * 1469.1)) < 1e-3);
  }
}

TEST_CASE("a default fit of the Nile converges, and its tables import as the same model") {
  Library lvzoo;
  const Json result = lvzoo.train("fit", "--model linear-gaussian --latent 1 --data " + nile_file());
  CHECK(result["stopped"] == "converged");
  CHECK(result["train"]["nll"].get<double>() < 637);
  lvzoo.import("again", lvzoo.tables("fit"));
  CHECK(std::abs(lvzoo.eval("again", "--data " + nile_file())["nll"].get<double>() -
                 result["train"]["nll"].get<double>()) < 1e-6);

  Json negative = local_level(0, 1);
  negative["transition_covariance"][0][0] = -1;
  CHECK_THROWS_WITH(lvzoo.import("bad", negative),
                    Catch::Matchers::ContainsSubstring("'transition_covariance' is no covariance"));
}

TEST_CASE("a fit to one cyclic series converges, and scores a later stretch as well as its own") {
  Random random(5);
  std::array<std::string, 2> halves{"y\n", "y\n"};
  double last = 0, before = 0;
  for (int t = 0; t < 600; ++t) {
    before = std::exchange(last, 1.4 * last - 0.7 * before + random.normal({1}, torch::kDouble).item<double>());
    halves[t / 300] += fmt::format("{}\n", last);
  }
  Library lvzoo;
  const Json result =
      lvzoo.train("fit", fmt::format("--model linear-gaussian --data {} --test {}", lvzoo.write("first.csv", halves[0]),
                                     lvzoo.write("second.csv", halves[1])));
  CHECK(result["stopped"] == "converged");
  CHECK(result["test"]["nll_per_step"].get<double>() < 1.55);  // the noise alone has 1.42
}

TEST_CASE("EM finds what an input adds to a series") {
  Random random(2);
  const Tensor noise = random.normal({600, 3}, torch::kDouble);
  std::string rows = "y,u\n";
  double state = 0;
  for (int64_t t = 0; t < noise.size(0); ++t) {
    const double input = 10 + 4 * noise[t][0].item<double>();
    rows += fmt::format("{},{}\n", state + 3 * input + 0.3 * noise[t][1].item<double>(), input);
    state = 0.8 * state - 0.5 * input + noise[t][2].item<double>();
  }
  Library lvzoo;
  lvzoo.train("fit", "--model linear-gaussian --latent 1 --inputs u --data " + lvzoo.write("series.csv", rows));
  const Json tables = lvzoo.tables("fit");
  CHECK(std::abs(tables["emission_slopes"][0][0].get<double>() - 3) < 0.05);
  CHECK(std::abs(tables["transition"][0][0].get<double>() - 0.8) < 0.05);
  CHECK(std::abs(tables["transition_slopes"][0][0].get<double>() * tables["emission"][0][0].get<double>() + 0.5) <
        0.05);
}

}  // namespace lvzoo::testing
