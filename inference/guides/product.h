// q over a product of latents: q(z | x) = prod_i q_i(z_i | x, z_<i), with each part's default family.
#pragma once

#include <lvzoo/inference/guides/guide.h>

namespace lvzoo {

// The variational parameters of one part, given the units [S, B, units] of each part before it. They are [S, B, n], or
// [B, n] if they do not depend on those.
using PartParameters = std::function<Tensor(const Latents& earlier)>;

// The parts form one layer, since the likelihood depends on them all.
class ProductDistribution : public Distribution {
 public:
  struct Part {
    std::shared_ptr<const Family> family;
    PartParameters parameters;
  };
  ProductDistribution(LatentSpace latent, int64_t examples, std::vector<Part> parts)
      : latent_(std::move(latent)), examples_(examples), parts_(std::move(parts)) {}

  Draw draw(int64_t samples, Sampler& sampler) const override;
  Terms log_prob(const Latents& z) const override;
  // Those of the part that follows `earlier`, as [samples * B, n].
  Tensor next_parameters(const Latents& earlier, int64_t samples) const;

 private:
  std::shared_ptr<Distribution> next_part(const Latents& earlier, int64_t samples) const;

  LatentSpace latent_;
  int64_t examples_;
  std::vector<Part> parts_;
};

class ProductFamily : public Family {
 public:
  explicit ProductFamily(const LatentSpace& latent);

  // With independent parts, whose parameters lie side by side.
  std::shared_ptr<Distribution> distribution(const Batch& batch, const Tensor& encoded) const override;
  std::shared_ptr<Distribution> in_turn(const Batch& batch, const std::vector<PartParameters>& parameters) const;
  int64_t inputs() const override { return c10::sum_integers(inputs_); }
  Tensor initial_inputs() const override;

 private:
  LatentSpace latent_;
  std::vector<std::shared_ptr<Family>> families_;
  std::vector<int64_t> inputs_;
};

}  // namespace lvzoo
