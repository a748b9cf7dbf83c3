// The batches on which starts are tried. Large data is represented by a sample, so that more starts cost little.
#pragma once

#include <lvzoo/train/run/splits/splits.h>

namespace lvzoo {

// Examples that are made into batches once, for many passes.
struct FixedBatches {
  std::vector<Batch> batches;
  DataShape shape;  // of the training data, but with the number of these examples and tokens
  bool is_sample = false;

  double observations() const { return static_cast<double>(std::max(shape.examples, shape.tokens)); }
};

class SearchData {
 public:
  // `run` decides the batches' type and size.
  SearchData(const Splits& splits, const Run& run);

  const Splits& splits() const { return splits_; }
  bool is_sampled() const { return sample_.has_value(); }
  const FixedBatches& sample() { return is_sampled() ? *sample_ : all(); }
  const FixedBatches& all();

 private:
  const Splits& splits_;
  const Run& run_;
  std::optional<FixedBatches> sample_, all_;
};

}  // namespace lvzoo
