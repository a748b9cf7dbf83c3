// Drawing and scoring Bernoulli variables. On the CPU element i of the noise is a hash of the key and i, so neither the
// type nor the number of threads changes it.
#include <lvzoo/core/kernels/adapter.h>
#include <lvzoo/core/kernels/kernels.h>

namespace lvzoo::kernels {
namespace {

constexpr int64_t grain = 8192;

// The operand as contiguous rows that repeat in order through `shape`; it is copied only if they do not already.
Tensor as_repeating_rows(const Tensor& operand, torch::IntArrayRef shape) {
  Tensor rows = operand;
  while (!needs_gradient(rows) && rows.dim() > 1 && rows.stride(0) == 0) rows = rows.select(0, 0);
  return (repeats_through(rows, shape) ? rows : rows.expand(shape)).contiguous();
}

simd::Bernoulli pairs_of(const Tensor& logits, const Tensor& value, int64_t rows) {
  const int64_t width = logits.size(-1);
  return {floats(logits), floats(value), rows, logits.numel() / width, value.numel() / width, width};
}

variable_list log_prob_gradients(const Backward& pass) {
  const simd::Bernoulli pairs = pairs_of(pass.saved[0], pass.saved[1], pass.upstream.numel());
  const float* upstream = floats(pass.upstream);
  variable_list gradients(2);
  for (const int input : {0, 1}) {
    if (!pass.needed[input]) continue;
    gradients[input] = empty_floats(pass.saved[input].sizes());
    float* out = floats(gradients[input]);
    const auto loop = input == 0 ? simd::bernoulli_logit_gradient : simd::bernoulli_value_gradient;
    run_ranges(input == 0 ? pairs.logit_rows : pairs.value_rows, parts_for(pairs.rows * pairs.width, grain), 1,
               [&](int64_t begin, int64_t end) { loop(pairs, begin, end, upstream, out); });
  }
  return gradients;
}

}  // namespace

Tensor bernoulli_log_prob(const Tensor& logits, const Tensor& value) {
  const bool fuses = fusable(logits, value) && logits.size(-1) == value.size(-1);
  const bool is_every_pair = fuses && logits.dim() == 3 && logits.size(1) == 1 && value.dim() == 2;
  if (is_every_pair && broadcast_each_other(logits, value))
    return kernels::linear(logits.squeeze(1), value, {}) + bernoulli_log_prob(logits, zero_floats({value.size(1)}));
  if (!fuses || broadcast_each_other(logits, value)) {
    return plain::bernoulli_log_prob(logits, value);
  }
  const at::DimVector shape = at::infer_size_dimvector(logits.sizes(), value.sizes());
  const Tensor logit_rows = as_repeating_rows(logits, shape);
  const Tensor value_rows = as_repeating_rows(value, shape);
  Tensor result = empty_floats(torch::IntArrayRef(shape).slice(0, shape.size() - 1));
  const simd::Bernoulli pairs = pairs_of(logit_rows, value_rows, result.numel());
  float* out = floats(result);
  run_ranges(pairs.logit_rows, parts_for(pairs.rows * pairs.width, grain), 1,
             [&](int64_t begin, int64_t end) { simd::bernoulli_log_prob(pairs, begin, end, out); });
  if (!needs_gradient(logits, value)) return result;
  return with_derivative(
      result,
      {.inputs = {logit_rows, value_rows}, .backward = log_prob_gradients, .twin = [shape](const variable_list& saved) {
         return plain::bernoulli_log_prob(saved[0].expand(shape), saved[1]);
       }});
}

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
  run_ranges(noise.numel(), parts_for(noise.numel(), grain), simd::noise_block,
             [&](int64_t begin, int64_t end) { simd::fill_uniform(key, begin, end, out); });
  return options.dtype() == torch::kFloat ? noise : noise.to(options.dtype());
}

Tensor bernoulli_sample(uint64_t key, const Tensor& logits, torch::IntArrayRef shape) {
  const torch::NoGradGuard no_grad;
  // Logits that many samples share are better passed through the sigmoid once.
  if (!fusable(logits) || logits.numel() < 16 || c10::multiply_integers(shape) > 8 * logits.numel()) {
    return uniform(key, shape, logits.options()).lt_(logits.sigmoid());
  }
  const Tensor rows = as_repeating_rows(logits, shape);
  Tensor bits = empty_floats(shape);
  const float* odds = floats(rows);
  float* out = floats(bits);
  run_ranges(bits.numel(), parts_for(bits.numel(), grain), simd::noise_block, [&](int64_t begin, int64_t end) {
    simd::fill_uniform(key, begin, end, out);
    simd::noise_to_bits(odds, rows.numel(), begin, end, out);
  });
  return bits;
}

}  // namespace lvzoo::kernels
