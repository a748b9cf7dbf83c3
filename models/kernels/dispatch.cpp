// The kernels that run as their plain twins.
#include <lvzoo/models/kernels/kernels.h>

namespace lvzoo::kernels {
namespace {
thread_local bool bfloat16 = false;
}  // namespace

void use_bfloat16(bool on) { bfloat16 = on; }
bool bfloat16_in_use() { return bfloat16; }
bool cpu_has_bfloat16() { return false; }
Tensor bernoulli_log_prob(const Tensor& logits, const Tensor& value) {
  return plain::bernoulli_log_prob(logits, value);
}
Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  return torch::linear(input, weight, bias);
}
Tensor word_log_prob(const Tensor& hidden, const Tensor& weight, const Tensor& bias, const Tensor& target) {
  return plain::word_log_prob(hidden, weight, bias, target);
}
Tensor lstm(const Tensor& input, const Tensor& weight_ih, const Tensor& weight_hh, const Tensor& bias) {
  return plain::lstm(input, weight_ih, weight_hh, bias);
}
Tensor bag_sum(const Tensor& table, const Tensor& tokens, const Tensor& lengths) {
  return plain::bag_sum(table, tokens, lengths);
}
Tensor chain_log_partition(const Tensor& start, const Tensor& transition, const Tensor& emission, const Tensor& rows,
                           const Tensor& lengths) {
  return plain::chain_log_partition(start, transition, emission, rows, lengths);
}
void adam_update(const AdamState& state, const Tensor& gradient, const AdamStep& step) {
  plain::adam_update(state, gradient, step);
}

}  // namespace lvzoo::kernels
