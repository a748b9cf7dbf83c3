#include <lvzoo/core/error.h>
#include <lvzoo/train/data/formats/builders.h>
#include <lvzoo/train/data/formats/numbers/values_builder.h>
#include <lvzoo/train/run/run.h>

namespace lvzoo {
namespace {

constexpr const char* kTensorName = "<tensor>";

Dataset dataset_of_bits(const Tensor& x) {
  const auto values = x.accessor<double, 2>();
  BitsBuilder builder(kTensorName, 1, x.size(1), {});
  for (int64_t row = 0; row < x.size(0); ++row) {
    for (int64_t i = 0; i < x.size(1); ++i) builder.add_value(values[row][i], row + 1);
    builder.end_example(row + 1);
  }
  return builder.finish();
}

Dataset dataset_of_tokens(const Tensor& x, const Tensor& lengths, const Vocabulary& vocabulary) {
  if (x.min().item<int64_t>() < 0 || x.max().item<int64_t>() >= vocabulary.size())
    throw InputError("a token is outside the vocabulary");
  Dataset data{.name = kTensorName, .modality = Modality::Text, .words = vocabulary.words()};
  const auto tokens = x.accessor<int64_t, 2>();
  for (int64_t row = 0; row < x.size(0); ++row) {
    const auto length = lengths[row].item<int64_t>();
    for (int64_t t = 0; t < length && tokens[row][t] != vocabulary.end(); ++t)
      data.tokens.push_back(static_cast<int32_t>(tokens[row][t]));
    data.offsets.push_back(std::ssize(data.tokens));
    data.lines.push_back(row + 1);
  }
  return data;
}

Dataset dataset_of_values(const Batch& batch, const Names& names, Modality modality) {
  if (batch.x.dim() != (is_sequence(modality) ? 3 : 2) || batch.is_sequence() != is_sequence(modality))
    throw InputError(
        "a batch must be vectors [examples, values], or for a model of sequences [examples, steps, values] with "
        "lengths");
  Tensor x = batch.x.detach().to(torch::kDouble);
  if (batch.observed.defined()) x = x.where(batch.observed, NAN);
  x = x.reshape({batch.size(), -1, x.size(-1)}).cpu();
  const auto values = x.accessor<double, 3>();
  ValuesBuilder builder(kTensorName, 1, x.size(2), {.modality = modality, .allows_missing = true});
  for (int64_t row = 0; row < x.size(0); ++row) {
    for (int64_t t = 0, steps = batch.is_sequence() ? batch.lengths[row].item<int64_t>() : 1; t < steps; ++t) {
      for (int64_t i = 0; i < x.size(2); ++i) {
        const double value = values[row][t][i];
        if (names.levels.empty() || std::isnan(value)) {
          builder.add_number(value, row + 1);
        } else {
          builder.add_level(names.levels.at(i).at(static_cast<int64_t>(value)));
        }
      }
      builder.end_row(row + 1, std::to_string(row));
    }
  }
  return builder.finish();
}

}  // namespace

Dataset dataset_of(const Batch& batch, const Vocabulary& vocabulary, std::optional<Modality> modality) {
  if (modality && has_typed_columns(*modality)) return dataset_of_values(batch, vocabulary.names, *modality);
  if (batch.observed.defined()) throw InputError("missing bits or words must come from a file or a Dataset");
  if (batch.x.dim() != 2) throw InputError("a batch must have the shape [examples, values]");
  const Tensor x = batch.x.detach().cpu();
  return batch.is_text() ? dataset_of_tokens(x.to(torch::kLong), batch.lengths, vocabulary)
                         : dataset_of_bits(x.to(torch::kDouble));
}

}  // namespace lvzoo
