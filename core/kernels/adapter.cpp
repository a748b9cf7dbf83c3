#include <lvzoo/core/kernels/adapter.h>

#include <ATen/EmptyTensor.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>
#include <torch/csrc/autograd/functions/utils.h>

#include <algorithm>
#include <utility>

namespace lvzoo::kernels {
namespace {

// glibc keeps no cache for aligned blocks, so a small one is cut from a plain block.
class SmallBlocks : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    constexpr size_t most_bytes = 1 << 16;
    size_t room = bytes + c10::gAlignment;
    void *block = bytes <= most_bytes ? std::malloc(room) : nullptr, *data = block;
    if (block == nullptr) return c10::GetCPUAllocator()->allocate(bytes);
    return {std::align(c10::gAlignment, bytes, data, room), block, &std::free, torch::kCPU};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
};

// One node type serves every kernel. torch::autograd::Function would cost more than a small kernel does.
class FusedKernel : public torch::autograd::Node {
 public:
  FusedKernel(const Tensor& result, Derivative derivative)
      : Node(torch::autograd::collect_next_edges(derivative.inputs)), derivative_(std::move(derivative)) {
    saved_.reserve(derivative_.inputs.size() + derivative_.kept.size());
    for (const Tensor& input : std::exchange(derivative_.inputs, {})) saved_.emplace_back(input, false);
    // The result owns this node, so the node must not own the result.
    for (const Tensor& kept : std::exchange(derivative_.kept, {}))
      saved_.emplace_back(kept.is_same(result) ? kept.detach() : kept, false);
  }

  void release_variables() override {
    for (torch::autograd::SavedVariable& saved : saved_) saved.reset_data();
  }

 private:
  variable_list apply(variable_list&& upstream) override {
    if (!upstream[0].defined()) return variable_list(num_outputs());
    Backward pass{upstream[0].contiguous()};
    pass.saved.reserve(saved_.size());
    for (const torch::autograd::SavedVariable& saved : saved_) pass.saved.push_back(saved.unpack());
    for (size_t i = 0; i < num_outputs(); ++i) pass.needed.at(i) = task_should_compute_output(i);
    variable_list gradients = torch::GradMode::is_enabled() ? twin_gradients(pass) : derivative_.backward(pass);
    gradients.resize(num_outputs());
    return gradients;
  }

  variable_list twin_gradients(const Backward& pass) const {
    // Aliases make these partial derivatives even where one input was computed from another.
    variable_list arguments = pass.saved;
    variable_list wanted;
    for (size_t i = 0; i < num_outputs(); ++i) {
      if (pass.needed[i]) wanted.push_back(arguments[i] = arguments[i].alias());
    }
    const variable_list found =
        torch::autograd::grad({derivative_.twin(arguments)}, wanted, {pass.upstream},
                              /*retain_graph=*/true, /*create_graph=*/true, /*allow_unused=*/true);
    variable_list gradients(num_outputs());
    auto next = found.begin();
    for (size_t i = 0; i < num_outputs(); ++i) {
      if (pass.needed[i]) gradients[i] = *next++;
    }
    return gradients;
  }

  Derivative derivative_;
  std::vector<torch::autograd::SavedVariable> saved_;
};

// LibTorch's releases differ in the kind of pointer that holds a node.
using NodePointer = decltype(torch::autograd::Edge::function);

}  // namespace

Tensor with_derivative(const Tensor& result, Derivative derivative) {
  std::unique_ptr<torch::autograd::Node> node = std::make_unique<FusedKernel>(result, std::move(derivative));
  torch::autograd::set_history(result, NodePointer(std::move(node)));
  return result;
}

bool is_fused(const torch::autograd::Node& node) { return typeid(node) == typeid(FusedKernel); }

Tensor empty_floats(torch::IntArrayRef shape) {
  static SmallBlocks allocator;
  return at::detail::empty_generic(shape, &allocator, c10::DispatchKeySet(c10::DispatchKey::CPU), torch::kFloat,
                                   std::nullopt);
}

Tensor zero_floats(torch::IntArrayRef shape) {
  Tensor zeros = empty_floats(shape);
  float* data = floats(zeros);
  run_ranges(zeros.numel(), parts_for(zeros.numel(), 1 << 16), 16,
             [&](int64_t begin, int64_t end) { std::fill(data + begin, data + end, 0.0F); });
  return zeros;
}

bool repeats_through(const Tensor& operand, torch::IntArrayRef shape) {
  torch::IntArrayRef own = operand.sizes();
  if (own.empty() || own.size() > shape.size()) return false;
  while (own.size() > 1 && own.front() == 1) own = own.slice(1);
  return own == shape.slice(shape.size() - own.size());
}

bool broadcast_each_other(const Tensor& first, const Tensor& second) {
  const int64_t joint = c10::multiply_integers(at::infer_size_dimvector(first.sizes(), second.sizes()));
  return joint > first.numel() && joint > second.numel();
}

simd::Sentences sentences_of(const Tensor& indices, const Tensor& lengths, int64_t table_rows) {
  TORCH_CHECK(indices.dim() == 2 && indices.is_cpu() && lengths.is_cpu() && lengths.dim() == 1 &&
                  lengths.size(0) == indices.size(0),
              "expected indices [B, T] and lengths [B] on the CPU, not ", indices.sizes(), " and ", lengths.sizes());
  const simd::Sentences sentences{indices.data_ptr<int64_t>(), lengths.data_ptr<int64_t>(), indices.size(1),
                                  table_rows};
  for (const int64_t length : std::span(sentences.lengths, lengths.numel())) {
    TORCH_CHECK(length >= 0 && length <= sentences.stride, "a length of ", length, " does not fit a batch of ",
                sentences.stride, " positions");
  }
  return sentences;
}

}  // namespace lvzoo::kernels
