#pragma once

#include <lvzoo/models/distributions/distribution.h>
#include <lvzoo/models/sequential.h>

namespace lvzoo {

// L independent chains that are normalized step by step:
//   p(z_t | z_{t-1}) = softmax(unary[t] + transition[z_{t-1}])
// for unary [B, L, T, K], transition [L, K, K] and one-hot values z [S, B, L, T, K], which are 0 where mask [B, T] is
// false. The posterior of an HMM has exactly this form. With no transition, positions are independent.
class MarkovChain : public Distribution, public Stepwise {
 public:
  MarkovChain(Tensor unary, const Tensor& transition, const Tensor& mask);

  Draw draw(int64_t samples, Sampler& sampler) const override;
  Terms log_prob(const Latents& z) const override;

  NamedTensors parameter_tensors() const override;  // "unary", and "transition" if there is one
  Tensor exact_mean() const override { return expectations().states; }
  std::optional<Moments> exact_moments() const override { return state_shares(exact_mean()); }
  Tensor exact_entropy() const override { return expectations().entropy; }

  std::shared_ptr<Distribution> proposal(int64_t t, const Distribution& prior, const Tensor& previous,
                                         bool pathwise) const override;

  // The Moments of any chains, from their marginals [B, L, T, K].
  static Moments state_shares(const Tensor& marginals);

  // All differentiable.
  struct Expectations {
    Tensor states;       // [B, L, T, K]
    Tensor transitions;  // [B, L, K, K], summed over positions; or `by_step`, those of one chain as [B, T - 1, K, K]
    Tensor entropy;      // [B]
  };
  Expectations expectations(bool by_step = false) const;

 private:
  Tensor unary_;
  Tensor transition_;
  Tensor mask_;  // [B, 1, T, 1]
};

}  // namespace lvzoo
