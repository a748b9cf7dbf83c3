// Noise as a pure function of a key. On the CPU element i is a hash of the key and i, so neither the type nor the
// number of threads changes it.
#include <lvzoo/models/kernels/adapter.h>
#include <lvzoo/models/kernels/kernels.h>
#include <lvzoo/models/kernels/simd/noise.h>

namespace lvzoo::kernels {

Tensor uniform(uint64_t key, torch::IntArrayRef shape, const torch::TensorOptions& options) {
  if (!options.device().is_cpu()) {
    Tensor noise = torch::empty(shape, options);
    at::Generator generator = at::globalContext().defaultGenerator(noise.device()).clone();
    generator.set_current_seed(key);
    constexpr double margin = 0x1p-24;
    return noise.uniform_(0, 1, generator).clamp_(margin, 1 - margin);
  }
  const Tensor noise = empty_floats(shape);
  float* out = floats(noise);
  run_ranges(noise.numel(), parts_for(noise.numel(), 8192), simd::noise_block,
             [&](int64_t begin, int64_t end) { simd::fill_uniform(key, begin, end, out); });
  return noise.to(options.dtype());
}

Tensor bernoulli_sample(uint64_t key, const Tensor& logits, torch::IntArrayRef shape) {
  const torch::NoGradGuard no_grad;
  return uniform(key, shape, logits.options()).lt_(logits.sigmoid());
}

}  // namespace lvzoo::kernels
