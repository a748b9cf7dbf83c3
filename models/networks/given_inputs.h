#pragma once

#include <lvzoo/models/networks/layers.h>
#include <lvzoo/models/networks/standardizer.h>
#include <lvzoo/models/regression.h>

namespace lvzoo {

// The inputs u of a conditional net, p(x | u) = sum_z p(z | u) p(x | z, u) (Sohn, Lee and Yan 2015). A linear function
// of them shifts the logits of the prior, or those of the first layer of the emission, or both.
class GivenInputs : public torch::nn::Module {
 public:
  // The sizes are those of the two sets of logits; 0 leaves one without inputs.
  GivenInputs(const DataShape& data, int64_t prior_size, int64_t emission_size);

  bool affect_prior() const { return prior_.defined(); }
  bool affect_emission() const { return emission_.defined(); }
  // [B, size] for inputs [B, inputs]. Undefined if there is no shift, as at the means, for which no inputs stand.
  Tensor prior_shift(const Tensor& inputs) const { return shift(prior_, inputs); }
  Tensor emission_shift(const Tensor& inputs) const { return shift(emission_, inputs); }

 private:
  Tensor shift(const Tensor& weight, const Tensor& inputs) const;

  std::shared_ptr<Standardizer> units_;
  Tensor prior_, emission_;
};

// Makes them a part of `model`. Null if the data has none.
std::shared_ptr<GivenInputs> register_inputs(torch::nn::Module& model, const DataShape& data, const InputRoles& roles,
                                             int64_t prior_size, int64_t emission_size);

// logits + shift, where the shift may be undefined.
inline Tensor with_shift(const Tensor& logits, const Tensor& shift) {
  return shift.defined() ? logits + shift : logits;
}

}  // namespace lvzoo
