#include <lvzoo/train/scoring/coherence.h>

namespace lvzoo {

Coherence::Coherence(const Model& model) : vocabulary_size_(model.data().size) {
  constexpr int64_t kTopWords = 10;
  const auto* admixture = dynamic_cast<const Admixture*>(&model);
  if (admixture == nullptr || vocabulary_size_ < 2) return;
  top_words_ = std::get<1>(admixture->topic_logits().topk(std::min(kTopWords, vocabulary_size_), 1));
  together_ = torch::zeros({top_words_.size(0), top_words_.size(1), top_words_.size(1)},
                           top_words_.options().dtype(torch::kDouble));
}

void Coherence::add(const Batch& batch) {
  if (!top_words_.defined()) return;
  const Tensor has_word = torch::zeros({batch.size(), vocabulary_size_ + 1}, batch.mask.options())
                              .scatter_(1, batch.x.where(batch.mask, vocabulary_size_), true);
  const Tensor present = has_word.t().index({top_words_}).to(torch::kDouble);
  together_.baddbmm_(present, present.mT());
  documents_ += batch.size();
}

std::optional<double> Coherence::npmi() const {
  if (documents_ == 0) return std::nullopt;
  const Tensor log_both = (together_ / documents_).log(), log_each = log_both.diagonal(0, 1, 2);
  const Tensor pairs = ((log_each.unsqueeze(1) + log_each.unsqueeze(2)) / log_both - 1)
                           .masked_fill(together_ == 0, -1)
                           .masked_fill(together_ == documents_, 1);
  const int64_t words = pairs.size(1);
  return pairs.triu(1).sum().item<double>() * 2 / static_cast<double>(pairs.size(0) * words * (words - 1));
}

}  // namespace lvzoo
