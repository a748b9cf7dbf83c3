// Unlabelled F1 of spans, as papers on grammar induction give it (Shen et al. 2018; Kim, Dyer and Rush 2019).
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>

namespace lvzoo {

using Span = std::pair<int32_t, int32_t>;  // [start, end)

// Single words and whole sentences are in every tree, so they are left out, and a repeated span counts once.
class BracketF1 {
 public:
  void add(int64_t length, std::span<const Span> found, std::span<const Span> truth);

  // From the counts of all sentences together. Empty if none has a true span.
  std::optional<double> of_corpus() const;
  // The mean over sentences of two words or more. One with no spans on either side scores 1.
  std::optional<double> of_sentences() const;

 private:
  int64_t shared_ = 0, found_ = 0, true_ = 0, sentences_ = 0;
  double sum_ = 0;
};

}  // namespace lvzoo
