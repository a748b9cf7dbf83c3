// A mixture's answers for many rows at once, as columns.
#pragma once

#include <lvzoo/train/run/observer.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>

namespace lvzoo {

// On the CPU. A row that is impossible, or lacks an input, has the class -1.
struct Classified {
  Tensor log_prob;   // [N] in float64; NaN for a row that lacks an input
  Tensor classes;    // [N]
  Tensor posterior;  // [N, K] in float64, if it was asked for
};

class Classifier {
 public:
  // Throws an InputError unless the model is a mixture with tables. Its parameters must not change afterwards.
  explicit Classifier(std::shared_ptr<const Model> model);

  Classified of(const EncodedDataset& examples, bool with_posterior, Observer& observer) const;
  // Whether the model has only columns of reals and no inputs, so that numbers need no encoding.
  bool takes_reals() const;
  // For such a model and values [N, D] in float64. A row with a value that a reader would not take as it is has no
  // class.
  Classified of(const Tensor& reals, bool with_posterior) const;

 private:
  Classified with_room_for(int64_t rows, bool with_posterior) const;
  Classified of(const Batch& batch, bool with_posterior) const;

  std::shared_ptr<const Model> model_;
  const Tabular* tabular_;
  std::vector<Tensor> log_tables_;
  int64_t batch_size_;
};

}  // namespace lvzoo
