#include <lvzoo/models/data_shape.h>
#include <lvzoo/models/distributions/random.h>

#include <set>

namespace lvzoo {
namespace {

// Whole tables would take several times the data's memory.
constexpr int64_t kRowsAtOnce = 16384;

Tensor sum_by_column(const Tensor& all, const std::function<Tensor(const Tensor&)>& of_rows) {
  Tensor sums = torch::zeros({all.size(1)}, torch::kDouble);
  for (const Tensor& rows : all.split(kRowsAtOnce)) sums += of_rows(rows).to(torch::kDouble).nansum(0);
  return sums;
}

std::pair<Tensor, Tensor> mean_and_scale_of(const Tensor& all) {
  const Tensor seen = sum_by_column(all, [](const Tensor& rows) { return ~rows.isnan(); }).clamp_min(1);
  const Tensor mean = (all.nansum(0) / seen).nan_to_num();
  const Tensor squares = sum_by_column(all, [&](const Tensor& rows) { return (rows - mean).square_(); });
  const Tensor spread = (squares / seen).nan_to_num().sqrt();
  // The rounding of the mean leaves a constant column a little spread. Its scale must dwarf the rounding of float32.
  return {mean, spread.where(spread > 1e-30 + 1e-13 * mean.abs(), (1e-6 * mean.abs()).clamp_min(1))};
}

// One imagined sighting of everything keeps the frequencies away from 0 and 1. Returns each row's squared distance from
// the mean, in standard units.
Tensor take_statistics(DataShape& shape, const Tensor& all) {
  const Tensor observed = ~all.isnan(), seen = sum_by_column(observed, std::identity());
  Tensor distance = torch::zeros({all.size(0)}, torch::kDouble);
  for (DataShape& group : shape.groups)
    distance += take_statistics(group, all.index_select(1, torch::tensor(group.places)));
  if (traits_of(shape.values()).is_quantity) {
    std::tie(shape.mean, shape.scale) = mean_and_scale_of(all);
    std::vector<Tensor> parts = all.split(kRowsAtOnce);
    for (Tensor& rows : parts) rows = (rows - shape.mean).div_(shape.scale).square_().nansum(1);
    distance = torch::cat(parts);
    if (shape.values() == ValueKind::Count) shape.mean = shape.mean.where(shape.mean > 0, 0.5 / (seen + 1.0));
  } else if (shape.values() == ValueKind::Bit) {
    shape.frequency = ((all.nansum(0) + 1) / (seen + 2)).to(torch::kFloat);
  } else if (shape.values() == ValueKind::Class) {
    const Tensor counts = (shape.frequency > 0)
                              .to(torch::kDouble)
                              .scatter_add(1, all.nan_to_num().to(torch::kLong).t(), observed.to(torch::kDouble).t());
    shape.frequency = (counts / counts.sum(1, /*keepdim=*/true)).to(torch::kFloat);
  }
  return distance;
}

}  // namespace

DataShape DataShape::of(Modality modality, int64_t size, std::optional<int64_t> end) {
  if (has_vocabulary(modality)) return {modality, size, end, torch::full({size}, 1.0 / static_cast<double>(size))};
  std::vector<ValueKind> kinds(size, modality.values);
  if (modality.values == ValueKind::Mixed) {
    std::ranges::fill(kinds, ValueKind::Real);
    kinds.back() = ValueKind::Class;
  }
  return of_columns(modality.layout, kinds, std::vector<int64_t>(size, 2));
}

DataShape DataShape::of_columns(DataLayout layout, const std::vector<ValueKind>& kinds,
                                const std::vector<int64_t>& levels) {
  const std::set distinct(kinds.begin(), kinds.end());
  DataShape shape{{distinct.size() > 1 ? ValueKind::Mixed : kinds.front(), layout}, std::ssize(kinds)};
  for (const ValueKind kind : distinct.size() > 1 ? distinct : std::set<ValueKind>()) {
    std::vector<int64_t> places, own_levels;
    for (int64_t column = 0; column < shape.size; ++column) {
      if (kinds[column] != kind) continue;
      places.push_back(column);
      own_levels.push_back(levels[column]);
    }
    shape.groups.emplace_back(of_columns(layout, std::vector(places.size(), kind), own_levels)).places = places;
  }
  if (traits_of(shape.values()).is_quantity) {
    shape.mean = torch::ones({shape.size}, torch::kDouble);
    shape.scale = shape.mean.clone();
  } else if (shape.values() == ValueKind::Bit) {
    shape.frequency = torch::full({shape.size}, 0.5);
  } else if (shape.values() == ValueKind::Class) {
    const Tensor counts = torch::tensor(levels).unsqueeze(1);
    shape.frequency = (torch::arange(std::ranges::max(levels)) < counts) / counts;
  }
  return shape;
}

std::vector<DataShape> DataShape::each_group() const {
  if (!groups.empty()) return groups;
  DataShape whole = *this;
  whole.places.resize(size);
  std::iota(whole.places.begin(), whole.places.end(), 0);
  return {whole};
}

void DataShape::describe_columns(const Tensor& all) {
  constexpr int64_t kSampleValues = 1 << 18, kExtremeRows = 16;
  const Tensor distance = take_statistics(*this, all);
  std::vector<int64_t> order = Random(0).permutation(all.size(0));
  order.resize(std::min(all.size(0), std::clamp<int64_t>(kSampleValues / size, 2048, 8192)));
  Tensor rows = torch::tensor(order);
  // A few rows far from the rest can decide a fit, and a random sample would miss them.
  if (rows.size(0) < all.size(0) && distance.any().item<bool>())
    rows = torch::cat({rows, std::get<1>(distance.topk(kExtremeRows))});
  whole_sample = sample = all.index_select(0, rows);
  for (DataShape& group : groups) group.sample = sample.index_select(1, torch::tensor(group.places));
}

void DataShape::describe_inputs(const Tensor& all) {
  std::tie(input_mean, input_scale) = mean_and_scale_of(all);
  input_reach = ((all - input_mean) / input_scale).abs().nan_to_num().amax(0);
  input_is_bit = ((all == 0) | (all == 1)).all(0);
}

std::pair<Tensor, Tensor> DataShape::input_units_for_nets() const {
  return {centre_of_bits(input_mean).where(input_is_bit, input_mean), input_scale.masked_fill(input_is_bit, 1)};
}

// Adam would turn the tiny offset of a bit that never changes into huge weights, and an example in which that bit does
// change would then wreck the net. Centred exactly, the bit gets no gradient.
Tensor DataShape::centre_of_bits(const Tensor& share_on) const {
  const double rare = std::max(1e-3, 1.5 / static_cast<double>(std::max<int64_t>({examples, tokens, 4})));
  return share_on.where(share_on.minimum(1 - share_on) > (examples > 0 ? rare : 0), share_on.round());
}

}  // namespace lvzoo
