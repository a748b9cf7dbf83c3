#include <lvzoo/models/distributions/log_space.h>
#include <lvzoo/models/distributions/markov_chain.h>

namespace lvzoo {

MarkovChain::MarkovChain(Tensor unary, const Tensor& transition, const Tensor& mask)
    : unary_(std::move(unary)),
      transition_(transition.defined() ? selectable(transition) : transition),
      mask_(mask.unsqueeze(1).unsqueeze(3).to(unary_.dtype())) {}

Draw MarkovChain::draw(int64_t samples, Sampler& sampler) const {
  // A sampler may give a gradient to the logits that it sees, so in the padding it sees constants.
  Tensor z;
  if (transition_.defined()) {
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

NamedTensors MarkovChain::parameter_tensors() const {
  NamedTensors tensors{{"unary", unary_}};
  if (transition_.defined()) tensors["transition"] = transition_;
  return tensors;
}

Moments MarkovChain::state_shares(const Tensor& marginals) {
  const Tensor visits = marginals.sum(2);
  return Moments::of_indicators((visits / visits.sum(2, /*keepdim=*/true)).flatten(1));
}

MarkovChain::Expectations MarkovChain::expectations() const {
  const int64_t states = unary_.size(3);
  const Tensor transition = transition_.defined() ? transition_ : torch::zeros({states, states}, unary_.options());
  const auto unaries = unary_.unbind(2);
  const Tensor log_first = unaries.front().log_softmax(-1);
  std::vector<Tensor> marginals{log_first.exp()};
  Tensor entropy = -weighted_sum(marginals.front(), log_first).sum(1);
  Tensor transitions = torch::zeros({unary_.size(0), unary_.size(1), states, states}, unary_.options());
  for (int64_t t = 1; t < unary_.size(2); ++t) {
    const Tensor log_step = (unaries[t].unsqueeze(2) + transition).log_softmax(-1);
    const Tensor pair = marginals.back().unsqueeze(3) * log_step.exp() * mask_.narrow(2, t, 1);
    entropy = entropy - weighted_sum(pair, log_step).sum({1, 2});
    transitions = transitions + pair;
    marginals.push_back(pair.sum(2));
  }
  return {torch::stack(marginals, 2), transitions, entropy};
}

}  // namespace lvzoo
