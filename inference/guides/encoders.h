#pragma once

#include <lvzoo/core/option_table.h>
#include <lvzoo/inference/guides/guide.h>
#include <lvzoo/models/networks/standardizer.h>

namespace lvzoo {

// Hidden layers, if any, over x minus its mean in the training data (Mnih and Gregor 2014).
class BitEncoder : public Encoder {
 public:
  BitEncoder(const DataShape& data, const std::vector<int64_t>& hidden, Activation activation = Activation::Tanh);
  Tensor forward(const Batch& batch) const override;
  int64_t outputs() const override { return hidden_->outputs(); }
  void centre_on(const DataShape& data) override { mean_.copy_(data.frequency); }

 private:
  Tensor mean_;
  std::shared_ptr<HiddenLayers> hidden_;
};

// Hidden layers, if any, over typed columns: numbers in standard units, or classes one-hot. What is missing is 0.
// Any inputs follow. Tensors are read as flat vectors of numbers. A sequence gives the mean over its steps.
class ValueEncoder : public Encoder {
 public:
  ValueEncoder(const DataShape& data, const std::vector<int64_t>& hidden, Activation activation = Activation::Tanh);
  Tensor forward(const Batch& batch) const override;
  int64_t outputs() const override { return hidden_->outputs(); }
  Tensor each_vector(const Batch& given) const;

 private:
  std::vector<DataShape> groups_;
  Tensor input_mean_;  // undefined if there are no inputs
  std::shared_ptr<Standardizer> units_;
  std::shared_ptr<HiddenLayers> hidden_;
};

// Hidden layers, if any, over the sum of the words' embeddings. The sum of more than `most_words` is scaled down to
// that many, unless that is 0, since the parameters of q would otherwise grow with the document.
class BagEncoder : public Encoder {
 public:
  BagEncoder(const DataShape& data, int64_t embedding, const std::vector<int64_t>& hidden,
             Activation activation = Activation::Tanh, int64_t most_words = 0);
  Tensor forward(const Batch& batch) const override;
  int64_t outputs() const override { return hidden_->outputs(); }

 private:
  Tensor embedding_;
  std::shared_ptr<HiddenLayers> hidden_;
  int64_t most_words_;
};

// An LSTM's state after the last word.
class SentenceEncoder : public Encoder {
 public:
  SentenceEncoder(const DataShape& data, int64_t embedding, int64_t hidden);
  Tensor forward(const Batch& batch) const override;
  int64_t outputs() const override { return hidden_; }

 private:
  int64_t hidden_;
  Tensor embedding_;
  std::shared_ptr<Lstm> lstm_;
};

// At each position, the embedding of the word or the step, and the states of two LSTMs that read towards it from either
// end. Unless it `reads_ahead`, only the one from the start.
class PositionEncoder : public Encoder {
 public:
  PositionEncoder(const DataShape& data, int64_t embedding, int64_t hidden, bool reads_ahead = true);
  Tensor forward(const Batch& batch) const override;
  int64_t outputs() const override { return width_ + (leftward_ ? 2 : 1) * hidden_; }

 private:
  int64_t hidden_;
  int64_t width_;
  Tensor embedding_;                     // for text
  std::shared_ptr<ValueEncoder> steps_;  // for the rest
  std::shared_ptr<Lstm> rightward_, leftward_;
};

// The plainest encoder of this data, with one hidden layer or an embedding of the given width.
std::shared_ptr<Encoder> shallow_encoder(const DataShape& data, int64_t width);

enum class EncoderKind { Auto, Bag, Lstm, None, Own };

struct EncoderSettings {
  EncoderKind kind;
  std::vector<int64_t> hidden;
  int64_t embedding;
  Activation activation;
  int64_t bag_length;
};
const OptionTable<EncoderSettings>& encoder_table();

// Why that encoder cannot read for this model, if it cannot.
std::optional<std::string> why_no_encoder(const Model& model, const EncoderSettings& settings);
std::shared_ptr<Encoder> make_encoder(const Model& model, const EncoderSettings& settings, bool reads_ahead);

}  // namespace lvzoo
