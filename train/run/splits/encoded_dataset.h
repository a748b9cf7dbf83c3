#pragma once

#include <lvzoo/models/model.h>
#include <lvzoo/train/data/dataset.h>
#include <lvzoo/train/data/vocabulary.h>

#include <span>

namespace lvzoo {

using Rows = std::vector<int64_t>;

// What is known of the data without any: its sizes.
DataShape known_shape(Modality modality, int64_t size, const Vocabulary& vocabulary);

// A data set as a model reads it: in batches, through a vocabulary.
class EncodedDataset {
 public:
  EncodedDataset(Dataset data, const Vocabulary& vocabulary);

  const Dataset& data() const { return data_; }
  const Tensor& inputs() const { return inputs_; }  // of every example or step, if there are any
  int64_t size() const { return data_.size(); }
  int64_t length(int64_t row) const;                // steps, or tokens with the end; 1 for vectors
  int64_t tokens() const;                           // 0 for vectors
  int64_t scored_tokens(const Model& model) const;  // less the steps that its lags only condition on
  double reals_in_an_example() const;               // on average; 0 for other kinds of data
  int64_t unknown_tokens() const { return encoding_.unknown_tokens; }
  // The words that occur, less one; or the same for the levels of each column, summed. 0 for other kinds of data.
  int64_t free_levels() const;
  DataShape shape() const;

  // From now on, batches carry the labels that the vocabulary names: one for each position, or one for each example.
  // An epoch then holds each example that has any `weight` times.
  void clamp_labels(bool per_position, int64_t weight = 1);
  bool clamps_labels() const { return !labels_.empty(); }
  EncodedDataset without_clamps() const;
  Rows labelled_rows() const;
  int64_t clamped_labels() const;

  // Grey levels are resampled if there is `noise`, and thresholded if not.
  Batch batch(std::span<const int64_t> rows, const torch::TensorOptions& options, Random* noise = nullptr) const;

  // `rows` in batches of similar length. A batch is cut short where the model, or a guide if it is `guided`, would need
  // too much memory for it, and a very long sentence never pads short ones.
  std::vector<Rows> in_batches(Rows rows, int64_t batch_size, const Model& model, bool guided = false) const;
  // Every example once, in such batches.
  std::vector<Rows> all_in_batches(int64_t batch_size, const Model& model) const;
  // Every example and the repeats of those with labels, in such batches. They are shuffled if there is an `order`.
  std::vector<Rows> epoch(int64_t batch_size, const Model& model, bool guided, Random* order) const;

  // Up to `count` rows, spread evenly through the file, that can share a batch: very long sentences are passed over.
  Rows spread(int64_t count) const;

  // Throws an InputError if some input could have no coefficient of its own.
  void require_independent_inputs() const;
  // Throws an InputError, naming the line, if the model cannot hold this many copies of some example.
  void require_room(const Model& model, double copies) const;

 private:
  Tensor frequency() const;
  // [B, width] or [B, T, width], from a table with a row for each example or step.
  Tensor gathered(const Tensor& by_row, std::span<const int64_t> rows) const;
  Batch column_batch(std::span<const int64_t> rows, const torch::TensorOptions& options) const;
  Tensor labels_of(std::span<const int64_t> rows, int64_t positions) const;
  Batch stacked_vectors(std::span<const int64_t> rows, const torch::TensorOptions& options, Random* noise) const;
  Batch padded_sequences(std::span<const int64_t> rows, const torch::TensorOptions& options) const;

  Dataset data_;
  Vocabulary::Encoding encoding_;
  int64_t words_;
  std::optional<int64_t> end_;
  Names names_;
  bool has_missing_;

  Tensor numbers_, inputs_;      // of typed columns, [rows, width] in float64
  std::vector<int64_t> labels_;  // for each example or each of its own tokens, among Names::labels; -1 where hidden
  bool labels_per_position_ = false;
  int64_t label_weight_ = 1;
};

}  // namespace lvzoo
