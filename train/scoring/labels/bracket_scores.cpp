#include <lvzoo/train/scoring/labels/bracket_scores.h>

#include <algorithm>
#include <set>

namespace lvzoo {

void BracketF1::add(int64_t length, std::span<const Span> found, std::span<const Span> truth) {
  if (length < 2) return;
  const auto informative = [&](std::span<const Span> spans) {
    std::set<Span> kept(spans.begin(), spans.end());
    std::erase_if(kept,
                  [&](const Span& span) { return span.second - span.first < 2 || span.second - span.first >= length; });
    return kept;
  };
  const std::set<Span> ours = informative(found), theirs = informative(truth);
  const int64_t shared = std::ranges::count_if(ours, [&](const Span& span) { return theirs.contains(span); });
  const int64_t both = std::ssize(ours) + std::ssize(theirs);
  shared_ += shared;
  found_ += std::ssize(ours);
  true_ += std::ssize(theirs);
  sum_ += both == 0 ? 1 : 2 * static_cast<double>(shared) / static_cast<double>(both);
  ++sentences_;
}

std::optional<double> BracketF1::of_corpus() const {
  if (true_ == 0) return std::nullopt;
  return 2 * static_cast<double>(shared_) / static_cast<double>(found_ + true_);
}

std::optional<double> BracketF1::of_sentences() const {
  if (true_ == 0) return std::nullopt;
  return sum_ / static_cast<double>(sentences_);
}

}  // namespace lvzoo
