#include <lvzoo/models/trivial_model.h>

#include <numbers>

namespace lvzoo {
namespace {

Tensor log_prob_of_each_value(const Tensor& parameters, ValueKind values, const Batch& batch) {
  const Tensor& x = batch.x;
  switch (values) {
    case ValueKind::Bit:
      return parameters.where(x > 0, 1 - parameters).log();
    case ValueKind::Token:
      return parameters.index({x}).log();
    case ValueKind::Real:
      return -((x - parameters[0]) / parameters[1]).square() / 2 -
             (std::sqrt(2 * std::numbers::pi) * parameters[1]).log();
    case ValueKind::Count:
      return x * parameters.log() - parameters - (x + 1).lgamma();
    case ValueKind::Class:
      return parameters.index({torch::arange(x.size(-1), x.options()), x}).log();
    case ValueKind::Mixed:
    case ValueKind::Tensor:
      break;
  }
  throw std::logic_error("mixed columns are scored group by group");
}

}  // namespace

Tensor trivial_parameters(const DataShape& data) {
  if (is_tensor(data.modality)) return {};
  std::vector<Tensor> by_group(data.groups.size());
  std::ranges::transform(data.groups, by_group.begin(),
                         [](const DataShape& group) { return trivial_parameters(group).flatten(); });
  if (!by_group.empty()) return torch::cat(by_group);
  if (data.values() == ValueKind::Real) return torch::stack({data.mean, data.scale});
  return traits_of(data.values()).is_quantity ? data.mean : data.frequency;
}

Tensor trivial_log_prob(const DataShape& data, const Tensor& parameters, const Batch& batch) {
  const Tensor all = parameters.to(batch.x.device(), torch::kDouble);
  Tensor sum = torch::zeros({batch.size()}, all.options());
  int64_t first = 0;
  for (const DataShape& group : data.groups) {
    const Tensor like = trivial_parameters(group);
    sum += trivial_log_prob(group, all.narrow(0, first, like.numel()).view(like.sizes()),
                            batch.group(group, torch::kDouble));
    first += like.numel();
  }
  if (!data.groups.empty()) return sum;
  Tensor each = log_prob_of_each_value(all, data.values(), batch);
  if (batch.observed.defined())
    each = each.where(batch.observed, batch.end ? std::log1p(-all[*batch.end].item<double>()) : 0);
  if (each.dim() > 2) each = each.sum(2);
  return (batch.is_sequence() ? each.where(batch.mask, 0) : each).sum(1);
}

}  // namespace lvzoo
