#include <lvzoo/core/error.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/inference/guides/families.h>
#include <lvzoo/inference/guides/flows.h>
#include <lvzoo/inference/guides/product.h>
#include <lvzoo/inference/guides/tilted.h>
#include <lvzoo/models/distributions/bernoulli.h>
#include <lvzoo/models/distributions/categorical.h>
#include <lvzoo/models/distributions/markov_chain.h>
#include <lvzoo/models/structures/tree_distribution.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

// A logit that is never drawn, and that a relaxed sample can still be differentiated through.
constexpr double kRuledOutLogit = -1e4;

class BernoulliStack : public Distribution {
 public:
  // `encoded` holds the first layer's logits, and then any shifts of the others'.
  BernoulliStack(std::vector<Tensor> encoded, std::vector<std::shared_ptr<Dense>> upward, double activity)
      : first_logits_(encoded.front()), encoded_(std::move(encoded)), upward_(std::move(upward)), activity_(activity) {}

  Draw draw(int64_t samples, Sampler& sampler) const override {
    Draw draw = Bernoulli(first_logits_).draw(samples, sampler);
    for (size_t l = 0; l < upward_.size(); ++l) {
      const Tensor logits = logits_above(l, draw.z.back());
      draw.z.push_back(sampler.bits(logits, logits.sizes()));
      draw.log_prob.push_back(Bernoulli(logits).log_density(draw.z.back()));
    }
    return draw;
  }

  Terms log_prob(const Latents& z) const override {
    if (z.size() != upward_.size() + 1) {
      throw ContractError(
          fmt::format("the z given to q has the wrong shape: it holds {} tensor(s), and q has {} layer(s)", z.size(),
                      upward_.size() + 1));
    }
    Terms terms{Bernoulli(first_logits_).log_density(z.front())};
    for (size_t l = 0; l < upward_.size(); ++l) terms.push_back(Bernoulli(logits_above(l, z[l])).log_density(z[l + 1]));
    return terms;
  }

  // Of the first layer; those above depend on the draw.
  NamedTensors parameter_tensors() const override { return {{"logits", first_logits_}}; }
  Tensor exact_kl(const Distribution& other) const override {
    return upward_.empty() ? Bernoulli(first_logits_).exact_kl(other) : Tensor();
  }

 private:
  Tensor logits_above(size_t layer, const Tensor& z) const {
    const Tensor logits = upward_[layer]->forward(kernels::shifted(z, -activity_));
    return encoded_.size() > 1 ? logits + encoded_[layer + 1] : logits;
  }

  Tensor first_logits_;
  std::vector<Tensor> encoded_;
  std::vector<std::shared_ptr<Dense>> upward_;
  double activity_;
};

}  // namespace

BitLayers::BitLayers(const LatentSpace& latent)
    : encoded_sizes_(latent.has_inputs_on_top ? latent.sizes : std::vector{latent.sizes.front()}),
      activity_(latent.activity) {
  const std::vector<int64_t>& sizes = latent.sizes;
  for (size_t l = 1; l < sizes.size(); ++l) {
    upward_.push_back(register_module("layer" + std::to_string(l),
                                      std::make_shared<Dense>(sizes[l - 1], sizes[l], 0.5, initial_logits(sizes[l]))));
  }
}

std::shared_ptr<Distribution> BitLayers::distribution(const Batch& /*batch*/, const Tensor& encoded) const {
  return std::make_shared<BernoulliStack>(
      encoded_sizes_.size() > 1 ? torch::split_with_sizes_copy(encoded, encoded_sizes_, 1) : std::vector{encoded},
      upward_, activity_);
}

Tensor BitLayers::initial_inputs() const {
  return torch::constant_pad_nd(initial_logits(encoded_sizes_.front()), {0, inputs() - encoded_sizes_.front()});
}

std::shared_ptr<Distribution> OneCategory::distribution(const Batch& batch, const Tensor& encoded) const {
  return std::make_shared<Categorical>(batch.clamped(encoded, kRuledOutLogit));
}

std::shared_ptr<Distribution> SeveralCategories::distribution(const Batch& /*batch*/, const Tensor& encoded) const {
  return std::make_shared<IndependentCategories>(encoded.unflatten(1, latent_.sizes));
}

Chains::Chains(int64_t chains, int64_t states, bool linked) : chains_(chains), states_(states) {
  if (linked) transition_ = register_parameter("transition", initial_weights({chains, states, states}, 0));
}

std::shared_ptr<Distribution> Chains::distribution(const Batch& batch, const Tensor& encoded) const {
  const Tensor logits = batch.clamped(encoded, kRuledOutLogit);
  return std::make_shared<MarkovChain>(logits.unflatten(2, {chains_, states_}).transpose(1, 2), transition_,
                                       batch.mask);
}

LabelledSpans::LabelledSpans(const LatentSpace& latent) : symbols_(latent.units()), trees_(latent.trees) {
  const int64_t branching = trees_.branching > 0 ? trees_.branching : symbols_;
  binary_ = register_parameter("binary", initial_weights({branching, symbols_, symbols_}, 0));
  phrases_ = register_module("phrases", std::make_shared<Dense>(kSpanFeatures, branching, 0.1));
}

// The root needs no scores of its own, since the whole sentence is a span.
std::shared_ptr<Distribution> LabelledSpans::distribution(const Batch& batch, const Tensor& encoded) const {
  const Tensor words = batch.lengths - trees_.ends;
  const auto parts =
      encoded.narrow(1, 0, words.max().item<int64_t>()).split_with_sizes({symbols_, kSpanFeatures, kSpanFeatures}, 2);
  const Tensor silent = torch::arange(symbols_, encoded.device()) < trees_.first_emitting;
  const Tensor rules = binary_ - binary_.detach().max();  // every tree of a sentence has as many rules
  return std::make_shared<TreeDistribution>(
      Tree(torch::zeros({symbols_}, encoded.options()), rules, parts[0].masked_fill(silent, kLogZero), words,
           phrases_->forward((parts[1].unsqueeze(2) + parts[2].unsqueeze(1)).relu())));
}

std::shared_ptr<Distribution> DiagonalGaussians::distribution(const Batch& /*batch*/, const Tensor& encoded) const {
  const auto halves = encoded.chunk(2, 1);
  return std::make_shared<Gaussian>(halves[0], halves[1]);
}

GuideFamilies built_in_guide_families() {
  const auto chains = [](const char* name, bool linked) {
    return GuideFamilySpec{
        .name = name,
        .latent = LatentKind::Chains,
        .make = [linked](const LatentSpace& latent,
                         const Options&) { return std::make_shared<Chains>(latent.sizes[0], latent.sizes[1], linked); },
        .script = "# uses: guide_chains"};
  };
  const auto flow = [](const char* name, std::shared_ptr<Family> (*make)(int64_t dimensions, int64_t depth)) {
    return GuideFamilySpec{
        .name = name,
        .latent = LatentKind::Gaussian,
        .make = [make](const LatentSpace& latent,
                       const Options& options) { return make(latent.units(), options.integer("flow-depth")); },
        .options = {Option::integer("flow-depth", 2, 1, "steps in a planar or iaf guide")},
        .script = "# uses: guide_gaussian"};
  };
  const auto steps = [](const char* name, bool smooths) {
    return GuideFamilySpec{
        .name = name,
        .latent = LatentKind::Trajectory,
        .make = [smooths](const LatentSpace& latent,
                          const Options&) { return std::make_shared<TiltedSteps>(latent.units(), smooths); },
        .script = "# uses: score_particles",
        .reads_ahead = smooths};
  };
  return {
      {.name = "factorized",
       .latent = LatentKind::Bits,
       .make = [](const LatentSpace& latent, const Options&) { return std::make_shared<BitLayers>(latent); },
       .analytic_kl = true,
       .script = "# uses: guide_bits"},
      {.name = "factorized",
       .latent = LatentKind::Category,
       .make = [](const LatentSpace& latent, const Options&) { return std::make_shared<OneCategory>(latent.units()); },
       .analytic_kl = true},
      {.name = "factorized",
       .latent = LatentKind::Categories,
       .make = [](const LatentSpace& latent, const Options&) { return std::make_shared<SeveralCategories>(latent); },
       .analytic_kl = true,
       .script = "# uses: guide_categories"},
      chains("chain", /*linked=*/true),
      chains("factorized", /*linked=*/false),
      {.name = "tree",
       .latent = LatentKind::Tree,
       .make = [](const LatentSpace& latent, const Options&) { return std::make_shared<LabelledSpans>(latent); },
       // Its rules are bare scores, which must move by several nats before a grammar can learn from its samples.
       .defaults = {{"guide-lr", "0.03"}}},
      {.name = "factorized",
       .latent = LatentKind::Gaussian,
       .make = [](const LatentSpace& latent,
                  const Options&) { return std::make_shared<DiagonalGaussians>(latent.units()); },
       .analytic_kl = true,
       .script = "# uses: guide_gaussian"},
      flow("planar", planar_flow),
      flow("iaf", autoregressive_flow),
      {.name = "factorized",
       .latent = LatentKind::Product,
       .make = [](const LatentSpace& latent, const Options&) { return std::make_shared<ProductFamily>(latent); }},
      steps("smoothing", /*smooths=*/true),
      steps("filtering", /*smooths=*/false),
      {.name = "dirichlet",
       .latent = LatentKind::Proportions,
       .make = [](const LatentSpace& latent,
                  const Options&) { return std::make_shared<CountedProportions>(latent.units()); },
       .analytic_kl = true},
  };
}

}  // namespace lvzoo
