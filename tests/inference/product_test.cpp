// A model whose latent is a class, a bit and a Gaussian at once, against its marginal likelihood in closed form.
#include <lvzoo/inference/likelihood/annealing.h>
#include <lvzoo/inference/likelihood/importance.h>
#include <lvzoo/models/distributions/bernoulli.h>
#include <lvzoo/models/distributions/categorical.h>
#include <lvzoo/models/distributions/gaussian.h>
#include <lvzoo/train/run/run.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/library.h"
#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;

namespace {

// x = offset[class] + step * bit + u + noise, where u and the noise are standard normal.
class ThreeParts : public Model {
 public:
  explicit ThreeParts(const DataShape& data)
      : Model(data, LatentSpace::product(
                        {{LatentKind::Category, {3}}, {LatentKind::Bits, {1}}, {LatentKind::Gaussian, {1}}})),
        offset_(register_parameter("offset", torch::tensor({{-2.0F}, {0.0F}, {2.0F}}))),
        step_(register_parameter("step", torch::ones({1}))) {}

  Terms log_prior(const Batch& /*batch*/, const Latents& z) const override {
    return {total(Gaussian(torch::zeros({1, 1}), torch::zeros({1, 1})).log_prob(latent().split(z)[2])) - std::log(6)};
  }
  Tensor log_likelihood(const Batch& batch, const Latents& z) const override {
    return log_normal(batch.x.to(torch::kFloat) - mean_given(z), 1);
  }
  Simulation simulate(int64_t count, Random& random, const SimulationSettings& /*settings*/) const override {
    const Latents z{
        torch::cat({random.category(torch::zeros({3}), {1, count, 3}), random.bits(torch::zeros({1}), {1, count, 1}),
                    random.normal({1, count, 1}, tensor_options())},
                   2)};
    const Tensor x = mean_given(z).squeeze(0) + random.normal({count, 1}, tensor_options());
    return {Batch::vectors(x.detach().to(torch::kDouble)), z};
  }

  Tensor marginal(const Tensor& x) const {
    return log_normal(x - torch::cat({offset_, offset_ + step_}).unsqueeze(1), 2).logsumexp(0) - std::log(6);
  }

 private:
  static Tensor log_normal(const Tensor& deviation, double variance) {
    return (-deviation.square() / variance - std::log(2 * std::numbers::pi * variance)).sum(-1) / 2;
  }
  Tensor mean_given(const Latents& z) const {
    const std::vector<Latents> parts = latent().split(z);
    return parts[0][0].matmul(offset_) + parts[1][0] * step_ + parts[2][0];
  }

  Tensor offset_, step_;
};

ModelSpec three_parts() {
  return {.name = "three-parts", .modalities = {Modality::Reals}, .make = [](const DataShape& data, const Options&) {
            return std::make_shared<ThreeParts>(data);
          }};
}

}  // namespace

TEST_CASE("a product of latents trains, and its estimated score is the true one") {
  const std::string strategy = GENERATE("rws", "vimco", "nvil", "enumerate+disarm+reparam");
  CAPTURE(strategy);
  Library lvzoo;
  lvzoo.known.add(three_parts());
  const std::string rows = "x\n-5.5\n-4.1\n-0.5\n0.3\n4.2\n6.5\n";
  const std::string flags =
      "--model three-parts --holdout 0 --lr 0.02 --eval-samples 20000 --data " + lvzoo.write("x.csv", rows);
  const Json before = lvzoo.train("first", flags + " --epochs 1 --inference " + strategy)["train"];
  const Json after = lvzoo.train("run", flags + " --epochs 300 --patience 0 --inference " + strategy)["train"];
  CHECK(after["nll"].get<double>() < before["nll"].get<double>() - 0.3);

  const Run run = Run::open(lvzoo.known, lvzoo / "run");
  const Tensor x = torch::tensor({-5.5, -4.1, -0.5, 0.3, 4.2, 6.5}).unsqueeze(1);
  CHECK(distance(run.log_prob(Batch::vectors(x)),
                 dynamic_cast<ThreeParts&>(*run.model).marginal(x).to(torch::kDouble)) < 0.1);
  CHECK(lvzoo.infer("run", rows).front()["latent"].size() == 5);
  CHECK_THROWS_WITH(lvzoo.train("no", flags + " --inference gumbel"), Catch::Matchers::ContainsSubstring("one kind"));
}

TEST_CASE("annealing a product of latents finds its likelihood, from the prior and from a q that is sure and wrong") {
  const ThreeParts model(DataShape::of(Modality::Reals, 1, std::nullopt));
  const Batch batch = Batch::vectors(torch::tensor({-6.0, 0.3, 7.0}).unsqueeze(1));
  const Tensor sure_of_the_middle = torch::tensor({-9.0F, 9.0F, -9.0F, -9.0F, 0.0F, -1.0F}).expand({3, -1});
  const auto q = default_family(model.latent())->distribution(batch, sure_of_the_middle);
  const Tensor exact = model.marginal(batch.x).to(torch::kDouble);
  Random random(0);
  CHECK(distance(importance_estimate(model, batch, *q, 1000, random).log_likelihood, exact) > 3);
  CHECK(distance(annealed_estimate(model, batch, {100, 64}, random, q.get()), exact) < 0.3);
  CHECK(distance(annealed_estimate(model, batch, {100, 64}, random), exact) < 0.15);
}

TEST_CASE("an estimator for each part has the gradient of the ELBO under any KL weight") {
  const double weight = GENERATE(1.0, 0.3, 0.0);
  Library lvzoo;
  lvzoo.known.add(three_parts());
  const Setup setup = resolve(lvzoo.known, "three-parts", "enumerate+rloo+reparam", {{"guide-hidden", "none"}});
  const Run run = Run::build(setup, {}, DataShape::of(Modality::Reals, 1, std::nullopt));
  const Batch batch = Batch::vectors(torch::full({40'000, 1}, 1.5));
  Random random(0);
  std::vector<Tensor> parameters = run.guide->parameters();
  std::ranges::copy(run.model->parameters(), std::back_inserter(parameters));
  const Step step{.model = *run.model, .guide = run.guide.get(), .batch = batch, .random = random, .kl_weight = weight};
  const auto estimated = torch::autograd::grad({run.strategy->objective(step).surrogate.mean()}, parameters);

  // x - mean_given(z) is linear in independent parts, so its square has a closed form.
  const auto q = run.guide->encode(Batch::vectors(batch.x.narrow(0, 0, 1)))[0].split_with_sizes({3, 1, 1, 1});
  const Tensor chances = q[0].softmax(0), on = q[1].sigmoid(), variance = (2 * q[3]).exp();
  const auto named = run.model->named_parameters();
  const Tensor deviation = 1.5 - named["offset"].squeeze(1) - on * named["step"] - q[2];
  const Tensor squares = chances.dot(deviation.square()) + on * (1 - on) * named["step"].square() + variance;
  const Tensor kl =
      chances.dot(chances.log()) + on * on.log() + (1 - on) * (1 - on).log() + (q[2].square() + variance) / 2 - q[3];
  const auto exact = torch::autograd::grad({-squares / 2 - weight * kl}, parameters);
  for (size_t i = 0; i < exact.size(); ++i) CHECK(distance(estimated[i], exact[i]) < 0.03);
}
