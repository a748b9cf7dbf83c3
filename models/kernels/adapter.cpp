#include <lvzoo/models/kernels/adapter.h>

#include <ATen/EmptyTensor.h>
#include <ATen/TensorIterator.h>

#include <algorithm>
#include <utility>

namespace lvzoo::kernels {
namespace {

using torch::autograd::AutogradContext;

struct Record : torch::CustomClassHolder {
  Tensor result;
  Derivative derivative;
  std::vector<size_t> places;  // of the defined inputs, which alone autograd knows
};

variable_list twin_gradients(const Record& record, const Backward& pass) {
  // Aliases make these partial derivatives even where one input was computed from another.
  variable_list arguments = pass.saved;
  variable_list wanted;
  for (const size_t place : record.places) {
    if (pass.needed[place]) wanted.push_back(arguments[place] = arguments[place].alias());
  }
  const variable_list found =
      torch::autograd::grad({record.derivative.twin(arguments)}, wanted, {pass.upstream},
                            /*retain_graph=*/true, /*create_graph=*/true, /*allow_unused=*/true);
  variable_list gradients(pass.needed.size());
  auto next = found.begin();
  for (const size_t place : record.places) {
    if (pass.needed[place]) gradients[place] = *next++;
  }
  return gradients;
}

// One node type serves every kernel, since each instance of Function is slow to compile.
struct FusedKernel : torch::autograd::Function<FusedKernel> {
  static Tensor forward(AutogradContext* context, at::TensorList /*inputs*/, const c10::intrusive_ptr<Record>& record) {
    variable_list saved = std::exchange(record->derivative.inputs, {});
    for (Tensor& tensor : std::exchange(record->derivative.kept, {})) saved.push_back(std::move(tensor));
    context->save_for_backward(std::move(saved));
    context->saved_data["record"] = c10::IValue::make_capsule(record);
    return std::exchange(record->result, {});
  }

  static variable_list backward(AutogradContext* context, variable_list upstream) {
    const auto capsule = context->saved_data["record"].toCapsule();
    const auto& record = static_cast<const Record&>(*capsule);
    Backward pass{upstream[0].contiguous(), context->get_saved_variables()};
    for (size_t i = 0; i < record.places.size(); ++i) pass.needed.at(record.places[i]) = context->needs_input_grad(i);
    const variable_list all =
        torch::GradMode::is_enabled() ? twin_gradients(record, pass) : record.derivative.backward(pass);
    variable_list gradients(record.places.size() + 1);
    for (size_t i = 0; i < record.places.size(); ++i) gradients[i] = all[record.places[i]];
    return gradients;
  }
};

}  // namespace

Tensor with_derivative(const Tensor& result, Derivative derivative) {
  const auto record = c10::make_intrusive<Record>();
  variable_list defined;
  for (size_t place = 0; place < derivative.inputs.size(); ++place) {
    if (!derivative.inputs[place].defined()) continue;
    defined.push_back(derivative.inputs[place]);
    record->places.push_back(place);
  }
  record->result = result;
  record->derivative = std::move(derivative);
  return FusedKernel::apply(at::TensorList(defined), record);
}

Tensor empty_floats(torch::IntArrayRef shape) { return at::detail::empty_cpu(shape, torch::kFloat); }

Tensor zero_floats(torch::IntArrayRef shape) {
  Tensor zeros = empty_floats(shape);
  float* data = floats(zeros);
  run_ranges(zeros.numel(), parts_for(zeros.numel(), 1 << 16), 16,
             [&](int64_t begin, int64_t end) { std::fill(data + begin, data + end, 0.0F); });
  return zeros;
}

bool broadcast_each_other(const Tensor& first, const Tensor& second) {
  const int64_t joint = c10::multiply_integers(at::infer_size_dimvector(first.sizes(), second.sizes()));
  return joint > first.numel() && joint > second.numel();
}

simd::Sentences sentences_of(const Tensor& indices, const Tensor& lengths, int64_t table_rows) {
  TORCH_CHECK(indices.dim() == 2 && indices.is_cpu() && lengths.is_cpu() && lengths.dim() == 1 &&
                  lengths.size(0) == indices.size(0),
              "expected indices [B, T] and lengths [B] on the CPU, not ", indices.sizes(), " and ", lengths.sizes());
  const simd::Sentences sentences{indices.const_data_ptr<int64_t>(), lengths.const_data_ptr<int64_t>(), indices.size(1),
                                  table_rows};
  for (const int64_t length : std::span(sentences.lengths, lengths.numel())) {
    TORCH_CHECK(length >= 0 && length <= sentences.stride, "a length of ", length, " does not fit a batch of ",
                sentences.stride, " positions");
  }
  return sentences;
}

int64_t parts_for(int64_t work, int64_t grain) {
  return work < 2 * grain ? 1 : std::min<int64_t>(work / grain, at::get_num_threads());
}

// at::parallel_for is a header template, serial unless its caller is built with the very OpenMP runtime that LibTorch
// uses. TensorIterator runs the copy inside the library, whatever the compiler and flags.
void run_parts(int64_t parts, c10::function_ref<void(int64_t)> task) {
  if (parts == 1) return task(0);
  const Tensor slots = at::detail::empty_cpu({parts}, torch::kByte);
  const char* first = static_cast<const char*>(slots.const_data_ptr());
  at::TensorIteratorConfig().add_const_input(slots).build().for_each(
      [&](char** data, const int64_t* /*strides*/, int64_t count) {
        for (int64_t i = 0; i < count; ++i) task(data[0] - first + i);
      },
      /*grain_size=*/1);
}

void run_ranges(int64_t size, int64_t parts, int64_t alignment, c10::function_ref<void(int64_t, int64_t)> task) {
  const int64_t blocks = (size + alignment - 1) / alignment;
  parts = std::min(parts, blocks);
  if (parts == 0) return;
  run_parts(parts, [&](int64_t part) {
    task(blocks * part / parts * alignment, std::min(size, blocks * (part + 1) / parts * alignment));
  });
}

}  // namespace lvzoo::kernels
