// A model whose latent is a class, a bit and a Gaussian at once, against its marginal likelihood in closed form.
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

}  // namespace

TEST_CASE("a product of latents trains, and its estimated score is the true one") {
  const std::string strategy = GENERATE("rws", "vimco", "nvil");
  CAPTURE(strategy);
  Library lvzoo;
  lvzoo.known.add(ModelSpec{
      .name = "three-parts", .modalities = {Modality::Reals}, .make = [](const DataShape& data, const Options&) {
        return std::make_shared<ThreeParts>(data);
      }});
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
