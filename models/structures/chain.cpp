#include <lvzoo/core/device.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/kernels/structures/log_matrix.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/models/structures/chain.h>

namespace lvzoo {
namespace {

// Viterbi decoding of one sentence. Each step moves one chain at a time, so no joint transition matrix is formed.
class Viterbi {
 public:
  Viterbi(const Tensor& start, const Tensor& transition)
      : chains_(start.size(0)),
        states_(start.size(1)),
        start_(start.to(torch::kCPU, torch::kDouble).contiguous()),
        incoming_(transition.transpose(-2, -1).to(torch::kCPU, torch::kDouble).contiguous()),
        strides_(chains_, 1) {
    for (int64_t chain = chains_ - 2; chain >= 0; --chain) strides_[chain] = strides_[chain + 1] * states_;
  }

  // Fills path [L, T] from emission [T, K^L].
  void decode(int64_t sentence, const double* emission, int64_t length, torch::TensorAccessor<int64_t, 2> path) const {
    const int64_t joint = strides_[0] * states_;
    const double* start = start_.data_ptr<double>();
    std::vector<double> score(emission, emission + joint);
    for (int64_t state = 0; state < joint; ++state) {
      for (int64_t chain = 0; chain < chains_; ++chain) score[state] += start[chain * states_ + digit(state, chain)];
    }
    std::vector<int32_t> origins(length * chains_ * joint);
    for (int64_t t = 1; t < length; ++t) {
      for (int64_t chain = 0; chain < chains_; ++chain) {
        score = advance(score, chain, incoming_.dim() == 4 ? sentence * incoming_.size(1) + t - 1 : chain,
                        &origins[(t * chains_ + chain) * joint]);
      }
      for (int64_t state = 0; state < joint; ++state) score[state] += emission[t * joint + state];
    }
    int64_t state = std::ranges::max_element(score) - score.begin();
    for (int64_t t = length - 1; t >= 0; --t) {
      for (int64_t chain = 0; chain < chains_; ++chain) path[chain][t] = digit(state, chain);
      for (int64_t chain = chains_ - 1; chain >= 0; --chain) state = origins[(t * chains_ + chain) * joint + state];
    }
  }

 private:
  int64_t digit(int64_t state, int64_t chain) const { return state / strides_[chain] % states_; }

  std::vector<double> advance(const std::vector<double>& score, int64_t chain, int64_t matrix, int32_t* origins) const {
    const double* incoming = incoming_.data_ptr<double>() + matrix * states_ * states_;
    const int64_t stride = strides_[chain];
    std::vector<double> next(score.size());
    for (int64_t state = 0; state < std::ssize(score); ++state) {
      const int64_t to = digit(state, chain);
      const int64_t first = state - to * stride;
      double best = kLogZero;
      int64_t origin = 0;
      for (int64_t from = 0; from < states_; ++from) {
        const double candidate = score[first + from * stride] + incoming[to * states_ + from];
        origin = candidate > best ? from : origin;
        best = std::max(best, candidate);
      }
      next[state] = best;
      origins[state] = static_cast<int32_t>(first + origin * stride);
    }
    return next;
  }

  int64_t chains_;
  int64_t states_;
  Tensor start_;
  Tensor incoming_;  // [L, to, from]
  std::vector<int64_t> strides_;
};

}  // namespace

Chain::Chain(Tensor start, Tensor transition, Tensor emission, Tensor rows, Tensor lengths)
    : start_(std::move(start)),
      transition_(std::move(transition)),
      emission_(std::move(emission)),
      rows_(std::move(rows)),
      lengths_(std::move(lengths)) {}

Chain::Chain(Tensor start, Tensor transition, const Tensor& emission, Tensor lengths)
    : Chain(std::move(start), std::move(transition), emission.flatten(0, 1),
            torch::arange(emission.size(0) * emission.size(1), emission.device()).view({-1, emission.size(1)}),
            std::move(lengths)) {}

Tensor Chain::mask() const { return sent_beside(rows_, torch::arange(rows_.size(1)) < lengths_.unsqueeze(1)); }

// The product of the steps' matrices is associative, so neighbours are joined in log T rounds (Särkkä and
// García-Fernández 2021).
Tensor Chain::log_partition_by_halves() const {
  const int64_t states = start_.size(1);
  const Tensor emitted = emission_by_position();
  const Tensor unchanged = torch::eye(states, emitted.options()).log();
  const Tensor moves =
      (transition_ + emitted.slice(1, 1).unsqueeze(2)).where(mask().slice(1, 1).unsqueeze(2).unsqueeze(3), unchanged);
  const Tensor first = (start_ + emitted.select(1, 0)).view({-1, 1, 1, states}).expand({-1, 1, states, states});
  Tensor steps = torch::cat({first, moves}, 1).to(torch::kDouble);
  while (steps.size(1) > 1) {
    const int64_t paired = steps.size(1) / 2 * 2;
    const Tensor joined =
        log_sum_exp(steps.slice(1, 0, paired, 2).unsqueeze(4) + steps.slice(1, 1, paired, 2).unsqueeze(2), 3);
    steps = paired == steps.size(1) ? joined : torch::cat({joined, steps.slice(1, paired)}, 1);
  }
  return log_sum_exp(steps.select(1, 0).select(1, 0), 1).to(emitted.dtype());
}

Tensor Chain::log_partition() const {
  if (varies()) return log_partition_by_halves();
  return kernels::chain_log_partition(start_, transition_, emission_, rows_, lengths_);
}

std::vector<Tensor> Chain::counts() const {
  return expected_counts(potentials(), [&](const std::vector<Tensor>& tables) {
    return Chain(tables[0], tables[1], tables[2], rows_, lengths_).log_partition();
  });
}

Tensor Chain::marginals() const {
  Tensor rest =
      Chain(start_, transition_, emission_by_position(), lengths_).counts().back().unflatten(0, rows_.sizes());
  std::vector<Tensor> chains;
  for (int64_t chain = 0; chain < start_.size(0); ++chain) {
    rest = rest.unflatten(2, {start_.size(1), -1});
    chains.push_back(rest.sum(3));
    rest = rest.sum(2);
  }
  return torch::stack(chains, 1);
}

Tensor Chain::best() const {
  const torch::NoGradGuard no_gradient;
  const Viterbi viterbi(start_, transition_);
  const Tensor emission = emission_by_position().to(torch::kCPU, torch::kDouble).contiguous();
  const Tensor paths = torch::full({rows_.size(0), start_.size(0), rows_.size(1)}, -1, torch::kLong);
  for (int64_t b = 0; b < paths.size(0); ++b) {
    viterbi.decode(b, emission[b].data_ptr<double>(), lengths_[b].item<int64_t>(), paths.accessor<int64_t, 3>()[b]);
  }
  return paths.to(rows_.device());
}

MarkovChain Chain::directed() const {
  TORCH_CHECK(start_.size(0) == 1, "coupled chains are not independent Markov chains");
  const Tensor present = mask();
  const kernels::LogMatrix backward_step(transition_[0].t());
  std::vector<Tensor> unaries = emission_by_position().unbind(1);
  for (int64_t t = std::ssize(unaries) - 1; t > 0; --t) {
    const Tensor future = backward_step.after(unaries[t] - finite_max(unaries[t], 1));
    unaries[t - 1] = unaries[t - 1] + future.where(present.narrow(1, t, 1), 0);
  }
  unaries.front() = unaries.front() + start_;
  return {torch::stack(unaries, 1).where(present.unsqueeze(2), 0).unsqueeze(1), transition_, present};
}

Tensor Chain::sample(Random& random) const {
  if (!varies()) return directed().sample(1, random).z.front()[0].squeeze(1);
  const Tensor present = mask();
  std::vector<Tensor> ahead = emission_by_position().unbind(1);
  for (int64_t t = std::ssize(ahead) - 1; t > 0; --t) {
    const Tensor future =
        log_sum_exp(transition_.select(1, t - 1) + (ahead[t] - finite_max(ahead[t], 1)).unsqueeze(1), 2);
    ahead[t - 1] = ahead[t - 1] + future.where(present.narrow(1, t, 1), 0);
  }
  std::vector<Tensor> path;
  for (int64_t t = 0; t < std::ssize(ahead); ++t) {
    const Tensor from = t == 0 ? start_ : weighted_sum(path.back().unsqueeze(1), transition_.select(1, t - 1).mT());
    path.push_back(random.category((from + ahead[t]).where(present.narrow(1, t, 1), 0), ahead[t].sizes()));
  }
  return torch::stack(path, 1) * present.unsqueeze(2);
}

Tensor Chain::lower_bound(const MarkovChain& q) const {
  const auto [states, transitions, entropy] = q.expectations(/*by_step=*/varies());
  return weighted_sum(states.select(2, 0), start_).sum(1) + weighted_sum(transitions, transition_).sum({1, 2}) +
         weighted_sum(joint_weights(states.unbind(1)), emission_by_position()).sum(1) + entropy;
}

Tensor joint_weights(const std::vector<Tensor>& chains) {
  return std::accumulate(chains.begin() + 1, chains.end(), chains.front(), [](const Tensor& slow, const Tensor& fast) {
    return (slow.unsqueeze(-1) * fast.unsqueeze(-2)).flatten(-2);
  });
}

}  // namespace lvzoo
