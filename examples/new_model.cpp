// A new model with the whole command line, and every strategy that fits a latent made of bits:
//   new_model compare --model noisy-or --inference all --data bars --out noisy-or
//
// Noisy-OR (Pearl 1988): each hidden cause that is on has its own chance to turn a pixel on, so
//   P(x_i = 0 | z) = exp(-leak_i - sum_j strength_ij z_j)
#include <lvzoo/models/distributions/bernoulli.h>
#include <lvzoo/train/cli/main.h>

using namespace lvzoo;

class NoisyOr : public Model {
 public:
  NoisyOr(const DataShape& data, int64_t causes)
      : Model(data, {LatentKind::Bits, {causes}}),
        prior_(register_parameter("prior", torch::full({1, causes}, -1.0))),
        strength_(register_parameter("strength", torch::randn({data.size, causes}) - 2)),
        leak_(register_parameter("leak", torch::full({data.size}, -3.0))) {}

  Terms log_prior(const Batch& /*batch*/, const Latents& z) const override { return Bernoulli(prior_).log_prob(z); }

  Tensor log_likelihood(const Batch& batch, const Latents& z) const override {
    return Bernoulli(pixel_logits(z.front())).log_density(batch.x);
  }

  Simulation simulate(int64_t count, Random& random, const SimulationSettings& /*settings*/) const override {
    const Tensor z = random.bits(prior_, {1, count, prior_.size(1)});
    const Tensor logits = pixel_logits(z).squeeze(0);
    return {Batch::bits(random.bits(logits, logits.sizes())), {z}};
  }

  std::vector<Exhibit> exhibits() const override {
    return {{Exhibit::Kind::Probabilities, "Causes", strength_.sigmoid().t(), "cause"}};
  }

 private:
  Tensor pixel_logits(const Tensor& z) const {
    const Tensor rate = torch::linear(z, torch::softplus(strength_), torch::softplus(leak_));
    return rate + (-(-rate).expm1()).log();
  }

  Tensor prior_, strength_, leak_;
};

// For `export`: the same model in TorchScript. docs/extending.md lists these methods.
constexpr const char* kScript = R"(
# uses: latent_bits
def _pixel_logits(self, w: Dict[str, Tensor], z: Tensor) -> Tensor:
    rate = torch.linear(z, torch.softplus(w["model.strength"]), torch.softplus(w["model.leak"]))
    return rate + (-(-rate).expm1()).log()

def _log_joint(self, w: Dict[str, Tensor], x: Tensor, mask: Tensor, z: Tensor) -> Tensor:
    return self._bernoulli_log_prob(w["model.prior"], z) + self._bernoulli_log_prob(self._pixel_logits(w, z), x)

def _simulate(self, w: Dict[str, Tensor], count: int, max_length: int) -> Tensor:
    return self._draw_bits(self._pixel_logits(w, self._draw_bits(w["model.prior"].expand([count, -1]))))

def _floats_per_latent(self, w: Dict[str, Tensor], x: Tensor) -> int:
    return x.numel()

def _floats_per_shared_latent(self, w: Dict[str, Tensor], x: Tensor) -> int:
    return x.size(0) + x.size(1)
)";

int main(int argc, char** argv) {
  Registry registry = Registry::built_in();
  registry.add(ModelSpec{
      .name = "noisy-or",
      .summary = "binary causes that each turn pixels on",
      .modalities = {Modality::Bits},
      .options = {Option::integer("causes", 8, 1, "number of hidden causes")},
      .make = [](const DataShape& data,
                 const Options& options) { return std::make_shared<NoisyOr>(data, options.integer("causes")); },
      .defaults = [](const Options&) -> Options { return {{"lr", "0.03"}}; },
      .script = kScript,
  });
  return lvzoo::main(argc, argv, registry);
}
