#include <lvzoo/core/error.h>
#include <lvzoo/models/grammars/derivations.h>

#include <fmt/format.h>

namespace lvzoo {

CumulativeRules::CumulativeRules(const Grammar& grammar, double temperature)
    : root(grammar.root.to(torch::kCPU, torch::kDouble).exp().cumsum(0).unsqueeze(0)) {
  const Tensor emission = grammar.emission.to(torch::kCPU, torch::kDouble);
  const Tensor mass = emission.exp().sum(1, /*keepdim=*/true);
  const Tensor words = temperature == 0 ? indicators(emission.argmax(1), emission.size(1), emission.options())
                                        : (emission / temperature).softmax(1).nan_to_num();
  const Tensor binary = grammar.binary.to(torch::kCPU, torch::kDouble).exp().flatten(1);
  rules =
      torch::cat({torch::constant_pad_nd(binary, {0, 0, 0, root.size(1) - binary.size(0)}), words * mass}, 1).cumsum(1);
}

Derivations::Derivations(const DataShape& data, Random& random, int64_t max_length)
    : end_(data.end), max_words_(std::max<int64_t>(1, max_length - (end_ ? 1 : 0))), random_(random) {}

bool Derivations::attempt(const CumulativeRules& grammar) {
  constexpr int kAttempts = 1000;
  words_.clear();
  spans_.clear();
  if (!expand(grammar.rules, choose(grammar.root, 0), 0)) {
    if (++failures_ < kAttempts) return false;
    throw InputError(
        fmt::format("the grammar gave no sentence of at most {} words in {} tries", max_words_, kAttempts));
  }
  failures_ = 0;
  if (end_) words_.push_back(*end_);
  sentences_.push_back(torch::tensor(words_));
  trees_.push_back(torch::tensor(spans_).view({-1, 3}));
  return true;
}

Batch Derivations::batch(torch::Device device) const {
  std::vector<int64_t> lengths;
  std::ranges::transform(sentences_, std::back_inserter(lengths), &Tensor::numel);
  return Batch::text(torch::pad_sequence(sentences_, /*batch_first=*/true).to(device), torch::tensor(lengths));
}

Tensor Derivations::trees(torch::Device device) const {
  return torch::pad_sequence(trees_, /*batch_first=*/true, -1).to(device);
}

int64_t Derivations::choose(const Tensor& cumulative, int64_t row) {
  const double* first = cumulative.data_ptr<double>() + row * cumulative.size(1);
  const double* last = first + cumulative.size(1) - 1;
  return std::upper_bound(first, last, random_.unit() * *last) - first;
}

// `waiting` counts the symbols to the right, each of which will yield at least one word.
bool Derivations::expand(const Tensor& rules, int64_t symbol, int64_t waiting) {
  if (std::ssize(words_) + waiting >= max_words_) return false;
  const int64_t symbols = rules.size(0);
  const size_t span = spans_.size();
  spans_.insert(spans_.end(), {std::ssize(words_), 0, symbol});
  const int64_t rule = choose(rules, symbol);
  if (rule >= symbols * symbols) {
    words_.push_back(rule - symbols * symbols);
  } else if (!expand(rules, rule / symbols, waiting + 1) || !expand(rules, rule % symbols, waiting)) {
    return false;
  }
  spans_[span + 1] = std::ssize(words_);
  return true;
}

}  // namespace lvzoo
