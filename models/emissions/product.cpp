#include <lvzoo/core/error.h>
#include <lvzoo/core/json_tensors.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/machine/memory.h>
#include <lvzoo/models/emissions/product.h>
#include <lvzoo/models/emissions/regressed.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

// The first two levels are <unk> and the one that the others are measured from.
std::vector<ProductEmission::Lagged> lagged_in(const std::vector<DataShape>& groups) {
  std::vector<ProductEmission::Lagged> all;
  for (const DataShape& group : groups) {
    for (int64_t i = 0; i < group.size; ++i) {
      if (group.values() != ValueKind::Class) all.push_back({group.places[i], -1, group.values()});
      const int64_t levels =
          group.values() == ValueKind::Class ? group.frequency[i].count_nonzero().item<int64_t>() : 0;
      for (int64_t level = 2; level < levels; ++level) all.push_back({group.places[i], level, group.values()});
    }
  }
  return all;
}

Tensor known_among(const Tensor& regressors, const Batch& batch) {
  const Tensor known = ~regressors.isnan().any(-1);
  return batch.is_sequence() ? known & batch.mask : known;
}

std::shared_ptr<Emission> part_for(const DataShape& group, int64_t classes, const Options& options) {
  auto part = usual_emission(group.values()).make(group, classes, options);
  return group.inputs() > 0 && !part->slopes().defined() ? regressed_emission(*part, group, options) : part;
}

}  // namespace

ProductEmission::ProductEmission(const DataShape& data, int64_t classes, const Options& options)
    : roles_(InputRoles::of(data, options)),
      width_(data.size),
      inputs_(roles_.emissions ? data.inputs() : 0),
      values_(data.values()),
      smoothing_(smoothing_in(options)),
      groups_(data.each_group()),
      lagged_(roles_.lags > 0 ? lagged_in(groups_) : std::vector<Lagged>()) {
  if (data.emission && data.emission->name != traits_of(values_).emission)
    throw InputError(fmt::format("--emission {} takes no inputs or lags", data.emission->name));
  require_memory(256 * std::pow(static_cast<double>(roles_.lags * std::ssize(lagged_)), 2),
                 fmt::format("--lags {}", roles_.lags));
  std::vector<DataShape> sources(inputs_ > 0 ? 1 : 0, data);
  if (!lagged_.empty()) {
    DataShape lag;
    lag.describe_inputs(
        as_regressors(data.whole_sample.defined() ? data.whole_sample : torch::zeros({1, width_}, torch::kDouble)));
    sources.insert(sources.end(), roles_.lags, lag);
  }
  const auto joined = [&](Tensor DataShape::* field) {
    std::vector<Tensor> pieces(sources.size());
    std::ranges::transform(sources, pieces.begin(), field);
    return pieces.empty() ? Tensor() : torch::cat(pieces);
  };
  if (!sources.empty())
    units_ = register_module(
        "units", std::make_shared<Standardizer>(joined(&DataShape::input_mean), joined(&DataShape::input_scale)));

  for (DataShape& group : groups_) {
    // The rows that seed a start differ from one start to the next.
    group.sample = data.sample.defined() ? data.sample.index_select(1, torch::tensor(group.places)) : Tensor();
    group.input_mean = joined(&DataShape::input_mean);
    group.input_reach = joined(&DataShape::input_reach);
    parts_.push_back(register_module(traits_of(group.values()).plural, part_for(group, classes, options)));
    natural_shapes_.push_back(parts_.back()->natural_parameters().sizes().vec());
    if (group.values() == ValueKind::Class) levels_ = group.frequency.size(1);
  }
}

Tensor ProductEmission::as_regressors(const Tensor& vectors) const {
  std::vector<Tensor> each;
  each.reserve(lagged_.size());
  for (const auto& [column, level, kind] : lagged_) {
    const Tensor x = vectors.select(-1, column).to(torch::kDouble);
    each.push_back(kind == ValueKind::Class   ? (x == level).to(torch::kDouble).where(~x.isnan(), x)
                   : kind == ValueKind::Count ? x.log1p()
                                              : x);
  }
  return torch::stack(each, -1);
}

// NaN where a lag is not known.
Tensor ProductEmission::standard_regressors(const Tensor& inputs, const std::vector<Tensor>& lags,
                                            torch::IntArrayRef rows) const {
  std::vector<int64_t> shape = rows.vec();
  shape.push_back(inputs_);
  std::vector<Tensor> pieces{inputs.defined() && inputs_ > 0 ? inputs
                                                             : units_->centre().narrow(0, 0, inputs_).expand(shape)};
  for (size_t lag = 0; lag < lags.size() && !lagged_.empty(); ++lag) pieces.push_back(as_regressors(lags[lag]));
  return units_->standardize(torch::cat(pieces, -1));
}

Context ProductEmission::for_parts(const Context& context) const {
  const Tensor& any = context.past.empty() ? context.inputs : context.past.back();
  if (!units_ || !any.defined()) return {};
  std::vector<Tensor> lags(roles_.lags, torch::full({any.size(0), width_}, NAN, options().dtype(torch::kDouble)));
  std::copy_n(context.past.rbegin(), std::min(context.past.size(), lags.size()), lags.begin());
  return {standard_regressors(context.inputs, lags, {any.size(0)}).nan_to_num()};
}

Tensor ProductEmission::natural_parameters() const {
  std::vector<Tensor> each(parts_.size());
  std::ranges::transform(parts_, each.begin(),
                         [](const auto& part) { return part->natural_parameters().flatten(1).to(torch::kDouble); });
  return torch::cat(each, 1);
}

std::vector<Tensor> ProductEmission::by_part(const Tensor& natural) const {
  std::vector<Tensor> each;
  each.reserve(parts_.size());
  for (int64_t first = 0; const auto& shape : natural_shapes_) {
    const int64_t count = c10::multiply_integers(shape) / shape.front();
    each.push_back(natural.narrow(1, std::exchange(first, first + count), count).reshape(shape));
  }
  return each;
}

Tensor ProductEmission::regressors_of(const Batch& batch) const {
  const Tensor x =
      batch.observed.defined() ? batch.x.to(torch::kDouble).where(batch.observed, NAN) : batch.x.to(torch::kDouble);
  std::vector<Tensor> lags(roles_.lags);
  for (int64_t lag = 1; lag <= roles_.lags; ++lag)
    lags[lag - 1] = torch::constant_pad_nd(x, {0, 0, lag, 0}, NAN).narrow(1, 0, x.size(1));
  return standard_regressors(batch.inputs, lags, x.sizes().slice(0, x.dim() - 1));
}

Tensor ProductEmission::scored_steps(const Batch& batch) const {
  if (lagged_.empty()) return {};
  const Tensor known = known_among(regressors_of(batch), batch);
  return batch.observed.defined() ? known & batch.observed.any(-1) : known;
}

Tensor ProductEmission::log_prob(const Batch& batch, const Tensor& natural) const {
  Batch own = batch;
  Tensor scored;
  if (units_) {
    const Tensor regressors = regressors_of(batch);
    scored = known_among(regressors, batch).unsqueeze(-1);
    own.inputs = regressors.where(scored, 0);
  }
  const torch::Dtype type = options().dtype().toScalarType();
  const std::vector<Tensor> naturals = by_part(natural);
  Tensor sum;
  for (size_t i = 0; i < parts_.size(); ++i) {
    const Tensor scores =
        parts_[i]
            ->log_prob(own.group(groups_[i], type), parts_[i]->is_table() ? naturals[i].to(type) : naturals[i])
            .to(type);
    sum = sum.defined() ? sum + scores : scores;
  }
  return scored.defined() ? sum.where(scored, 0) : sum;
}

Tensor ProductEmission::sample(const Tensor& classes, Random& random, double temperature) const {
  return sample_after({}, classes.flatten(), random, temperature).unflatten(0, classes.sizes());
}

Tensor ProductEmission::sample_after(const Context& context, const Tensor& classes, Random& random,
                                     double temperature) const {
  const Tensor x = torch::empty({classes.size(0), width_}, options().dtype(torch::kDouble));
  const Context own = for_parts(context);
  for (size_t i = 0; i < parts_.size(); ++i) {
    x.index_copy_(1, torch::tensor(groups_[i].places).to(x.device()),
                  parts_[i]->sample_after(own, classes, random, temperature).to(torch::kDouble));
  }
  return typed_values(x, values_, options().dtype().toScalarType());
}

Tensor ProductEmission::assembled(const std::function<Tensor(const Emission&, const DataShape&)>& of_part,
                                  bool has_levels, double absent) const {
  Tensor all;
  for (size_t i = 0; i < parts_.size(); ++i) {
    Tensor own = of_part(*parts_[i], groups_[i]);
    if (!own.defined()) continue;
    if (has_levels && own.dim() == 3) own = own.unsqueeze(3);
    std::vector<int64_t> shape = own.sizes().vec();
    shape[2] = width_;
    if (has_levels) shape[3] = levels_;
    if (!all.defined()) all = torch::full(shape, absent, options().dtype(torch::kDouble));
    (has_levels ? all.narrow(3, 0, own.size(3)) : all)
        .index_copy_(2, torch::tensor(groups_[i].places).to(all.device()), own.to(torch::kDouble));
  }
  return all;
}

Expected ProductEmission::expected_after(const Context& context) const {
  const torch::NoGradGuard no_gradient;
  const Context own = for_parts(context);
  return {assembled([&](const Emission& part, const DataShape&) { return part.expected_after(own).means; },
                    /*has_levels=*/values_ == ValueKind::Class || values_ == ValueKind::Mixed, 0),
          assembled([&](const Emission& part, const DataShape&) { return part.expected_after(own).variances; }, false,
                    NAN)};
}

Tensor ProductEmission::deviations() const {
  const Tensor all = assembled(
      [](const Emission& part, const DataShape&) {
        const Tensor own = part.deviations();
        return own.defined() ? own.detach().unsqueeze(0) : own;
      },
      false, NAN);
  return all.defined() ? all.squeeze(0) : all;
}

Tensor ProductEmission::correlations() const {
  for (size_t i = 0; i < parts_.size(); ++i) {
    const Tensor own = parts_[i]->correlations();
    if (!own.defined()) continue;
    const Tensor places = torch::tensor(groups_[i].places).to(own.device());
    return own.new_full({own.size(0), width_, width_}, NAN)
        .index_put_({torch::indexing::Slice(), places.unsqueeze(1), places}, own);
  }
  return {};
}

Tensor ProductEmission::slopes() const {
  if (!units_) return {};
  return assembled([](const Emission& part, const DataShape&) { return part.slopes().detach().unsqueeze(0); }, true, 0)
             .squeeze(0) /
         units_->scale();
}

Tensor ProductEmission::degenerate() const {
  for (size_t i = 0; i < parts_.size(); ++i) {
    const Tensor pairs = parts_[i]->degenerate();
    if (!pairs.defined()) continue;
    // The column -1 stays so.
    const Tensor places = torch::constant_pad_nd(torch::tensor(groups_[i].places), {0, 1}, -1).to(pairs.device());
    return torch::stack({pairs.select(1, 0), places.index({pairs.select(1, 1)})}, 1);
  }
  return {};
}

int64_t ProductEmission::free_parameters() const {
  int64_t count = 0;
  for (const auto& part : parts_) count += part->free_parameters();
  return count;
}

double ProductEmission::footprint() const {
  double bytes = 0;
  for (const auto& part : parts_) bytes += part->footprint();
  return bytes;
}

Json ProductEmission::tables() const {
  Json all;
  for (size_t i = 0; i < parts_.size(); ++i) {
    Json& group = all["groups"].emplace_back(Json{{"places", groups_[i].places}});
    group.update(parts_[i]->tables());
  }
  if (units_) all.update({{"regressor_means", to_json(units_->centre())}, {"emission_slopes", to_json(slopes())}});
  return all;
}

void ProductEmission::maximize(const Tensor& statistics) {
  const std::vector<Tensor> each = by_part(statistics);
  for (size_t i = 0; i < parts_.size(); ++i) {
    const Tensor logits = parts_[i]->table_logits();
    if (!logits.defined()) {
      parts_[i]->maximize(each[i]);
      continue;
    }
    const Tensor counts = each[i].to(logits.dtype()).contiguous(), earlier = logits.clone();
    kernels::set_to_log_counts(logits, counts, smoothing_);
    logits.copy_(logits.where(counts.any(-1, /*keepdim=*/true), earlier));
  }
}

}  // namespace lvzoo
