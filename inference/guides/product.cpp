#include <lvzoo/inference/guides/product.h>

namespace lvzoo {
namespace {

// The parts form one layer, since the likelihood depends on them all.
class IndependentParts : public Distribution {
 public:
  IndependentParts(LatentSpace latent, std::vector<std::shared_ptr<Distribution>> parts)
      : latent_(std::move(latent)), parts_(std::move(parts)) {}

  Draw draw(int64_t samples, Sampler& sampler) const override {
    Latents units;
    Terms terms;
    for (const auto& part : parts_) {
      const Draw drawn = part->draw(samples, sampler);
      units.push_back(as_units(drawn.z));
      terms.push_back(total(drawn.log_prob));
    }
    return {{as_units(units)}, {total(terms)}};
  }

  Terms log_prob(const Latents& z) const override {
    const std::vector<Latents> values = latent_.split(z);
    Terms terms(parts_.size());
    for (size_t i = 0; i < parts_.size(); ++i) terms[i] = total(parts_[i]->log_prob(values[i]));
    return {total(terms)};
  }

 private:
  LatentSpace latent_;
  std::vector<std::shared_ptr<Distribution>> parts_;
};

class ProductFamily : public Family {
 public:
  ProductFamily(const LatentSpace& latent, const Options& options) : latent_(latent) {
    const GuideFamilies known = built_in_guide_families();
    for (const LatentSpace& part : latent.parts) {
      auto family = std::ranges::find(known, part.kind, &GuideFamilySpec::latent)->make(part, options);
      inputs_.push_back(family->inputs());
      families_.push_back(register_module("part" + std::to_string(families_.size()), std::move(family)));
    }
  }

  std::shared_ptr<Distribution> distribution(const Batch& batch, const Tensor& encoded) const override {
    const std::vector<Tensor> own = encoded.split_with_sizes(inputs_, -1);
    std::vector<std::shared_ptr<Distribution>> parts(families_.size());
    for (size_t i = 0; i < parts.size(); ++i) parts[i] = families_[i]->distribution(batch, own[i].contiguous());
    return std::make_shared<IndependentParts>(latent_, std::move(parts));
  }

  int64_t inputs() const override { return c10::sum_integers(inputs_); }

  Tensor initial_inputs() const override {
    std::vector<Tensor> each(families_.size());
    std::ranges::transform(families_, each.begin(), &Family::initial_inputs);
    return torch::cat(each);
  }

 private:
  LatentSpace latent_;
  std::vector<std::shared_ptr<Family>> families_;
  std::vector<int64_t> inputs_;
};

}  // namespace

std::shared_ptr<Family> product_family(const LatentSpace& latent, const Options& options) {
  return std::make_shared<ProductFamily>(latent, options);
}

}  // namespace lvzoo
