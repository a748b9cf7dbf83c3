#include <lvzoo/models/networks/standardizer.h>

namespace lvzoo {

// Rounded now, so that what is seeded in these units still holds when the model becomes float32.
Standardizer::Standardizer(const Tensor& centre, const Tensor& scale)
    : centre_(register_buffer("centre", centre.to(torch::kFloat, /*non_blocking=*/false, /*copy=*/true))),
      scale_(register_buffer("scale", scale.to(torch::kFloat, /*non_blocking=*/false, /*copy=*/true))) {}

Tensor Standardizer::forward(const Batch& batch) const {
  const Tensor standard = standardize(batch.x);
  if (batch.observed.defined()) standard.mul_(batch.observed);
  return batch.is_sequence() ? standard.mul_(batch.mask.unsqueeze(2)) : standard;
}

}  // namespace lvzoo
