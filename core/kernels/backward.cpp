// A backward pass without LibTorch's engine, whose queues, futures and tables cost more than the arithmetic of a small
// graph. It serves graphs that need nothing more than each node applied in turn, and leaves all others to the engine.
#include <lvzoo/core/kernels/adapter.h>
#include <lvzoo/core/kernels/kernels.h>

#include <torch/csrc/autograd/engine.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>
#include <torch/version.h>

#include <algorithm>

// The pass leans on private parts of autograd, so it serves only the versions that the tests run on.
#define LVZOO_OWN_BACKWARD_PASS (TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR == 14)

namespace lvzoo::kernels {
namespace {

#if LVZOO_OWN_BACKWARD_PASS

using torch::autograd::Node;

// Undefined unless the node is where a leaf's gradient ends.
Tensor leaf_of(Node& node) {
  using torch::autograd::AccumulateGrad;
  return typeid(node) == typeid(AccumulateGrad) ? static_cast<AccumulateGrad&>(node).variable : Tensor();
}

bool has_hooks(Node& node) {
  return !node.pre_hooks().empty() || !node.post_hooks().empty() || !node.tensor_pre_hooks().empty() ||
         !node.retains_grad_hooks().empty();
}

// The derivatives of LibTorch's own operators are the traceable ones. A user's may call on the engine.
bool is_built_in(Node& node) { return node.is_traceable() || is_fused(node); }

void accumulate(Tensor& sum, Tensor term) {
  if (!sum.defined()) {
    sum = std::move(term);
  } else if (sum.use_count() == 1 && sum.layout() == torch::kStrided && !sum._is_zerotensor() && sum.is_contiguous() &&
             sum.storage().use_count() == 1) {
    sum.add_(term);
  } else {
    sum = sum + term;
  }
}

class SmallGraph {
 public:
  // Says whether the graph can do without the engine, and leads to no other leaves than these.
  bool gather(Node* root, const variable_list& leaves) {
    constexpr size_t most_nodes = 256;
    visits_.reserve(32);
    visits_.push_back({root});
    for (size_t i = 0; i < visits_.size(); ++i) {
      Node& node = *visits_[i].node;
      const Tensor leaf = leaf_of(node);
      const auto is_leaf = [&](const Tensor& wanted) { return wanted.is_same(leaf); };
      if (i == most_nodes || has_hooks(node)) return false;
      if (leaf.defined() ? std::ranges::none_of(leaves, is_leaf) : !is_built_in(node)) return false;
      for (const torch::autograd::Edge& edge : node.next_edges()) {
        if (!edge.is_valid()) continue;
        // Each thread numbers its own nodes, so those from two may be out of order.
        if (edge.function->num_outputs() > 0 && edge.function->sequence_nr() >= node.sequence_nr()) return false;
        if (find(edge.function.get()) == visits_.end()) visits_.push_back({edge.function.get()});
      }
    }
    std::ranges::sort(visits_, std::greater(), [](const Visit& visit) { return visit.node->sequence_nr(); });
    for (Visit& visit : visits_) visit.upstream.resize(visit.node->num_inputs());
    return true;
  }

  void send(const torch::autograd::Edge& edge, Tensor gradient) {
    if (edge.is_valid() && gradient.defined())
      accumulate(find(edge.function.get())->upstream[edge.input_nr], std::move(gradient));
  }

  void apply_nodes() {
    const torch::NoGradGuard no_gradient;
    const at::AutoDispatchBelowADInplaceOrView no_bookkeeping;
    for (auto& [node, upstream] : visits_) {
      if (node->num_outputs() == 0) continue;
      node->will_release_variables();
      variable_list gradients = (*node)(std::exchange(upstream, {}));
      // This also sums a gradient over the axes along which its input was broadcast.
      torch::autograd::validate_outputs(node->next_edges(), gradients, std::identity());
      node->release_variables();
      for (size_t i = 0; i < gradients.size(); ++i) send(node->next_edge(i), std::move(gradients[i]));
    }
  }

  Tensor gradient_to(const Tensor& leaf) {
    const auto visit = find(torch::autograd::impl::try_get_grad_accumulator(leaf).get());
    return visit == visits_.end() ? Tensor() : visit->upstream.front();
  }

 private:
  struct Visit {
    Node* node;
    variable_list upstream;
  };
  std::vector<Visit>::iterator find(const Node* node) { return std::ranges::find(visits_, node, &Visit::node); }

  std::vector<Visit> visits_;
};

#endif

Tensor equal_shares(const Tensor& values) {
  const double share = 1 / static_cast<double>(values.numel());
  if (!fusable(values)) return torch::full_like(values, share);
  Tensor shares = empty_floats(values.sizes());
  std::fill_n(floats(shares), shares.numel(), static_cast<float>(share));
  return shares;
}

}  // namespace

std::vector<Tensor> gradients_of_mean(const Tensor& values, const std::vector<Tensor>& leaves) {
#if LVZOO_OWN_BACKWARD_PASS
  const auto is_plain = [](const Tensor& leaf) { return leaf.is_cpu() && leaf.is_leaf() && leaf.requires_grad(); };
  if (SmallGraph graph; values.is_cpu() && values.grad_fn() && std::ranges::all_of(leaves, is_plain) &&
                        !torch::autograd::AnomalyMode::is_enabled() && graph.gather(values.grad_fn().get(), leaves)) {
    graph.send(torch::autograd::impl::gradient_edge(values), equal_shares(values));
    graph.apply_nodes();
    variable_list gradients(leaves.size());
    std::ranges::transform(leaves, gradients.begin(), [&](const Tensor& leaf) { return graph.gradient_to(leaf); });
    return gradients;
  }
#endif
  return torch::autograd::grad({values}, leaves, {equal_shares(values)}, false, false, /*allow_unused=*/true);
}

}  // namespace lvzoo::kernels
