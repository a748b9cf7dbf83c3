#pragma once

#include <lvzoo/models/model.h>

namespace lvzoo {

// Whether each topic's ten likeliest words come together in the scored documents (Lau, Newman and Baldwin 2014): the
// mean over their pairs of log(p(a, b) / (p(a) p(b))) / -log p(a, b), where p is a share of the documents. A pair that
// never comes together counts as -1, and one that is in every document as 1.
class Coherence {
 public:
  explicit Coherence(const Model& model);

  void add(const Batch& batch);
  // None for a model that has no topics.
  std::optional<double> npmi() const;

 private:
  int64_t vocabulary_size_, documents_ = 0;
  Tensor top_words_, together_;  // [K, n] and [K, n, n]
};

}  // namespace lvzoo
