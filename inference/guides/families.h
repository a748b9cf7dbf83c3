#pragma once

#include <lvzoo/inference/guides/guide.h>
#include <lvzoo/models/distributions/gaussian.h>

namespace lvzoo {

// A recognition network (Hinton et al. 1995). The encoder gives the first layer's logits, and each layer above is
// q(z_l+1 | z_l) = Bernoulli(sigmoid(W (z_l - activity) + b)). Where the top layer has inputs, the encoder adds to the
// logits of every layer.
class BitLayers : public Family {
 public:
  explicit BitLayers(const LatentSpace& latent);
  std::shared_ptr<Distribution> distribution(const Batch& batch, const Tensor& encoded) const override;
  int64_t inputs() const override { return std::reduce(encoded_sizes_.begin(), encoded_sizes_.end()); }
  Tensor initial_inputs() const override;

 private:
  Tensor initial_logits(int64_t units) const { return torch::full({units}, activity_).logit(); }

  std::vector<int64_t> encoded_sizes_;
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

// A CRF over labelled spans (Finkel, Kleeman and Manning 2008), which can equal a grammar's posterior. Each position
// gives its word's score under each symbol, and features for a span that opens or closes there. A span's scores are a
// dense layer of relu(opening + closing), and all sentences share the scores of the rules.
class LabelledSpans : public Family {
 public:
  explicit LabelledSpans(const LatentSpace& latent);
  std::shared_ptr<Distribution> distribution(const Batch& batch, const Tensor& encoded) const override;
  int64_t inputs() const override { return symbols_ + 2 * kSpanFeatures; }

 private:
  static constexpr int64_t kSpanFeatures = 32;

  int64_t symbols_;
  TreeSpace trees_;
  Tensor binary_;
  std::shared_ptr<Dense> phrases_;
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
