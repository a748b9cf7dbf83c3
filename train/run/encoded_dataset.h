#pragma once

#include <lvzoo/models/model.h>
#include <lvzoo/train/data/dataset.h>
#include <lvzoo/train/data/vocabulary.h>

#include <span>

namespace lvzoo {

using Rows = std::vector<int64_t>;

// A data set as a model reads it: in batches, through a vocabulary.
class EncodedDataset {
 public:
  EncodedDataset(Dataset data, const Vocabulary& vocabulary);

  const Dataset& data() const { return data_; }
  int64_t size() const { return data_.size(); }
  int64_t length(int64_t row) const;  // tokens, the end included; 1 for bits
  int64_t tokens() const;             // 0 for bits
  int64_t unknown_tokens() const { return encoding_.unknown_tokens; }
  DataShape shape() const;

  // Grey levels are resampled if there is `noise`, and thresholded if not.
  Batch batch(std::span<const int64_t> rows, const torch::TensorOptions& options, Random* noise = nullptr) const;

  // `rows` in batches of similar length. A batch is cut short where the model would need too much memory for it, and
  // a very long sentence never pads short ones.
  std::vector<Rows> in_batches(Rows rows, int64_t batch_size, const Model& model) const;
  // Every example once, in such batches, shuffled.
  std::vector<Rows> epoch(int64_t batch_size, const Model& model, Random& order) const;

  // Up to `count` rows, spread evenly through the file, that can share a batch: very long sentences are passed over.
  Rows spread(int64_t count) const;

  // Throws an InputError, naming the line, if the model cannot hold this many copies of some example.
  void require_room(const Model& model, double copies) const;

 private:
  Tensor frequency() const;
  Batch stacked_vectors(std::span<const int64_t> rows, const torch::TensorOptions& options, Random* noise) const;
  Batch padded_sequences(std::span<const int64_t> rows, const torch::TensorOptions& options) const;

  Dataset data_;
  Vocabulary::Encoding encoding_;
  int64_t words_;
  std::optional<int64_t> end_;
};

}  // namespace lvzoo
