#pragma once

#include <lvzoo/inference/strategy.h>

namespace lvzoo::strategies {

// A strategy in which each training example keeps one value of its latent between visits, zero at first.
class PersistentChains : public Strategy {
 public:
  PersistentChains(const Model& model, const DataShape& data);

  // Successive draws are dependent, which the audit's test does not allow for.
  Target model_target() const override { return {Target::Kind::Other}; }

 protected:
  // Both with one sample.
  Latents recall(const Batch& batch) const;
  void keep(const Batch& batch, const Latents& z);

 private:
  bool is_tree() const { return latent_.is_tree(); }
  Tensor positions(const Batch& batch) const;

  LatentSpace latent_;
  Tensor stored_;
};

}  // namespace lvzoo::strategies
