#include <lvzoo/core/error.h>
#include <lvzoo/train/data/formats/builders.h>
#include <lvzoo/train/data/tables/columns.h>
#include <lvzoo/train/data/tables/table.h>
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
  x = (batch.is_sequence() ? x.index({batch.mask}) : x).cpu().contiguous();
  RawTable table = table_of_array(kTensorName, {x.data_ptr<double>(), static_cast<size_t>(x.numel())}, x.size(1));
  for (size_t i = 0; i < std::min(names.levels.size(), table.columns.size()); ++i) {
    if (names.levels[i].empty()) continue;
    RawColumn named(table.columns[i].name);
    for (const double level : table.columns[i].numbers)
      named.add(std::isnan(level) ? "" : names.levels[i].at(static_cast<size_t>(level)), true);
    table.columns[i] = std::move(named);
  }
  if (batch.is_sequence()) {
    const Tensor owners = torch::repeat_interleave(batch.lengths).to(torch::kDouble);
    table.columns.emplace_back(kListedSequence,
                               std::vector(owners.data_ptr<double>(), owners.data_ptr<double>() + owners.numel()));
  }
  return dataset_of_table(
      table, {.modality = modality, .allows_missing = true, .known = {.levels = names.levels, .kinds = names.kinds}});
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
