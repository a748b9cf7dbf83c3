// Bits and categories behind one interface, for estimators that are the same for both.
#pragma once

#include <lvzoo/models/distributions/distribution.h>

namespace lvzoo {

// One call of a Sampler: independent bits, or categories along the last axis. A value is the sign or the argmax of the
// perturbed logits y = logits + noise, with logistic noise for bits and Gumbel noise for categories.
struct DiscreteSite {
  bool is_bits;
  Tensor logits;  // in the shape of the value
  Tensor value;

  // The sigmoid or the softmax.
  Tensor squash(const Tensor& y) const { return is_bits ? y.sigmoid() : y.softmax(-1); }
  Tensor probabilities() const { return squash(logits.detach()); }
  // The gradient of log q(value) in the logits, and the same times a signal [S, B].
  Tensor score() const { return value.detach() - probabilities(); }
  Tensor score_times(const Tensor& signal) const { return (signal.unsqueeze(2) * score().flatten(2)).view_as(value); }
  // The covariance of the value times `vector`, which is also the Jacobian of the probabilities times it.
  Tensor covariance_times(const Tensor& vector) const;

  // A draw of y given the value, from `uniform` noise of the value's shape or with further leading axes. It is
  // differentiable in the logits (Tucker et al. 2017, appendices B and C).
  Tensor perturbed_given_value(const Tensor& uniform) const;
};

// Draws hard values, and keeps each site. What q gets in place of the value is up to `pass_on`.
class SiteSampler : public Sampler {
 public:
  using PassOn = std::function<Tensor(DiscreteSite&)>;
  explicit SiteSampler(Random& random, PassOn pass_on = &DiscreteSite::value)
      : Sampler(random), pass_on_(std::move(pass_on)) {}

  Tensor bits(const Tensor& logits, torch::IntArrayRef shape) override;
  Tensor category(const Tensor& logits, torch::IntArrayRef shape) override;

  const std::vector<DiscreteSite>& sites() const { return sites_; }

 private:
  PassOn pass_on_;
  std::vector<DiscreteSite> sites_;
};

}  // namespace lvzoo
