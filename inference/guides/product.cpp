#include <lvzoo/inference/guides/product.h>

namespace lvzoo {

Tensor ProductDistribution::next_parameters(const Latents& earlier, int64_t samples) const {
  return parts_.at(earlier.size()).parameters(earlier).expand({samples, examples_, -1}).flatten(0, 1).contiguous();
}

std::shared_ptr<Distribution> ProductDistribution::next_part(const Latents& earlier, int64_t samples) const {
  return parts_.at(earlier.size()).family->distribution({}, next_parameters(earlier, samples));
}

Draw ProductDistribution::draw(int64_t samples, Sampler& sampler) const {
  Latents units;
  Terms terms;
  while (units.size() < parts_.size()) {
    const Draw drawn = next_part(units, samples)->draw(1, sampler);
    units.push_back(as_units(drawn.z).reshape({samples, examples_, -1}));
    terms.push_back(total(drawn.log_prob).reshape({samples, examples_}));
  }
  return {{as_units(units)}, {total(terms)}};
}

Terms ProductDistribution::log_prob(const Latents& z) const {
  const int64_t samples = z.front().size(0);
  Latents earlier;
  Terms terms;
  for (const Latents& value : latent_.split({z.front().expand({-1, examples_, -1})})) {
    const Tensor units = as_units(value);
    const Latents rows = latent_.parts[earlier.size()].from_units(units.flatten(0, 1).unsqueeze(0));
    terms.push_back(total(next_part(earlier, samples)->log_prob(rows)).reshape({samples, examples_}));
    earlier.push_back(units);
  }
  return {total(terms)};
}

ProductFamily::ProductFamily(const LatentSpace& latent) : latent_(latent) {
  for (const LatentSpace& part : latent.parts) {
    families_.push_back(register_module("part" + std::to_string(families_.size()), default_family(part)));
    inputs_.push_back(families_.back()->inputs());
  }
}

std::shared_ptr<Distribution> ProductFamily::distribution(const Batch& batch, const Tensor& encoded) const {
  std::vector<PartParameters> fixed(families_.size());
  std::ranges::transform(encoded.split_with_sizes(inputs_, -1), fixed.begin(),
                         [](const Tensor& own) { return [own](const Latents&) { return own; }; });
  return in_turn(batch, fixed);
}

std::shared_ptr<Distribution> ProductFamily::in_turn(const Batch& batch,
                                                     const std::vector<PartParameters>& parameters) const {
  std::vector<ProductDistribution::Part> parts(families_.size());
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = {families_[i], parameters.at(i)};
  return std::make_shared<ProductDistribution>(latent_, batch.size(), std::move(parts));
}

Tensor ProductFamily::initial_inputs() const {
  std::vector<Tensor> each(families_.size());
  std::ranges::transform(families_, each.begin(), &Family::initial_inputs);
  return torch::cat(each);
}

}  // namespace lvzoo
