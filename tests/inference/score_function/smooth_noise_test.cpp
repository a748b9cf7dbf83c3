// Estimators whose noise is continuous, by quadrature over it.
#include <lvzoo/core/optimizers/optimizer.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;

namespace {

// Lays a Kronecker sequence along the sample axis, with the root of a new prime for each scalar of noise. The mean over
// the samples is then a quadrature rule, whose error falls about as their number and not as its root.
class KroneckerNoise : public Random {
 public:
  explicit KroneckerNoise(int64_t samples) : Random(0), samples_(samples) {}

  Tensor uniform(torch::IntArrayRef shape, const torch::TensorOptions& options) override {
    const int64_t axis = std::ranges::find(shape, samples_) - shape.begin();
    std::vector<int64_t> one_sample = shape.vec();
    one_sample.at(axis) = 1;
    std::vector<double> roots(c10::multiply_integers(one_sample));
    for (double& root : roots) root = std::sqrt(next_prime());
    std::vector<int64_t> along(shape.size(), 1);
    along[axis] = samples_;
    return (torch::arange(1, samples_ + 1, options).view(along) * torch::tensor(roots, options).view(one_sample))
        .frac();
  }
  Tensor bits(const Tensor& logits, torch::IntArrayRef shape) override {
    return (uniform(shape, logits.options()) < logits.sigmoid()).to(logits.dtype());
  }

 private:
  int64_t next_prime() {
    const auto is_prime = [](int64_t number) {
      for (int64_t divisor = 2; divisor * divisor <= number; ++divisor) {
        if (number % divisor == 0) return false;
      }
      return true;
    };
    while (!is_prime(++prime_)) continue;
    return prime_;
  }

  int64_t samples_;
  int64_t prime_ = 1;
};

constexpr int64_t kNodes = 60'000;

Tensor integrated_gradient(const Run& run, const Batch& one, int64_t nodes = kNodes) {
  KroneckerNoise noise(nodes);
  return gradient(run.strategy->objective({*run.model, run.guide.get(), one, noise, 1}).surrogate,
                  model_and_guide(run));
}

double relative_distance(const Tensor& found, const Tensor& truth) {
  return ((found - truth).norm() / truth.norm()).item<double>();
}

}  // namespace

TEST_CASE("arm, rebar and relax are unbiased on every kind of discrete latent") {
  const auto [model, strategy] = GENERATE(table<std::string, std::string>({{"sbn", "arm"},
                                                                           {"sbn", "rebar"},
                                                                           {"sbn", "relax"},
                                                                           {"bernoulli-vae", "arm"},
                                                                           {"bernoulli-vae", "rebar"},
                                                                           {"bernoulli-vae", "relax"},
                                                                           {"categorical-vae", "rebar"},
                                                                           {"categorical-vae", "relax"},
                                                                           {"mixture", "relax"},
                                                                           {"hmm", "rebar"},
                                                                           {"hmm", "relax:guide=factorized"}}));
  CAPTURE(model, strategy);
  const Run run = tiny_run(model, strategy + ":samples=" + std::to_string(strategy == "arm" ? 2 * kNodes : kNodes));
  const Batch one = row_of(tiny_batch(*run.model), 1);
  const Tensor truth = gradient(brute_force_bound(run, one, 1), model_and_guide(run));
  integrated_gradient(run, one);  // sets the moving averages
  CHECK(relative_distance(integrated_gradient(run, one), truth) < 0.006);
}

TEST_CASE("gumbel-rao has the mean of gumbel-st, which that quadrature finds biased, and less variance") {
  const std::string model = GENERATE("sbn", "categorical-vae");
  CAPTURE(model);
  const std::string samples = ":temperature=0.4:samples=" + std::to_string(kNodes);
  const Run rao = tiny_run(model, "gumbel-rao:noise-draws=2" + samples);
  const Batch one = row_of(tiny_batch(*rao.model), 1);
  const Tensor mean = integrated_gradient(rao, one);
  CHECK(relative_distance(mean, integrated_gradient(tiny_run(model, "gumbel-st" + samples), one)) < 0.006);
  CHECK(relative_distance(mean, gradient(brute_force_bound(rao, one, 1), model_and_guide(rao))) > 0.02);

  const auto variance = [&](const std::string& draws) {
    const Run run = tiny_run(model, "gumbel-rao:temperature=0.2:noise-draws=" + draws);
    Random random(1);
    std::vector<Tensor> gradients(300);
    for (Tensor& drawn : gradients)
      drawn = gradient(run.strategy->objective({*run.model, run.guide.get(), one, random}).surrogate,
                       run.guide->parameters());
    return torch::stack(gradients).var(0).sum().item<double>();
  };
  CHECK(variance("50") < 0.7 * variance("1"));
}

TEST_CASE("control variates learn to lower the variance") {
  const std::string entry = GENERATE("rebar", "relax", "double-cv");
  CAPTURE(entry);
  const Run run = tiny_run("sbn", entry, {{"layers", "6"}});
  const Batch batch = tiny_batch(*run.model);
  Random random(3);
  const auto surrogate = [&] {
    return run.strategy->objective({*run.model, run.guide.get(), batch, random, 1}).surrogate;
  };
  const auto variance = [&] {
    std::vector<Tensor> gradients(200);
    for (Tensor& drawn : gradients) drawn = gradient(surrogate(), run.guide->parameters());
    return torch::stack(gradients).var(0).sum().item<double>();
  };
  run.strategy->named_parameters()[entry == "double-cv" ? "weight" : "scale"].detach().zero_();
  const double before = variance();
  Optimizer optimizer(named_tensors(*run.strategy, ""), {});
  for (int step = 0; step < 300; ++step) optimizer.ascend(gradients_of(surrogate(), optimizer.parameters()), 0.02);
  CHECK(variance() < 0.8 * before);
}
