// Fused loops for float32 on the CPU. Each falls back to its twin in `plain`, which is written in ATen and serves
// every other type and device. All give the same bits for the same number of threads. A gradient that is asked to be
// differentiable itself (create_graph) is taken through the twin, at the twin's speed.
#pragma once

#include <torch/torch.h>

#include <cstdint>
#include <span>

namespace lvzoo::kernels {

using torch::Tensor;

// sum over the last axis of value * logits - softplus(logits). The other axes broadcast. `value` may be fractional
// and may need a gradient. Logits [C, 1, D] against values [B, D] cost a matrix product, never C * B * D memory.
// Logits must be finite.
Tensor bernoulli_log_prob(const Tensor& logits, const Tensor& value);

// The log-density of `value` under independent Gaussians, summed over the last axis. All three broadcast.
Tensor gaussian_log_prob(const Tensor& mean, const Tensor& log_scale, const Tensor& value);

// x + offset.
Tensor shifted(const Tensor& x, double offset);

// To within 2e-7, which near 0 is a larger share of the result than in LibTorch's.
Tensor tanh(const Tensor& x);

// Uniform noise in the open interval (0, 1), a pure function of `key`.
Tensor uniform(uint64_t key, torch::IntArrayRef shape, const torch::TensorOptions& options);

// 0s and 1s of the given shape, to which `logits` broadcasts; a pure function of `key`. No gradient.
Tensor bernoulli_sample(uint64_t key, const Tensor& logits, torch::IntArrayRef shape);

// matrix.t().contiguous(), whose gradient is contiguous too.
Tensor transposed(const Tensor& matrix);

// input [..., I] times weight [O, I] transposed, plus bias [O] if it is defined. An input whose columns each hold only
// two values, as bits do even when centred, is multiplied faster.
Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias);

// addend + log sum exp(x) along an axis. Where all are -inf it is -inf, with a zero gradient.
Tensor log_sum_exp(const Tensor& x, int64_t axis, double addend = 0);

// x.softmax(0). No gradient.
Tensor softmax_of_columns(const Tensor& x);

// The log-softmax down each column of matrix [R, C] + row_bias [R].
Tensor log_softmax_of_columns(const Tensor& matrix, const Tensor& row_bias);

// log softmax(hidden [N, H] * weight [V, H]^T + bias [V]) at target [N], as [N], in memory that does not grow with
// N * V.
Tensor word_log_prob(const Tensor& hidden, const Tensor& weight, const Tensor& bias, const Tensor& target);

// The hidden states [T, B, H] of one LSTM layer that reads input [T, B, I] from a zero state. weight_ih is [4H, I],
// weight_hh [4H, H] and bias [4H], with the gates in PyTorch's order: input, forget, cell, output.
Tensor lstm(const Tensor& input, const Tensor& weight_ih, const Tensor& weight_hh, const Tensor& bias);

// While on, word_log_prob multiplies float32 tensors in bfloat16; its softmax and results stay float32. The setting
// belongs to the calling thread, and a backward pass follows its forward pass.
void use_bfloat16(bool on);
bool bfloat16_in_use();

// Whether this CPU multiplies bfloat16 itself. If not, use_bfloat16 rounds the operands but gains no speed.
bool cpu_has_bfloat16();

// For each of B sentences, the sum of table[tokens[b, t]] over t < lengths[b]: table [V, K] gives [B, K].
// The table may hold -inf.
Tensor bag_sum(const Tensor& table, const Tensor& tokens, const Tensor& lengths);

// Vectors x [..., D] in float64, which stand for u = (x - centre) / scale. `present` [...] and `observed` [..., D] are
// false for padding and for missing values, and may be undefined.
struct RealVectors {
  Tensor x, present, observed, centre, scale;
};
enum class Monomials {
  Diagonal,  // D each of 1, u and u^2, all 0 where u is missing
  Crossed,   // the upper triangle of y y' by rows, where y = (1, u) and a missing u is 0
};
// Each vector's monomials times float64 coefficients [K, monomials], as [..., K] of the given type, and 0 for padding.
// Only the coefficients get a gradient. Both passes sum in float64.
Tensor quadratic(const RealVectors& values, Monomials monomials, const Tensor& coefficients, torch::Dtype type);

// The log-partition [B] of L chains of K states that emit together, by the forward algorithm. Log-potentials:
// start [L, K], transition [L, K, K] (from, to), and emission [R, K^L] (chain 0 is the slowest digit), of which
// position t of sentence b uses row rows[b, t] while t < lengths[b]. Any potential may be -inf. An impossible
// sentence gives -inf and a zero gradient. No state is lost to underflow (structures/scaling.h), and one chain is fused
// in float64 too. Memory is O(B T K^L + L K^2).
Tensor chain_log_partition(const Tensor& start, const Tensor& transition, const Tensor& emission, const Tensor& rows,
                           const Tensor& lengths);

// The gradient of the mean of `values` in each of `leaves`, or undefined for one that they do not involve. It frees the
// graph.
std::vector<Tensor> gradients_of_mean(const Tensor& values, const std::vector<Tensor>& leaves);

// One AdamW step in place, with the gradient multiplied by `gradient_scale`. If `average` is defined it then moves
// towards the new parameter by the share `average_weight`. An entry that is -inf stays so in both.
struct AdamStep {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
  double gradient_scale = 1;
  double average_weight = 0;
  int64_t step = 1;  // counts from 1
};
struct AdamState {
  Tensor parameter, first_moment, second_moment, average;
};
void adam_update(const AdamState& state, const Tensor& gradient, const AdamStep& step);
void adam_update_all(std::span<const AdamState> states, std::span<const Tensor> gradients, const AdamStep& step);

// For tensors of one element: weight = decay * weight + 1, and then average += (mean(values) - average) / weight.
void update_moving_average(const Tensor& average, const Tensor& weight, const Tensor& values, double decay);

// logits = log(counts + pseudo_count) in place, except that an entry that is -inf stays so.
void set_to_log_counts(const Tensor& logits, const Tensor& counts, double pseudo_count);

// The sum in float64, without gradient; finite_sum leaves out the entries that are -inf.
Tensor sum_in_float64(const Tensor& values);
Tensor finite_sum(const Tensor& values);

namespace plain {
Tensor bernoulli_log_prob(const Tensor& logits, const Tensor& value);
Tensor gaussian_log_prob(const Tensor& mean, const Tensor& log_scale, const Tensor& value);
Tensor log_sum_exp(const Tensor& x, int64_t axis, double addend);
Tensor word_log_prob(const Tensor& hidden, const Tensor& weight, const Tensor& bias, const Tensor& target);
Tensor lstm(const Tensor& input, const Tensor& weight_ih, const Tensor& weight_hh, const Tensor& bias);
Tensor bag_sum(const Tensor& table, const Tensor& tokens, const Tensor& lengths);
Tensor chain_log_partition(const Tensor& start, const Tensor& transition, const Tensor& emission, const Tensor& rows,
                           const Tensor& lengths);
Tensor quadratic(const RealVectors& values, Monomials monomials, const Tensor& coefficients, torch::Dtype type);
void adam_update(const AdamState& state, const Tensor& gradient, const AdamStep& step);
void update_average(const AdamState& state, double weight);
}  // namespace plain

}  // namespace lvzoo::kernels
