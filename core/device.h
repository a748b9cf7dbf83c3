#pragma once

#include <torch/torch.h>

#include <chrono>

namespace lvzoo {

// The time, once the device has done all that it was given.
inline std::chrono::steady_clock::time_point time_when_done(torch::Device device) {
  if (device.is_cuda()) torch::cuda::synchronize(device.index());
  return std::chrono::steady_clock::now();
}

// Throws an InputError if `what` needs more memory than the device has. A GPU must hold a tensor already.
void require_memory_on(torch::Device device, double bytes, const std::string& what);

// A tensor from the CPU, copied beside another without waiting for that device.
inline torch::Tensor sent_beside(const torch::Tensor& resident, const torch::Tensor& tensor) {
  return tensor.to(resident.device(), tensor.scalar_type(), /*non_blocking=*/true);
}

// Whether all are true. A GPU is asked only at every eighth step, since each answer waits for it.
inline bool all_by_now(const torch::Tensor& flags, int64_t step) {
  return (flags.is_cpu() || step % 8 == 7) && flags.all().item<bool>();
}

}  // namespace lvzoo
