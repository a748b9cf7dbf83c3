#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/inference/likelihood/importance.h>
#include <lvzoo/inference/particles/filter.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/format.h>

#include "tests/support/library.h"
#include "tests/support/tiny.h"

namespace lvzoo::testing {
namespace {

Batch repeated(const Batch& batch, int64_t times) { return batch.select(torch::arange(batch.size()).repeat(times)); }

// The states of the tiny models are perturbed so far that few particles would seldom find them.
Run mild_run(const std::string& model, const std::string& entry) {
  Run run = tiny_run(model, entry);
  if (!run.model->latent().is_trajectory()) return run;
  perturb(*run.model, 1, -0.55);
  if (run.guide) perturb(*run.guide, 2, -0.2);
  return run;
}

Batch likely_batch(const Model& model, Random& random) {
  if (!model.latent().is_trajectory()) return tiny_batch(model);
  return Batch::sequences(model.simulate(3, random, {.max_length = 5}).batch.x, torch::tensor({3, 1, 5}));
}

}  // namespace

TEST_CASE("the particle estimate of p(x) is unbiased, against the Kalman filter and the forward algorithm") {
  const auto [model, entry] = GENERATE(table<std::string, std::string>({{"linear-gaussian", "fivo"},
                                                                        {"linear-gaussian", "fivo:guide=smoothing"},
                                                                        {"linear-gaussian", "fivo:proposal=prior"},
                                                                        {"hmm", "fivo"},
                                                                        {"hmm", "fivo:proposal=prior"},
                                                                        {"factorial-hmm", "fivo"},
                                                                        {"neural-hmm", "fivo:guide=factorized"}}));
  CAPTURE(model, entry);
  constexpr int64_t kFilters = 10'000;
  const torch::NoGradGuard no_gradient;
  const Run run = mild_run(model, entry);
  Random random(1);
  Batch batch = likely_batch(*run.model, random);
  if (model == "linear-gaussian") batch.observed = random.uniform(batch.x.sizes(), torch::kDouble) > 0.4;
  const Batch many = repeated(batch, kFilters);
  const Tensor log_ratios =
      particle_estimate(*run.model, many, run.proposal(many, random).get(), 6, random).view({kFilters, -1}) -
      run.model->posterior(batch)->log_partition();
  const Tensor ratios = log_ratios.exp(), errors = ratios.std(0) / std::sqrt(kFilters);
  CHECK(errors.max().item<double>() < 0.04);
  CHECK(((ratios.mean(0) - 1).abs() / (errors + 1e-12)).max().item<double>() < 4);
  CHECK(log_ratios.mean().item<double>() < -0.01);  // so six particles are few enough for a bias to show
}

TEST_CASE("under a filtering guide, the inferred state is the Kalman filter's") {
  const Run run = mild_run("linear-gaussian", "fivo");
  Random random(8);
  const Batch batch = likely_batch(*run.model, random);
  const Inferred filtered = infer(*run.model, batch, run.proposal(batch, random).get(), random, 40'000);
  for (const int64_t steps : {1, 3}) {
    const Inferred exact =
        infer(*run.model, Batch::sequences(batch.x, batch.lengths.clamp_max(steps)), nullptr, random);
    CHECK(distance(filtered.latent[2][steps - 1], exact.latent[2][steps - 1]) < 0.03);
    CHECK(distance(filtered.marginals[2][steps - 1], exact.marginals[2][steps - 1]) < 0.03);
  }
}

TEST_CASE("systematic resampling gives each particle its share to within one") {
  Random random(2);
  const Tensor log_weights = (3 * random.normal({20, 50}, torch::kDouble))
                                 .masked_fill(random.uniform({20, 50}, torch::kDouble) < 0.3, -INFINITY);
  const Tensor children =
      torch::one_hot(systematic_ancestors(log_weights, random.uniform({50}, torch::kDouble)), 20).sum(0).t();
  CHECK(distance(children, 20 * log_weights.softmax(0)) < 1);
  CHECK(children.index({log_weights.isneginf()}).sum().item<int64_t>() == 0);
}

TEST_CASE("a deep model scores the same step by step as all at once, and the filter agrees with importance sampling") {
  const std::string model = GENERATE("deep-markov", "vrnn");
  const Run run = mild_run(model, GENERATE("fivo", "iwae"));
  const torch::NoGradGuard no_gradient;
  Random random(3);
  Batch batch = likely_batch(*run.model, random);
  const auto q = run.proposal(batch, random);
  CHECK(distance(particle_estimate(*run.model, batch, q.get(), 20'000, random),
                 importance_estimate(*run.model, batch, *q, 20'000, random).log_likelihood) < 0.15);

  const Draw draw = q->sample(4, random);
  CHECK(distance(total(draw.log_prob), total(q->log_prob(draw.z))) < 1e-10);
  batch.dropout = {.units = 0.3, .seed = 5};
  const auto steps = dynamic_cast<const Sequential&>(*run.model).unrolled(batch);
  CHECK(distance(run.model->log_joint(batch, draw.z),
                 total(stepwise_log_joint(*steps, run.model->latent(), batch, draw.z.front()))) < 1e-10);
}

TEST_CASE("under fixed noise, the gradient of a bound over trajectories is the slope of its value") {
  const std::string model = GENERATE("linear-gaussian", "deep-markov", "vrnn");
  const std::string entry = GENERATE("fivo", "fivo:proposal=prior", "iwae", "reparam");
  CAPTURE(model, entry);
  const Run run = mild_run(model, entry);
  const Batch batch = tiny_batch(*run.model);
  const auto objective = [&] {
    Random random(4);
    return run.strategy->objective({*run.model, run.guide.get(), batch, random});
  };
  std::vector<Tensor> parameters = model_and_guide(run);
  std::erase_if(parameters, [](const Tensor& parameter) { return !parameter.requires_grad(); });
  const Tensor slopes = gradient(objective().surrogate, parameters),
               direction = Random(5).normal(slopes.sizes(), torch::kDouble);
  const torch::NoGradGuard no_gradient;
  const auto value_after = [&](double step) {
    int64_t first = 0;
    for (const Tensor& parameter : parameters)
      parameter.add_(
          direction.narrow(0, std::exchange(first, first + parameter.numel()), parameter.numel()).view_as(parameter),
          step);
    return objective().value.mean();
  };
  const Tensor above = value_after(1e-7);
  CHECK(distance((above - value_after(-2e-7)) / 2e-7 / slopes.dot(direction), torch::ones({})) < 1e-4);
}

TEST_CASE("with many particles, fivo gives an HMM the exact gradient") {
  const Run run = tiny_run("hmm", GENERATE("fivo:samples=40000", "fivo:samples=40000:proposal=prior"));
  const Batch batch = sentences({{2, 3, 0, 0, 2, 3, 3, 2, 0, 2, kEnd}, {3, kEnd}});
  Random random(6);
  const Tensor exact = gradient(run.model->posterior(batch)->log_partition(), run.model->parameters());
  CHECK(distance(gradient(run.strategy->objective({*run.model, run.guide.get(), batch, random}).surrogate,
                          run.model->parameters()),
                 exact) < 0.03);
}

TEST_CASE("for hard samples, a guide that builds on the model gives the model no gradient") {
  const Run run = tiny_run("vrnn", "rws");
  Random random(7);
  const Tensor log_q = total(run.guide->forward(tiny_batch(*run.model))->sample(3, random).log_prob);
  CHECK(gradient(log_q, model_and_guide(run))
            .narrow(0, 0, torch::flatten_dense_tensors(run.model->parameters()).numel())
            .abs()
            .max()
            .item<double>() == 0);
}

TEST_CASE("the evaluator particles scores an HMM within its error bar, and refuses a model with no steps") {
  Library lvzoo;
  lvzoo.train("hmm", "--model hmm --states 4 --data sentences --restarts 1 --epochs 20");
  const Json estimate = lvzoo.eval("hmm", "--data sentences --evaluator particles --eval-samples 200");
  const double excess = estimate["nll"].get<double>() - lvzoo.eval("hmm", "--data sentences")["nll"].get<double>();
  CHECK(estimate["nll_kind"] == "particles");
  CHECK(std::abs(excess) < estimate["nll_error"].get<double>());
  CHECK_THROWS_WITH(lvzoo.train("sbn", "--model sbn --data digits --evaluator particles"),
                    Catch::Matchers::ContainsSubstring("step by step"));
}

TEST_CASE("a deep model trains on pieces of a long series, and forecasts it") {
  Random random(9);
  std::string rows = "y\n";
  for (int t = 0; t < 1000; ++t) rows += fmt::format("{}\n", 10 * (t % 2) + random.unit());
  Library lvzoo;
  const Json result = lvzoo.train("run", "--model vrnn --latent 2 --hidden 8 --epochs 40 --eval-samples 20 --data " +
                                             lvzoo.write("series.csv", rows));
  CHECK(result["steps"] == 80);
  CHECK(result["valid"]["tokens"] == 100);
  const std::vector<Json> ahead = lvzoo.predict("run", rows, "--steps 2");
  CHECK(std::abs(ahead[0]["mean"][0].get<double>() - 0.5) < 1.5);
  CHECK(std::abs(ahead[1]["mean"][0].get<double>() - 10.5) < 1.5);
}

TEST_CASE("an audit holds the bounds of a linear-Gaussian model against its exact gradient") {
  Library lvzoo;
  const std::string data = lvzoo.write("short.csv", "y\n1.2\n0.4\n-0.7\n-1.5\n0.1\n2.2\n");
  lvzoo.train("run", "--model linear-gaussian --latent 1 --inference reparam --epochs 1 --data " + data);
  const Json audited =
      lvzoo.audit("run", "--inference reparam,iwae:samples=300,fivo --repeats 100 --data " + data)["estimators"];
  for (const Json& each : audited) CHECK(each["target"] == "log p(x)");
  CHECK(audited[0]["model"]["biased"] == true);
  CHECK(audited[1]["model"]["relative_bias"].get<double>() < 0.1);
  CHECK(audited[2]["model"].contains("bias"));
}

}  // namespace lvzoo::testing
