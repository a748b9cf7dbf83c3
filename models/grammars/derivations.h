#pragma once

#include <lvzoo/models/grammars/grammar_model.h>

namespace lvzoo {

// A grammar made ready to draw from, on the CPU.
struct CumulativeRules {
  CumulativeRules(const Grammar& grammar, double temperature);

  Tensor root;   // [1, S]
  Tensor rules;  // [S, S S + V]
};

// Sentences with their trees, drawn from the top down.
class Derivations {
 public:
  Derivations(const DataShape& data, Random& random, int64_t max_length);

  // Adds one, unless it outgrows the maximum length. Throws an InputError after too many such failures in a row.
  bool attempt(const CumulativeRules& grammar);

  int64_t size() const { return std::ssize(sentences_); }
  Batch batch(torch::Device device) const;
  Tensor trees(torch::Device device) const;  // [B, 2 T - 1, 3]

 private:
  int64_t choose(const Tensor& cumulative, int64_t row);
  bool expand(const Tensor& rules, int64_t symbol, int64_t waiting);

  std::optional<int64_t> end_;
  int64_t max_words_;
  Random& random_;
  int failures_ = 0;
  std::vector<int64_t> words_, spans_;  // of the present attempt
  std::vector<Tensor> sentences_, trees_;
};

}  // namespace lvzoo
