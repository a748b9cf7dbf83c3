#pragma once

#include <lvzoo/models/gaussian/gaussian_model.h>
#include <lvzoo/models/networks/layers.h>

namespace lvzoo {

// A bag of words with a continuous topic (Miao, Yu and Blunsom 2016): p(x | z) = prod_t softmax(W z + b)[x_t].
class GaussianBow : public GaussianModel {
 public:
  GaussianBow(const DataShape& data, int64_t dimensions, bool learned_prior = false);
  static ModelSpec spec();

  Tensor log_likelihood(const Batch& batch, const Latents& z) const override;
  Batch decode(const Tensor& z, Random& random, const SimulationSettings& settings) const override;
  std::vector<Exhibit> exhibits() const override;

 private:
  std::shared_ptr<Dense> output_;
};

}  // namespace lvzoo
