#include <lvzoo/core/device.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/inference/guides/encoders.h>

namespace lvzoo {
namespace {

Tensor centre_of_bits(const DataShape& data) { return data.centre_of_bits(data.frequency.flatten()); }

// Inputs that a sequence has only once are repeated at each step.
Batch as_vectors(Batch batch, int64_t inputs) {
  const auto flat = [&](const Tensor& tensor, int64_t width) {
    const Tensor steps = tensor.reshape({batch.size(), -1, width}).to(torch::kDouble).nan_to_num();
    return batch.is_sequence() ? steps.expand({-1, batch.positions(), -1}) : steps.squeeze(1);
  };
  if (inputs > 0) batch.inputs = flat(batch.inputs, inputs);
  batch.x = flat(batch.x, batch.x.numel() / (batch.size() * batch.positions()));
  return batch;
}

}  // namespace

BitEncoder::BitEncoder(const DataShape& data, const std::vector<int64_t>& hidden, Activation activation)
    : mean_(register_buffer("mean", centre_of_bits(data))),
      hidden_(register_module("hidden", std::make_shared<HiddenLayers>(data.size, hidden, activation))) {}

Tensor BitEncoder::forward(const Batch& batch) const {
  const Tensor centred = batch.x - mean_;
  return hidden_->forward(batch.observed.defined() ? centred * batch.observed : centred);
}

ValueEncoder::ValueEncoder(const DataShape& data, const std::vector<int64_t>& hidden, Activation activation)
    : groups_(data.each_group()), input_mean_(data.input_mean) {
  std::vector<Tensor> centres, scales;
  for (const DataShape& group : groups_) {
    centres.push_back(group.mean.defined() ? group.mean : centre_of_bits(group));
    scales.push_back(group.mean.defined()                             ? group.scale
                     : group.modality == sequences_of(ValueKind::Bit) ? group.scale_of_bits()
                                                                      : torch::ones_like(centres.back()));
  }
  if (data.inputs() > 0) {
    const auto [centre, scale] = data.input_units_for_nets();
    centres.push_back(centre);
    scales.push_back(scale);
  }
  units_ = register_module("units", std::make_shared<Standardizer>(torch::cat(centres), torch::cat(scales)));
  hidden_ = register_module("hidden", std::make_shared<HiddenLayers>(units_->centre().size(0), hidden, activation));
}

Tensor ValueEncoder::each_vector(const Batch& given) const {
  const Batch batch =
      is_tensor(groups_.front().modality) ? as_vectors(given, input_mean_.defined() ? input_mean_.size(0) : 0) : given;
  std::vector<Tensor> values, observed;
  for (const DataShape& group : groups_) {
    const Batch own = groups_.size() > 1 ? batch.group(group, torch::kDouble) : batch;
    const int64_t levels = group.values() == ValueKind::Class ? group.frequency.size(1) : 0;
    values.push_back(levels > 0 ? torch::one_hot(own.x, levels).flatten(-2) : own.x);
    if (own.observed.defined())
      observed.push_back(levels > 0 ? own.observed.repeat_interleave(levels, -1) : own.observed);
  }
  if (input_mean_.defined()) {
    const Tensor means = units_->centre().slice(0, -input_mean_.size(0));
    values.push_back(batch.inputs.defined() ? batch.inputs
                                            : means + torch::zeros_like(batch.x.narrow(-1, 0, 1), torch::kDouble));
    if (!observed.empty()) observed.push_back(torch::ones_like(values.back(), torch::kBool));
  }
  Batch numbers = batch;
  numbers.x = values.size() > 1 ? torch::cat(values, -1) : values.front();
  if (!observed.empty()) numbers.observed = torch::cat(observed, -1);
  return hidden_->forward(units_->forward(numbers).to(units_->options()));
}

Tensor ValueEncoder::forward(const Batch& batch) const {
  Tensor each = each_vector(batch);
  if (!batch.is_sequence()) return each;
  return (each * batch.mask.unsqueeze(2)).sum(1) / batch.mask.sum(1, /*keepdim=*/true);
}

BagEncoder::BagEncoder(const DataShape& data, int64_t embedding, const std::vector<int64_t>& hidden,
                       Activation activation, int64_t most_words)
    : embedding_(register_parameter("embedding", initial_weights({data.size, embedding}, 0.03))),
      hidden_(register_module("hidden", std::make_shared<HiddenLayers>(embedding, hidden, activation))),
      most_words_(most_words) {}

Tensor BagEncoder::forward(const Batch& batch) const {
  const Tensor sum = kernels::bag_sum(embedding_, batch.x, batch.lengths);
  if (most_words_ == 0 || batch.positions() <= most_words_) return hidden_->forward(sum);
  return hidden_->forward(sum * most_words_ / sent_beside(sum, batch.lengths.clamp_min(most_words_).unsqueeze(1)));
}

SentenceEncoder::SentenceEncoder(const DataShape& data, int64_t embedding, int64_t hidden)
    : hidden_(hidden),
      embedding_(register_parameter("embedding", initial_weights({data.size, embedding}, 0.3))),
      lstm_(register_module("lstm", std::make_shared<Lstm>(embedding, hidden))) {}

Tensor SentenceEncoder::forward(const Batch& batch) const {
  const Tensor states = lstm_->forward(torch::embedding(embedding_, batch.x.t()));
  const Tensor last = (batch.lengths - 1) * batch.size() + torch::arange(batch.size());
  return states.flatten(0, 1).index_select(0, last.to(states.device(), /*non_blocking=*/true));
}

PositionEncoder::PositionEncoder(const DataShape& data, int64_t embedding, int64_t hidden, bool reads_ahead)
    : hidden_(hidden), width_(embedding) {
  if (has_vocabulary(data.modality)) {
    embedding_ = register_parameter("embedding", initial_weights({data.size, embedding}, 0.3));
  } else {
    steps_ = register_module("steps", std::make_shared<ValueEncoder>(data, std::vector{embedding}));
  }
  rightward_ = register_module("rightward", std::make_shared<Lstm>(embedding, hidden));
  if (reads_ahead) leftward_ = register_module("leftward", std::make_shared<Lstm>(embedding, hidden));
}

Tensor PositionEncoder::forward(const Batch& batch) const {
  const Tensor words =
      steps_ ? steps_->each_vector(batch).transpose(0, 1).contiguous() : torch::embedding(embedding_, batch.x.t());
  if (!leftward_) return torch::cat({words, rightward_->forward(words)}, 2).transpose(0, 1);
  // Each sentence is mirrored within its own length, so the leftward net never starts in the padding.
  const Tensor mirrored = (batch.lengths - 1 - torch::arange(batch.x.size(1)).unsqueeze(1)).clamp_min(0);
  const Tensor index = mirrored.to(words.device(), /*non_blocking=*/true).unsqueeze(2);
  const auto mirror = [&](const Tensor& x) { return x.gather(0, index.expand_as(x)); };
  return torch::cat({words, rightward_->forward(words), mirror(leftward_->forward(mirror(words)))}, 2).transpose(0, 1);
}

std::shared_ptr<Encoder> shallow_encoder(const DataShape& data, int64_t width) {
  if (has_typed_columns(data.modality) || is_tensor(data.modality) || data.inputs() > 0)
    return std::make_shared<ValueEncoder>(data, std::vector{width});
  if (has_vocabulary(data.modality)) return std::make_shared<BagEncoder>(data, width, std::vector<int64_t>());
  return std::make_shared<BitEncoder>(data, std::vector{width});
}

const OptionTable<EncoderSettings>& encoder_table() {
  using enum EncoderKind;
  static const OptionTable<EncoderSettings> table{
      {&EncoderSettings::kind,
       "encoder",
       {{"auto", Auto}, {"bag", Bag}, {"lstm", Lstm}, {"none", None}, {"own", Own}},
       "how the guide reads a sentence; none makes semi-amortized fit each example alone, and own is a module from "
       "Python"},
      {&EncoderSettings::hidden, Option::sizes("guide-hidden", "none", "the encoder's hidden layers")},
      {&EncoderSettings::embedding,
       Option::integer("guide-embedding", 64, 1, "width of the encoder's word embeddings")},
      {&EncoderSettings::activation, "guide-activation", activation_choices(Activation::Tanh),
       "after each of the encoder's hidden layers"},
      {&EncoderSettings::bag_length,
       Option::integer("bag-length", 40, 0,
                       "the encoder scales a longer bag of words down to this many; 0 never does")}};
  return table;
}

std::optional<std::string> why_no_encoder(const Model& model, const EncoderSettings& settings) {
  const bool bag = settings.kind == EncoderKind::Bag;
  if ((bag || settings.kind == EncoderKind::Lstm) && !has_vocabulary(model.data().modality)) {
    return bag ? "the bag encoder reads text" : "the lstm encoder reads text";
  }
  if (bag && model.latent().grows_with_length()) return "a bag of words cannot tell positions apart";
  return std::nullopt;
}

std::shared_ptr<Encoder> make_encoder(const Model& model, const EncoderSettings& settings, bool reads_ahead) {
  const DataShape& data = model.data();
  const int64_t width = settings.hidden.empty() ? settings.embedding : settings.hidden.front();
  if (model.latent().grows_with_length())
    return std::make_shared<PositionEncoder>(data, settings.embedding, width, reads_ahead);
  if (has_typed_columns(data.modality) || is_tensor(data.modality) || data.inputs() > 0)
    return std::make_shared<ValueEncoder>(data, settings.hidden, settings.activation);
  if (!has_vocabulary(data.modality)) return std::make_shared<BitEncoder>(data, settings.hidden, settings.activation);
  if (settings.kind == EncoderKind::Lstm) return std::make_shared<SentenceEncoder>(data, settings.embedding, width);
  return std::make_shared<BagEncoder>(data, settings.embedding, settings.hidden, settings.activation,
                                      settings.bag_length);
}

}  // namespace lvzoo
