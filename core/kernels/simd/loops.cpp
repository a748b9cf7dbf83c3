// Highway compiles this file once for each instruction set, and picks among them at run time. The loops are in the
// *_inl.h files, which are included only here, so that Highway's headers are parsed for one source file alone.
#include <lvzoo/core/kernels/simd/loops.h>
#include <lvzoo/core/kernels/structures/scaling.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <memory>
#include <numbers>
#include <numeric>
#include <optional>
#include <tuple>
#include <utility>

// This leaves the baseline, AVX2, AVX-512 and NEON, all with vectors whose size is known at compile time.
#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS                                                                                   \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_NEON_BF16 | HWY_SVE | \
   HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#endif
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lvzoo/core/kernels/simd/loops.cpp"

// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/aligned_allocator.h>
#include <hwy/cache_control.h>
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
#include <lvzoo/core/kernels/simd/vectors_inl.h>
#include <lvzoo/core/kernels/simd/doubles_inl.h>
#include <lvzoo/core/kernels/simd/product_inl.h>
#include <lvzoo/core/kernels/simd/bit_product_inl.h>
#include <lvzoo/core/kernels/simd/updates_inl.h>
#include <lvzoo/core/kernels/simd/bernoulli_inl.h>
#include <lvzoo/core/kernels/simd/structures/chain_inl.h>
#include <lvzoo/core/kernels/simd/structures/chain_logs_inl.h>
#include <lvzoo/core/kernels/simd/structures/small_chain_inl.h>
#include <lvzoo/core/kernels/simd/structures/gibbs_inl.h>
#include <lvzoo/core/kernels/simd/lstm_inl.h>
#include <lvzoo/core/kernels/simd/noise_inl.h>
#include <lvzoo/core/kernels/simd/quadratic_inl.h>
#include <lvzoo/core/kernels/simd/words_inl.h>
#include <lvzoo/core/kernels/simd/log_sums_inl.h>
#include <lvzoo/core/kernels/simd/elementwise_inl.h>
#include <lvzoo/core/kernels/simd/gaussian_inl.h>
#include <lvzoo/core/kernels/simd/structures/tree_inl.h>
#include <lvzoo/core/kernels/simd/structures/mean_field_inl.h>
#include <lvzoo/core/kernels/simd/structures/topics_inl.h>
HWY_AFTER_NAMESPACE();
// clang-format on

#if HWY_ONCE
namespace lvzoo::kernels::simd {

#if HWY_ARCH_X86
bool multiply_rivals_blas() { return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx2"); }
bool has_bfloat16() { return __builtin_cpu_supports("avx512bf16"); }
#else
bool multiply_rivals_blas() { return false; }
bool has_bfloat16() { return false; }
#endif

HWY_EXPORT(fill_uniform);
void fill_uniform(uint64_t key, int64_t begin, int64_t end, float* out) {
  HWY_DYNAMIC_DISPATCH(fill_uniform)(key, begin, end, out);
}

HWY_EXPORT(multiply);
void multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply)(product); }

HWY_EXPORT(pack);
void pack(const Matrix& right, int64_t depth, int64_t columns, float* packed) {
  HWY_DYNAMIC_DISPATCH(pack)(right, depth, columns, packed);
}

HWY_EXPORT(copy);
void copy(const Matrix& from, int64_t rows, int64_t columns, float* out, int64_t out_stride) {
  HWY_DYNAMIC_DISPATCH(copy)(from, rows, columns, out, out_stride);
}

HWY_EXPORT(noise_to_bits);
void noise_to_bits(const float* logits, int64_t period, int64_t begin, int64_t end, float* noise) {
  HWY_DYNAMIC_DISPATCH(noise_to_bits)(logits, period, begin, end, noise);
}

HWY_EXPORT(find_levels);
void find_levels(const float* matrix, int64_t columns, const Bits& bits) {
  HWY_DYNAMIC_DISPATCH(find_levels)(matrix, columns, bits);
}

HWY_EXPORT(encode_bits);
bool encode_bits(const float* matrix, int64_t begin, int64_t end, int64_t columns, const Bits& bits) {
  return HWY_DYNAMIC_DISPATCH(encode_bits)(matrix, begin, end, columns, bits);
}

HWY_EXPORT(multiply_bits);
void multiply_bits(const Product& product, const Bits& bits) { HWY_DYNAMIC_DISPATCH(multiply_bits)(product, bits); }

HWY_EXPORT(add_rows);
void add_rows(const Matrix& matrix, int64_t rows, int64_t columns, const float* weights, float* out) {
  HWY_DYNAMIC_DISPATCH(add_rows)(matrix, rows, columns, weights, out);
}

HWY_EXPORT(bernoulli_log_prob);
void bernoulli_log_prob(const Bernoulli& pairs, int64_t begin, int64_t end, float* out) {
  HWY_DYNAMIC_DISPATCH(bernoulli_log_prob)(pairs, begin, end, out);
}

HWY_EXPORT(bernoulli_logit_gradient);
void bernoulli_logit_gradient(const Bernoulli& pairs, int64_t begin, int64_t end, const float* upstream, float* out) {
  HWY_DYNAMIC_DISPATCH(bernoulli_logit_gradient)(pairs, begin, end, upstream, out);
}

HWY_EXPORT(bernoulli_value_gradient);
void bernoulli_value_gradient(const Bernoulli& pairs, int64_t begin, int64_t end, const float* upstream, float* out) {
  HWY_DYNAMIC_DISPATCH(bernoulli_value_gradient)(pairs, begin, end, upstream, out);
}

HWY_EXPORT(softmax_residual);
float softmax_residual(float* logits, int64_t words, int64_t target, float* total) {
  return HWY_DYNAMIC_DISPATCH(softmax_residual)(logits, words, target, total);
}

HWY_EXPORT(bag_sum);
bool bag_sum(const Sentences& sentences, int64_t begin, int64_t end, const float* table, int64_t width, float* out) {
  return HWY_DYNAMIC_DISPATCH(bag_sum)(sentences, begin, end, table, width, out);
}

HWY_EXPORT(add_bag_gradient);
void add_bag_gradient(const Sentences& sentences, int64_t begin, int64_t end, const float* upstream, int64_t width,
                      float* table) {
  HWY_DYNAMIC_DISPATCH(add_bag_gradient)(sentences, begin, end, upstream, width, table);
}

HWY_EXPORT(merge_tables);
void merge_tables(const float* tables, int64_t count, int64_t rows, int64_t begin, int64_t end, int64_t width,
                  float* out) {
  HWY_DYNAMIC_DISPATCH(merge_tables)(tables, count, rows, begin, end, width, out);
}

HWY_EXPORT(chain_forward);
bool chain_forward(const Chain& chain, ChainRows& rows, double* log_partitions) {
  return HWY_DYNAMIC_DISPATCH(chain_forward)(chain, rows, log_partitions);
}

HWY_EXPORT(chain_backward);
ChainCounts chain_backward(const Chain& chain, const ChainRows& rows, const float* upstream) {
  return HWY_DYNAMIC_DISPATCH(chain_backward)(chain, rows, upstream);
}

HWY_EXPORT(add_emission_counts);
void add_emission_counts(const Chain& chain, const ChainRows& rows, const ChainCounts& counts, int64_t begin,
                         int64_t end, float* table) {
  HWY_DYNAMIC_DISPATCH(add_emission_counts)(chain, rows, counts, begin, end, table);
}

HWY_EXPORT(log_chain_forward);
bool log_chain_forward(const LogChain& chain, double* log_partitions) {
  return HWY_DYNAMIC_DISPATCH(log_chain_forward)(chain, log_partitions);
}

HWY_EXPORT(log_chain_backward);
void log_chain_backward(const LogChain& chain, const double* reversed, const double* upstream,
                        const LogChainCounts& counts) {
  HWY_DYNAMIC_DISPATCH(log_chain_backward)(chain, reversed, upstream, counts);
}

HWY_EXPORT(add_posteriors);
void add_posteriors(const LogChain& chain, const double* posteriors, double* start, double* emission) {
  HWY_DYNAMIC_DISPATCH(add_posteriors)(chain, posteriors, start, emission);
}

HWY_EXPORT(small_chain_forward);
void small_chain_forward(const SmallChain& chain, double* log_partitions) {
  HWY_DYNAMIC_DISPATCH(small_chain_forward)(chain, log_partitions);
}

HWY_EXPORT(small_chain_backward);
void small_chain_backward(const SmallChain& chain, const double* upstream, const SmallChainCounts& counts) {
  HWY_DYNAMIC_DISPATCH(small_chain_backward)(chain, upstream, counts);
}

HWY_EXPORT(normalize_rows);
void normalize_rows(const double* values, int64_t columns, int64_t begin, int64_t end, double* shares,
                    double* log_sums) {
  HWY_DYNAMIC_DISPATCH(normalize_rows)(values, columns, begin, end, shares, log_sums);
}

HWY_EXPORT(quadratic_scores);
void quadratic_scores(const Quadratic& table, int64_t begin, int64_t end, const double* coefficients, ByClass scores) {
  HWY_DYNAMIC_DISPATCH(quadratic_scores)(table, begin, end, coefficients, scores);
}

HWY_EXPORT(add_moments);
void add_moments(const Quadratic& table, int64_t begin, int64_t end, ByClass weights, double* moments) {
  HWY_DYNAMIC_DISPATCH(add_moments)(table, begin, end, weights, moments);
}

HWY_EXPORT(gibbs_sweep);
void gibbs_sweep(const GibbsSweep& sweep, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(gibbs_sweep)(sweep, begin, end);
}

HWY_EXPORT(lstm_forward);
void lstm_forward(const Lstm& lstm, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(lstm_forward)(lstm, begin, end);
}

HWY_EXPORT(lstm_backward);
void lstm_backward(const Lstm& lstm, int64_t begin, int64_t end, const float* upstream, float* gate_gradient) {
  HWY_DYNAMIC_DISPATCH(lstm_backward)(lstm, begin, end, upstream, gate_gradient);
}

HWY_EXPORT(adam_update);
void adam_update(const Adam& adam, int64_t begin, int64_t end) { HWY_DYNAMIC_DISPATCH(adam_update)(adam, begin, end); }

HWY_EXPORT(exp_sums_of_rows);
void exp_sums_of_rows(const LogWeights& matrix, int64_t begin, int64_t end, float* largest, float* sums) {
  HWY_DYNAMIC_DISPATCH(exp_sums_of_rows)(matrix, begin, end, largest, sums);
}

HWY_EXPORT(exp_sums_of_columns);
void exp_sums_of_columns(const LogWeights& matrix, int64_t begin, int64_t end, float* largest, float* sums) {
  HWY_DYNAMIC_DISPATCH(exp_sums_of_columns)(matrix, begin, end, largest, sums);
}

HWY_EXPORT(scaled_exp_by_row);
void scaled_exp_by_row(const LogWeights& matrix, int64_t begin, int64_t end, const float* shifts, const float* factors,
                       float* out) {
  HWY_DYNAMIC_DISPATCH(scaled_exp_by_row)(matrix, begin, end, shifts, factors, out);
}

HWY_EXPORT(scaled_exp_by_column);
void scaled_exp_by_column(const LogWeights& matrix, int64_t begin, int64_t end, const float* shifts,
                          const float* factors, float* out) {
  HWY_DYNAMIC_DISPATCH(scaled_exp_by_column)(matrix, begin, end, shifts, factors, out);
}

HWY_EXPORT(normalize_columns);
void normalize_columns(const LogWeights& matrix, int64_t begin, int64_t end, const float* shifts, const float* log_sums,
                       float* out) {
  HWY_DYNAMIC_DISPATCH(normalize_columns)(matrix, begin, end, shifts, log_sums, out);
}

HWY_EXPORT(log_softmax_gradient);
void log_softmax_gradient(const LogWeights& matrix, int64_t begin, int64_t end, const float* upstream,
                          const float* column_sums, float* out, float* row_sums) {
  HWY_DYNAMIC_DISPATCH(log_softmax_gradient)(matrix, begin, end, upstream, column_sums, out, row_sums);
}

HWY_EXPORT(shift_elements);
void shift_elements(const float* values, float offset, int64_t begin, int64_t end, float* out) {
  HWY_DYNAMIC_DISPATCH(shift_elements)(values, offset, begin, end, out);
}

HWY_EXPORT(tanh_elements);
void tanh_elements(const float* values, int64_t begin, int64_t end, float* out) {
  HWY_DYNAMIC_DISPATCH(tanh_elements)(values, begin, end, out);
}

HWY_EXPORT(tanh_gradient);
void tanh_gradient(const float* results, const float* upstream, int64_t begin, int64_t end, float* out) {
  HWY_DYNAMIC_DISPATCH(tanh_gradient)(results, upstream, begin, end, out);
}

HWY_EXPORT(gaussian_log_prob);
void gaussian_log_prob(const Gaussians& pairs, float* out) { HWY_DYNAMIC_DISPATCH(gaussian_log_prob)(pairs, out); }

HWY_EXPORT(gaussian_gradients);
void gaussian_gradients(const Gaussians& pairs, const float* upstream, float* to_mean, float* to_log_scale,
                        float* to_values) {
  HWY_DYNAMIC_DISPATCH(gaussian_gradients)(pairs, upstream, to_mean, to_log_scale, to_values);
}

HWY_EXPORT(inside_pass);
void inside_pass(const Forest& forest, int64_t part, int64_t parts, double* log_partitions) {
  HWY_DYNAMIC_DISPATCH(inside_pass)(forest, part, parts, log_partitions);
}

HWY_EXPORT(outside_pass);
void outside_pass(const Forest& forest, int64_t part, int64_t parts, const float* upstream,
                  const TreeFactors& gradients) {
  HWY_DYNAMIC_DISPATCH(outside_pass)(forest, part, parts, upstream, gradients);
}

HWY_EXPORT(tilted_moments);
void tilted_moments(const Activations& layer, int64_t begin, int64_t end, float* moments) {
  HWY_DYNAMIC_DISPATCH(tilted_moments)(layer, begin, end, moments);
}

HWY_EXPORT(tilted_moments_gradient);
void tilted_moments_gradient(const Activations& layer, int64_t begin, int64_t end, const float* upstream, float* out) {
  HWY_DYNAMIC_DISPATCH(tilted_moments_gradient)(layer, begin, end, upstream, out);
}

HWY_EXPORT(tighten);
void tighten(const Activations& layer, int64_t begin, int64_t end, const float* bias) {
  HWY_DYNAMIC_DISPATCH(tighten)(layer, begin, end, bias);
}

HWY_EXPORT(mean_field_sweep);
void mean_field_sweep(const MeanFieldSweep& sweep, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(mean_field_sweep)(sweep, begin, end);
}

HWY_EXPORT(resample_topics);
double resample_topics(const Document& document, const TopicCounts& counts, const float* uniforms, int32_t* assignments,
                       float* own) {
  return HWY_DYNAMIC_DISPATCH(resample_topics)(document, counts, uniforms, assignments, own);
}

HWY_EXPORT(fit_proportions);
void fit_proportions(const Document& document, const float* table, float* posterior) {
  HWY_DYNAMIC_DISPATCH(fit_proportions)(document, table, posterior);
}

HWY_EXPORT(filter_topics);
double filter_topics(const Document& document, const float* table, int64_t particles, const float* uniforms,
                     float* mean, float* square) {
  return HWY_DYNAMIC_DISPATCH(filter_topics)(document, table, particles, uniforms, mean, square);
}

HWY_EXPORT(log_counts);
void log_counts(const float* counts, float pseudo_count, int64_t begin, int64_t end, float* logits) {
  HWY_DYNAMIC_DISPATCH(log_counts)(counts, pseudo_count, begin, end, logits);
}

HWY_EXPORT(finite_sum);
double finite_sum(const float* values, int64_t begin, int64_t end) {
  return HWY_DYNAMIC_DISPATCH(finite_sum)(values, begin, end);
}

}  // namespace lvzoo::kernels::simd
#endif
