#include <lvzoo/inference/diagnostics/gradient_statistics.h>
#include <lvzoo/inference/diagnostics/interval.h>
#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/inference/likelihood/importance.h>
#include <lvzoo/models/distributions/categorical.h>
#include <lvzoo/models/distributions/gaussian.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <numbers>

#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;

namespace {

// Four-sample score-function gradients of E (z - 0.45)^2 for z ~ Bernoulli(logit 0), whose true gradient is 0.025.
std::pair<double, Bias> toy_audit(bool baseline_includes_own_sample, uint64_t seed, int64_t draws,
                                  double false_alarm_rate) {
  Random random(seed);
  const Tensor z = random.bits(torch::zeros({1}, torch::kDouble), {4, draws});
  const Tensor f = (z - 0.45).square();
  const Tensor gradients = ((f - (baseline_includes_own_sample ? f.mean(0) : mean_of_others(f))) * (z - 0.5)).mean(0);
  GradientStatistics statistics(draws, torch::full({1}, 0.025, torch::kDouble), 0);
  for (const Tensor& one : gradients.split(1)) statistics.add(one);
  return {gradients.mean().item<double>(), *statistics.bias(false_alarm_rate)};
}

// Gives each example's samples the weights it is told to, and counts the samples drawn.
struct Scripted : Distribution {
  Draw draw(int64_t samples, Sampler& /*sampler*/) const override {
    drawn += samples;
    most_at_once = std::max(most_at_once, samples);
    Latents z{torch::zeros({samples, batch.size(), model->latent().units()}, torch::kDouble)};
    return {z, {model->log_joint(batch, z) - (weights.defined() ? weights.log() : torch::zeros({1}))}};
  }
  Terms log_prob(const Latents& z) const override { return {model->log_joint(batch, z)}; }

  const Model* model = nullptr;
  Batch batch;
  Tensor weights;
  mutable int64_t drawn = 0;
  mutable int64_t most_at_once = 0;
};

}  // namespace

TEST_CASE("a baseline that includes its own sample is caught") {
  const auto [faulty_mean, faulty] = toy_audit(true, 1, 4000, 0.001);
  CHECK(std::abs(faulty_mean - 0.01875) < 5e-4);
  CHECK(faulty.significant);
  CHECK(std::abs(faulty.norm - 0.00625) < 4 * faulty.standard_error);
  const auto [sound_mean, sound] = toy_audit(false, 1, 4000, 0.001);
  CHECK(std::abs(sound_mean - 0.025) < 5e-4);
  CHECK_FALSE(sound.significant);
}

TEST_CASE("false alarms come at the stated rate, for a real estimator with many parameters") {
  constexpr int64_t kAudits = 600;
  constexpr int64_t kDraws = 200;
  const Run run = tiny_run("sbn", "reinforce:baseline=none");
  const Batch one = row_of(tiny_batch(*run.model), 0);
  // The estimator takes one value for each latent, so its draws can be looked up instead of computed.
  const Latents all = every_latent(*run.model, one);
  const Tensor log_q = total(run.guide->forward(one)->log_prob(all)).squeeze(1).detach();
  std::vector<Tensor> values;
  for (int64_t i = 0; i < log_q.size(0); ++i) {
    const Tensor own = total(run.guide->forward(one)->log_prob(all))[i];
    values.push_back(gradient((run.model->log_joint(one, all)[i] - own).detach() * own, run.guide->parameters()));
  }
  const Tensor truth = log_q.exp().matmul(torch::stack(values));
  Random random(2);
  int64_t alarms = 0;
  for (int64_t audit = 0; audit < kAudits; ++audit) {
    GradientStatistics statistics(kDraws, truth, 0);
    const Tensor picks = random.index(log_q.unsqueeze(0), torch::zeros({kDraws}, torch::kLong));
    for (int64_t draw = 0; draw < kDraws; ++draw) statistics.add(values[picks.data_ptr<int64_t>()[draw]]);
    alarms += statistics.bias(0.05)->significant ? 1 : 0;
  }
  // 30 are expected, with a standard deviation of 5.3.
  CHECK(alarms >= 15);
  CHECK(alarms <= 46);
}

TEST_CASE("variance is the trace of the covariance") {
  Random random(3);
  const Tensor draws = random.normal({50, 4}, torch::kDouble) * torch::arange(4) + 7;
  GradientStatistics statistics(50, {}, 0);
  for (const Tensor& draw : draws.unbind()) statistics.add(draw);
  CHECK(std::abs(statistics.variance() - draws.var(0).sum().item<double>()) < 1e-10);
  CHECK_FALSE(statistics.bias(0.01));
}

TEST_CASE("Student quantiles match the tables") {
  CHECK(std::abs(student_quantile(0.95, 1) - 12.7062) < 1e-4);
  CHECK(std::abs(student_quantile(0.95, 2) - 4.3027) < 1e-4);
  CHECK(std::abs(student_quantile(0.95, 5) - 2.5706) < 1e-4);
  CHECK(std::abs(student_quantile(0.99, 30) - 2.7500) < 1e-4);
  CHECK(std::abs(mean_interval({1, 2, 3}).half_width - 4.3027 / std::numbers::sqrt3) < 1e-4);
}

TEST_CASE("importance weights are averaged within each example") {
  const Run run = tiny_run("vae", "iwae:samples=2");
  Scripted q;
  q.model = run.model.get();
  q.batch = tiny_batch(*run.model).select(torch::arange(2));
  q.weights = torch::tensor({{0.1, 0.3}, {0.3, 0.1}}, torch::kDouble);
  Random random(4);
  const ImportanceEstimate estimate = importance_estimate(*run.model, q.batch, q, 2, random);
  CHECK(std::abs(estimate.log_likelihood.sum().item<double>() + 3.218876) < 1e-6);
  CHECK(std::abs(estimate.elbo.sum().item<double>() + 3.506558) < 1e-6);
  CHECK(std::abs(estimate.effective_samples[0].item<double>() - 1.6) < 1e-10);
  const Scored scored = score({*run.model, nullptr, q.batch, random}, nullptr, q.sample(2, random));
  CHECK(std::abs(scored.with_importance_bound({}).value.sum().item<double>() + 3.218876) < 1e-6);
}

TEST_CASE("evaluation uses exactly the samples asked for, a bounded number at a time") {
  const int64_t examples = GENERATE(64, 4000);
  const Run run = tiny_run("vae", "iwae");
  const auto usage = [&](int64_t samples) {
    Scripted q;
    q.model = run.model.get();
    q.batch = Batch::bits(torch::zeros({examples, kBits}, torch::kDouble));
    Random random(5);
    CHECK(importance_estimate(*run.model, q.batch, q, samples, random).log_likelihood.abs().max().item<double>() <
          1e-9);
    CHECK(q.drawn == samples);
    return q.most_at_once;
  };
  CHECK(usage(250) == usage(100));
}

TEST_CASE("mutual information and active units tell a used latent from an unused one") {
  Random random(6);
  const Tensor zeros = torch::zeros({64, 3}, torch::kDouble);
  const Gaussian unused(zeros, zeros);
  CHECK(mutual_information(unused, random) < 1e-12);
  CHECK(active_units(*unused.exact_moments()) == 0);

  const Tensor side = (torch::arange(64) % 2).to(torch::kDouble).unsqueeze(1);
  const Gaussian one_bit(side * torch::tensor({30.0, 0.0, 0.0}), zeros);
  CHECK(std::abs(mutual_information(one_bit, random) - std::numbers::ln2) < 1e-9);
  CHECK(active_units(*one_bit.exact_moments()) == 1);
  CHECK(std::abs(mutual_information(Categorical(50 * torch::cat({side, 1 - side}, 1)), random) - std::numbers::ln2) <
        1e-9);
}
