#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/run/splits/held_tensors.h>

#include <fmt/ranges.h>
#include <zlib.h>

namespace lvzoo {
namespace {

constexpr int64_t kValuesSampled = 1 << 22;

std::vector<int64_t> shape_of_one(const Tensor& all, bool by_step) {
  std::vector<int64_t> shape = all.sizes().slice(by_step ? 0 : 1).vec();
  if (by_step) shape.front() = -1;
  return shape;
}

int64_t values_in_a_row(const std::vector<int64_t>& shape) { return std::abs(c10::multiply_integers(shape)); }

std::string shapes_text(const TensorShapes& shapes) {
  const auto text = [](const std::vector<int64_t>& shape) {
    std::vector<std::string> sizes(shape.size());
    std::ranges::transform(shape, sizes.begin(),
                           [](int64_t size) { return size < 0 ? "steps" : std::to_string(size); });
    return fmt::format("[{}]", fmt::join(sizes, ", "));
  };
  return text(shapes.x) + (shapes.inputs ? " with inputs " + text(*shapes.inputs) : "");
}

// The rows of x that belong to an example.
std::pair<int64_t, int64_t> rows_of(const HeldTensors& held, int64_t example) {
  return held.offsets.empty() ? std::pair(example, example + 1)
                              : std::pair(held.offsets[example], held.offsets[example + 1]);
}

uint64_t checksum(const Tensor& all, std::pair<int64_t, int64_t> rows) {
  const size_t row_bytes = all.nbytes() / all.size(0);
  return crc32_z(0, static_cast<const Bytef*>(all.const_data_ptr()) + rows.first * row_bytes,
                 (rows.second - rows.first) * row_bytes);
}

// Some of these rows, spread evenly, as flat vectors in float64.
Tensor sample_of(const Tensor& all, const std::vector<int64_t>& rows) {
  const int64_t count = std::min(std::ssize(rows), std::max<int64_t>(64, kValuesSampled * all.size(0) / all.numel()));
  const Tensor places = (torch::arange(count) * std::ssize(rows)).floor_divide(count);
  const Tensor some = all.index_select(0, torch::tensor(rows).index_select(0, places));
  return (some.is_complex() ? some.abs() : some).reshape({count, -1}).to(torch::kDouble);
}

bool holds_reals(const Tensor& all) {
  const Tensor first = all.flatten().slice(0, 0, kValuesSampled);
  return first.is_complex() || (first.is_floating_point() && (first.frac().abs() > 0).any().item<bool>());
}

// A pixel that is nearly always dark must not be magnified, so what may be a picture has one scale for all its values.
void share_scale_if_picture(Tensor& scale, const Tensor& all, const Tensor& sample) {
  if (all.dim() < 3 && sample.nan_to_num().abs().max().item<double>() > 1) return;
  const auto spread = (sample - sample.nanmean(0)).square().nanmean().sqrt().item<double>();
  if (spread > 0) scale.fill_(spread);
}

}  // namespace

Tensor for_model(const Tensor& tensor, const torch::TensorOptions& options) {
  const bool stays = c10::isIntegralType(tensor.scalar_type(), /*includeBool=*/false) || tensor.is_complex();
  return stays ? tensor.to(options.device()) : tensor.to(options);
}

Dataset dataset_of_tensors(const std::string& name, HeldTensors tensors, const ReadOptions& options) {
  if (tensors.x.numel() == 0 || (tensors.inputs.defined() && tensors.inputs.numel() == 0)) refuse(name, 1, kNoExamples);
  const bool sequences = !tensors.offsets.empty();
  tensors.x = tensors.x.contiguous();
  TensorShapes shapes{.x = shape_of_one(tensors.x, sequences), .are_reals = holds_reals(tensors.x)};
  if (tensors.inputs.defined()) {
    tensors.inputs = tensors.inputs.contiguous();
    shapes.inputs = shape_of_one(tensors.inputs, tensors.inputs_by_step);
  }
  if (const TensorShapes known = options.known.tensor_shapes.value_or(shapes);
      known.x != shapes.x || known.inputs != shapes.inputs)
    refuse(name, 1,
           fmt::format("an example is {}, and in the training data it is {}", shapes_text(shapes), shapes_text(known)));

  Dataset data{
      .name = name,
      .modality = {ValueKind::Tensor, sequences ? DataLayout::Sequence : DataLayout::Vector},
      .width = values_in_a_row(shapes.x),
      .tensor_shapes = shapes,
      .format = fmt::format("tensors of {}, each {}", c10::toString(tensors.x.scalar_type()), shapes_text(shapes))};
  if (sequences) data.offsets = tensors.offsets;
  for (int64_t i = 0; i < (sequences ? std::ssize(tensors.offsets) - 1 : tensors.x.size(0)); ++i) {
    const auto rows = rows_of(tensors, i);
    if (rows.first == rows.second) refuse(name, i + 1, "the sequence is empty");
    const uint64_t inputs =
        shapes.inputs ? checksum(tensors.inputs, tensors.inputs_by_step ? rows : std::pair(i, i + 1)) : 0;
    data.lines.push_back(i + 1);
    data.tensor_digests.push_back(inputs << 32 | checksum(tensors.x, rows));
  }
  if (const auto count = tensors.x.isnan().count_nonzero().item<int64_t>(); count > 0)
    data.notes.push_back(
        fmt::format("{} values are NaN, and reach the model as they are; it must leave them out", count));
  data.tensors = std::make_shared<const HeldTensors>(std::move(tensors));
  return data;
}

Batch tensor_batch(const Dataset& data, std::span<const int64_t> rows, const torch::TensorOptions& options) {
  const HeldTensors& held = *data.tensors;
  std::vector<int64_t> examples(rows.size()), lengths(rows.size()), firsts(rows.size());
  std::ranges::transform(rows, examples.begin(), [&](int64_t row) { return data.lines[row] - 1; });
  const auto gathered = [&](const Tensor& all, bool by_step) {
    if (!by_step) return for_model(all.index_select(0, torch::tensor(examples)), options);
    std::vector<Tensor> sequences(examples.size());
    std::ranges::transform(examples, sequences.begin(),
                           [&](int64_t i) { return all.slice(0, held.offsets[i], held.offsets[i + 1]); });
    return for_model(torch::pad_sequence(sequences, /*batch_first=*/true), options);
  };
  Batch batch = Batch::vectors(gathered(held.x, is_sequence(data.modality)));
  if (is_sequence(data.modality)) {
    std::ranges::transform(rows, lengths.begin(), [&](int64_t row) { return data.length(row); });
    std::ranges::transform(rows, firsts.begin(), [&](int64_t row) { return data.offsets[row]; });
    batch = Batch::sequences(batch.x, torch::tensor(lengths));
    batch.first_tokens = torch::tensor(firsts);
  }
  if (held.inputs.defined()) batch.inputs = gathered(held.inputs, held.inputs_by_step);
  return batch;
}

DataShape shape_of_tensors(const TensorShapes& shapes) {
  const bool sequences = !shapes.x.empty() && shapes.x.front() < 0;
  DataShape shape = DataShape::of({ValueKind::Tensor, sequences ? DataLayout::Sequence : DataLayout::Vector},
                                  values_in_a_row(shapes.x), std::nullopt);
  if (shapes.inputs) shape.describe_inputs(torch::zeros({1, values_in_a_row(*shapes.inputs)}, torch::kDouble));
  return shape;
}

DataShape describe_tensors(const Dataset& data) {
  const HeldTensors& held = *data.tensors;
  std::vector<int64_t> examples = data.lines, rows;
  for (int64_t& example : examples) {
    const auto [begin, end] = rows_of(held, --example);
    for (int64_t row = begin; row < end; ++row) rows.push_back(row);
  }
  DataShape shape = shape_of_tensors(data.tensor_shapes.value());
  const Tensor x = sample_of(held.x, rows);
  shape.describe_columns(x);
  share_scale_if_picture(shape.scale, held.x, x);
  if (!held.inputs.defined()) return shape;
  const Tensor inputs = sample_of(held.inputs, held.inputs_by_step ? rows : examples);
  shape.describe_inputs(inputs);
  share_scale_if_picture(shape.input_scale, held.inputs, inputs);
  return shape;
}

}  // namespace lvzoo
