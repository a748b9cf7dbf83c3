// The layers that consist of matrix products: linear and LSTM.
#include <lvzoo/core/kernels/adapter.h>
#include <lvzoo/core/kernels/kernels.h>

namespace lvzoo::kernels {
namespace {

// The functions below take contiguous tensors, and treat all axes but the last as rows.
Tensor affine(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  const int64_t outputs = weight.size(0), inputs = weight.size(1);
  at::DimVector shape(input.sizes());
  shape.back() = outputs;
  Tensor result = empty_floats(shape);
  const simd::Product product{.rows = input.numel() / inputs,
                              .columns = outputs,
                              .depth = inputs,
                              .left = {floats(input), inputs},
                              .right = {floats(weight), 1, inputs},
                              .out = floats(result),
                              .out_stride = outputs,
                              .addend = floats(bias)};
  if (!multiply_if_binary(product)) multiply_in_parallel(product);
  return result;
}

Tensor input_gradient(const Tensor& upstream, const Tensor& input, const Tensor& weight) {
  const int64_t outputs = weight.size(0), inputs = weight.size(1);
  Tensor gradient = empty_floats(input.sizes());
  multiply_in_parallel({.rows = input.numel() / inputs,
                        .columns = inputs,
                        .depth = outputs,
                        .left = {floats(upstream), outputs},
                        .right = {floats(weight), inputs},
                        .out = floats(gradient),
                        .out_stride = inputs});
  return gradient;
}

Tensor weight_gradient(const Tensor& upstream, const Tensor& input) {
  const int64_t outputs = upstream.size(-1), inputs = input.size(-1);
  if (input.numel() == 0) return zero_floats({outputs, inputs});
  Tensor gradient = empty_floats({outputs, inputs});
  multiply_in_parallel({.rows = outputs,
                        .columns = inputs,
                        .depth = input.numel() / inputs,
                        .left = {floats(upstream), 1, outputs},
                        .right = {floats(input), inputs},
                        .out = floats(gradient),
                        .out_stride = inputs});
  return gradient;
}

Tensor bias_gradient(const Tensor& upstream) {
  const int64_t outputs = upstream.size(-1);
  Tensor gradient = zero_floats({outputs});
  add_rows(floats(upstream), upstream.numel() / outputs, outputs, nullptr, floats(gradient));
  return gradient;
}

variable_list linear_gradients(const Backward& pass) {
  const Tensor &input = pass.saved[0], &weight = pass.saved[1];
  return {pass.needed[0] ? input_gradient(pass.upstream, input, weight) : Tensor(),
          pass.needed[1] ? weight_gradient(pass.upstream, input) : Tensor(),
          pass.needed[2] ? bias_gradient(pass.upstream) : Tensor()};
}

bool is_layer(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  return fusable(input, weight) && weight.dim() == 2 && input.dim() > 0 && input.size(-1) == weight.size(1) &&
         (!bias.defined() || (fusable(bias) && bias.dim() == 1 && bias.size(0) == weight.size(0)));
}

simd::Lstm recurrence_of(const Tensor& recurrent, const Tensor& gates, const Tensor& cells, const Tensor& hidden) {
  return {hidden.size(0), hidden.size(1), hidden.size(2), floats(recurrent),
          floats(gates),  floats(cells),  floats(hidden)};
}

void run_sentences(const simd::Lstm& lstm, c10::function_ref<void(int64_t, int64_t)> task) {
  run_ranges(lstm.batch, parts_for(lstm.steps * lstm.batch * 4 * lstm.width * lstm.width, product_grain), 1, task);
}

variable_list lstm_gradients(const Backward& pass) {
  const Tensor &input = pass.saved[0], &weight_ih = pass.saved[1], &weight_hh = pass.saved[2];
  const Tensor &gates = pass.saved[4], &cells = pass.saved[5], &hidden = pass.saved[6];
  const int64_t width = hidden.size(2);
  const Tensor recurrent = packed({floats(weight_hh), width}, 4 * width, width);
  const simd::Lstm lstm = recurrence_of(recurrent, gates, cells, hidden);
  const Tensor to_gates = empty_floats(gates.sizes());
  const float* upstream = floats(pass.upstream);
  float* out = floats(to_gates);
  run_sentences(lstm, [&](int64_t begin, int64_t end) { simd::lstm_backward(lstm, begin, end, upstream, out); });
  return {pass.needed[0] ? input_gradient(to_gates, input, weight_ih) : Tensor(),
          pass.needed[1] ? weight_gradient(to_gates, input) : Tensor(),
          pass.needed[2] ? weight_gradient(to_gates.slice(0, 1), hidden.slice(0, 0, -1)) : Tensor(),
          pass.needed[3] ? bias_gradient(to_gates) : Tensor()};
}

}  // namespace

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  if (!is_layer(input, weight, bias)) return torch::linear(input, weight, bias);
  variable_list inputs{input.contiguous(), weight.contiguous(), bias.defined() ? bias.contiguous() : bias};
  Tensor result = affine(inputs[0], inputs[1], inputs[2]);
  if (!needs_gradient(input, weight, bias)) return result;
  return with_derivative(
      result, {.inputs = std::move(inputs), .backward = linear_gradients, .twin = [](const variable_list& saved) {
                 return torch::linear(saved[0], saved[1], saved[2]);
               }});
}

Tensor lstm(const Tensor& input, const Tensor& weight_ih, const Tensor& weight_hh, const Tensor& bias) {
  TORCH_CHECK(input.dim() == 3 && weight_hh.dim() == 2 && weight_hh.size(0) == 4 * weight_hh.size(1) &&
                  weight_ih.sizes() == torch::IntArrayRef({weight_hh.size(0), input.size(2)}) &&
                  bias.sizes() == weight_hh.size(0),
              "an LSTM takes input [T, B, I], weights [4H, I] and [4H, H] and bias [4H], not ", input.sizes(), ", ",
              weight_ih.sizes(), ", ", weight_hh.sizes(), " and ", bias.sizes());
  if (!fusable(input, weight_ih, weight_hh, bias)) return plain::lstm(input, weight_ih, weight_hh, bias);
  variable_list inputs{input.contiguous(), weight_ih.contiguous(), weight_hh.contiguous(), bias.contiguous()};
  const int64_t width = weight_hh.size(1);
  const Tensor gates = affine(inputs[0], inputs[1], inputs[3]);
  const Tensor cells = empty_floats({input.size(0), input.size(1), width});
  Tensor hidden = empty_floats(cells.sizes());
  const Tensor recurrent = packed({floats(inputs[2]), 1, width}, width, 4 * width);
  const simd::Lstm recurrence = recurrence_of(recurrent, gates, cells, hidden);
  run_sentences(recurrence, [&](int64_t begin, int64_t end) { simd::lstm_forward(recurrence, begin, end); });
  if (!needs_gradient(input, weight_ih, weight_hh, bias)) return hidden;
  return with_derivative(
      hidden, {.inputs = std::move(inputs),
               .kept = {gates, cells, hidden},
               .backward = lstm_gradients,
               .twin = [](const variable_list& saved) { return plain::lstm(saved[0], saved[1], saved[2], saved[3]); }});
}

}  // namespace lvzoo::kernels
