#include <lvzoo/core/log_space.h>
#include <lvzoo/models/distributions/categorical.h>
#include <lvzoo/models/distributions/markov_chain.h>

#include <ranges>

namespace lvzoo {
namespace {

// The states [S, B, L, T] that win each step, from float32 scores [S, B, L, T, K] that already hold Gumbel noise.
Tensor follow_chains(const Tensor& scores, const Tensor& transition) {
  const int64_t chains = scores.size(2), steps = scores.size(3), states = scores.size(4);
  Tensor paths = torch::empty(scores.sizes().slice(0, 4), torch::kLong);
  const float *own = scores.data_ptr<float>(), *tables = transition.data_ptr<float>();
  int64_t* path = paths.data_ptr<int64_t>();
  for (int64_t place = 0, count = paths.numel(); place < count; ++place, own += states) {
    const float* row =
        place % steps == 0 ? nullptr : tables + (place / steps % chains * states + path[place - 1]) * states;
    const auto score = [&](int64_t state) { return row == nullptr ? own[state] : own[state] + row[state]; };
    path[place] = std::ranges::max(std::views::iota(int64_t{0}, states), {}, score);
  }
  return paths;
}

}  // namespace

MarkovChain::MarkovChain(Tensor unary, const Tensor& transition, const Tensor& mask)
    : unary_(std::move(unary)),
      transition_(transition.defined() ? selectable(transition) : transition),
      mask_(mask.unsqueeze(1).unsqueeze(3).to(unary_.dtype())) {}

Draw MarkovChain::draw(int64_t samples, Sampler& sampler) const {
  // A sampler may give a gradient to the logits that it sees, so in the padding it sees constants.
  Tensor z;
  Random* random = unary_.is_cpu() && unary_.scalar_type() == torch::kFloat ? sampler.plain_stream() : nullptr;
  if (transition_.defined() && random != nullptr) {
    const Tensor scores =
        gumbel_noise(random->uniform(sample_shape(samples, unary_), unary_.options())).add_(unary_.detach());
    const Tensor tables = transition_.expand({unary_.size(1), -1, -1}).contiguous();
    z = indicators(follow_chains(scores, tables), unary_.size(3), unary_.options()) * mask_;
  } else if (transition_.defined()) {
    std::vector<Tensor> path;
    for (const Tensor& unary : unary_.unbind(2)) {
      const Tensor logits = path.empty() ? unary : unary + torch::einsum("sblj,ljk->sblk", {path.back(), transition_});
      const Tensor present = mask_.select(2, std::ssize(path));
      path.push_back(sampler.category(logits * present, sample_shape(samples, unary)));
    }
    z = torch::stack(path, 3) * mask_;
  } else {
    z = sampler.category(unary_ * mask_, sample_shape(samples, unary_)) * mask_;
  }
  return {{z}, log_prob({z})};
}

Terms MarkovChain::log_prob(const Latents& z) const {
  Tensor logits = unary_;
  if (transition_.defined()) {
    const Tensor previous = torch::constant_pad_nd(z.front(), {0, 0, 1, -1});
    logits = logits + torch::einsum("sbltj,ljk->sbltk", {previous, transition_});
  }
  return {weighted_sum(z.front() * mask_, logits.log_softmax(-1)).sum({2, 3})};
}

std::shared_ptr<Distribution> MarkovChain::proposal(int64_t t, const Distribution& prior, const Tensor& previous,
                                                    bool /*pathwise*/) const {
  Tensor logits = unary_.select(2, t).expand_as(prior.parameter_tensors().at("logits"));
  if (transition_.defined() && t > 0) logits = logits + torch::einsum("sblj,ljk->sblk", {previous, transition_});
  return std::make_shared<IndependentCategories>(logits);
}

NamedTensors MarkovChain::parameter_tensors() const {
  NamedTensors tensors{{"unary", unary_}};
  if (transition_.defined()) tensors["transition"] = transition_;
  return tensors;
}

Moments MarkovChain::state_shares(const Tensor& marginals) {
  const Tensor visits = marginals.sum(2);
  return Moments::of_indicators((visits / visits.sum(2, /*keepdim=*/true)).flatten(1));
}

MarkovChain::Expectations MarkovChain::expectations(bool by_step) const {
  const int64_t states = unary_.size(3);
  const Tensor transition = transition_.defined() ? transition_ : torch::zeros({states, states}, unary_.options());
  const auto unaries = unary_.unbind(2);
  const Tensor log_first = unaries.front().log_softmax(-1);
  std::vector<Tensor> marginals{log_first.exp()};
  Tensor entropy = -weighted_sum(marginals.front(), log_first).sum(1);
  Tensor transitions = torch::zeros({unary_.size(0), unary_.size(1), states, states}, unary_.options());
  std::vector<Tensor> steps{transitions.narrow(1, 0, 0)};
  for (int64_t t = 1; t < unary_.size(2); ++t) {
    const Tensor log_step = (unaries[t].unsqueeze(2) + transition).log_softmax(-1);
    const Tensor pair = marginals.back().unsqueeze(3) * log_step.exp() * mask_.narrow(2, t, 1);
    entropy = entropy - weighted_sum(pair, log_step).sum({1, 2});
    transitions = transitions + pair;
    if (by_step) steps.push_back(pair);
    marginals.push_back(pair.sum(2));
  }
  return {torch::stack(marginals, 2), by_step ? torch::cat(steps, 1) : transitions, entropy};
}

}  // namespace lvzoo
