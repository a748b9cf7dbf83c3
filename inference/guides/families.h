#pragma once

#include <lvzoo/inference/guides/guide.h>
#include <lvzoo/models/distributions/gaussian.h>

namespace lvzoo {

// A recognition network (Hinton et al. 1995). The encoder gives the first layer's logits, and each layer above is
// q(z_l+1 | z_l) = Bernoulli(sigmoid(W (z_l - activity) + b)).
class BitLayers : public Family {
 public:
  explicit BitLayers(const LatentSpace& latent);
  std::shared_ptr<Distribution> distribution(const Batch& batch, const Tensor& encoded) const override;
  int64_t inputs() const override { return first_; }
  Tensor initial_inputs() const override { return initial_logits(first_); }

 private:
  Tensor initial_logits(int64_t units) const { return torch::full({units}, activity_).logit(); }

  int64_t first_;
  double activity_;
  std::vector<std::shared_ptr<Dense>> upward_;
};

class OneCategory : public Family {
 public:
  explicit OneCategory(int64_t classes) : classes_(classes) {}
  std::shared_ptr<Distribution> distribution(const Batch& batch, const Tensor& encoded) const override;
  int64_t inputs() const override { return classes_; }

 private:
  int64_t classes_;
};

class SeveralCategories : public Family {
 public:
  explicit SeveralCategories(LatentSpace latent) : latent_(std::move(latent)) {}
  std::shared_ptr<Distribution> distribution(const Batch& batch, const Tensor& encoded) const override;
  int64_t inputs() const override { return latent_.units(); }

 private:
  LatentSpace latent_;
};

// A MarkovChain with learned transitions if `linked`, and otherwise with independent positions.
class Chains : public Family {
 public:
  Chains(int64_t chains, int64_t states, bool linked);
  std::shared_ptr<Distribution> distribution(const Batch& batch, const Tensor& encoded) const override;
  int64_t inputs() const override { return chains_ * states_; }

 private:
  int64_t chains_;
  int64_t states_;
  Tensor transition_;
};

// The parameters are the means and then the log-scales.
class DiagonalGaussians : public Family {
 public:
  explicit DiagonalGaussians(int64_t dimensions) : dimensions_(dimensions) {}
  std::shared_ptr<Distribution> distribution(const Batch& batch, const Tensor& encoded) const override;
  int64_t inputs() const override { return 2 * dimensions_; }

 private:
  int64_t dimensions_;
};

}  // namespace lvzoo
