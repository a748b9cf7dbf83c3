#include <lvzoo/core/error.h>
#include <lvzoo/inference/standalone/by_parts.h>
#include <lvzoo/inference/strategies.h>
#include <lvzoo/models/belief_nets/sbn.h>
#include <lvzoo/models/chains/factorial_hmm.h>
#include <lvzoo/models/chains/hmm.h>
#include <lvzoo/models/chains/neural_hmm.h>
#include <lvzoo/models/discrete_vaes/discrete_vae.h>
#include <lvzoo/models/emissions/gaussian.h>
#include <lvzoo/models/emissions/poisson.h>
#include <lvzoo/models/emissions/tables.h>
#include <lvzoo/models/gaussian/crnnlm.h>
#include <lvzoo/models/gaussian/gaussian_bow.h>
#include <lvzoo/models/gaussian/vae.h>
#include <lvzoo/models/grammars/compound_pcfg.h>
#include <lvzoo/models/grammars/neural_pcfg.h>
#include <lvzoo/models/grammars/pcfg.h>
#include <lvzoo/models/mixtures/mixture.h>
#include <lvzoo/models/mixtures/rnnlm_mixture.h>
#include <lvzoo/models/state_space/linear_gaussian.h>
#include <lvzoo/models/state_space/neural_state_space.h>
#include <lvzoo/models/topics/lda.h>
#include <lvzoo/train/config/registry.h>

#include <fmt/ranges.h>

namespace lvzoo {
namespace {

template <typename Spec>
const Spec& find(const std::vector<Spec>& specs, const std::string& name, const char* what) {
  std::vector<std::string> names;
  for (const Spec& spec : specs) {
    if (spec.name == name) return spec;
    names.push_back(spec.name);
  }
  throw InputError(fmt::format("unknown {} '{}'{}\nThe choices are: {}", what, name, suggestion(name, names),
                               fmt::join(names, ", ")));
}

template <typename Spec>
void append(std::vector<Spec>& specs, Spec spec) {
  if (std::ranges::count(specs, spec.name, &Spec::name) > 0)
    throw std::invalid_argument("'" + spec.name + "' is registered already");
  if (!spec.make) throw ContractError("the spec of '" + spec.name + "' has no `make`");
  specs.push_back(std::move(spec));
}

}  // namespace

Registry Registry::built_in() {
  using namespace strategies;
  Registry registry;
  for (const auto spec :
       {Sbn::spec, Mixture::spec, RnnlmMixture::spec, Hmm::spec, NeuralHmm::spec, FactorialHmm::spec, Pcfg::spec,
        NeuralPcfg::spec, CompoundPcfg::spec, GaussianBow::spec, Crnnlm::spec, Vae::spec, DiscreteVae::bernoulli_spec,
        DiscreteVae::categorical_spec, LinearGaussian::spec, deep_markov_spec, vrnn_spec, Lda::spec}) {
    registry.add(spec());
  }
  for (const auto spec :
       {exact,     em,         vb,         enumerate, wake_sleep, rws,   reinforce, nvil, rloo,
        double_cv, arm,        disarm,     rebar,     relax,      vimco, ovis,      tvo,  straight_through,
        gumbel,    gumbel_st,  gumbel_rao, reinmax,   reparam,    flow,  iwae,      dreg, semi_amortized,
        fivo,      mean_field, gibbs,      jsa}) {
    registry.add(spec());
  }
  for (const auto spec : {bernoulli_emission, categorical_emission, gaussian_emission, poisson_emission})
    registry.add(spec());
  return registry;
}

void Registry::add(ModelSpec model) {
  if (model.modalities.empty()) throw ContractError("the spec of '" + model.name + "' has no `modalities`");
  append(models_, std::move(model));
}

void Registry::add(StrategySpec strategy) { append(strategies_, std::move(strategy)); }

void Registry::add(EmissionSpec emission) { append(emissions_, std::move(emission)); }

void Registry::add(GuideFamilySpec family) {
  GuideFamilies rivals = guide_families_;
  std::erase_if(rivals, [&](const GuideFamilySpec& other) { return other.latent != family.latent; });
  append(rivals, family);  // a name must be new only among the families over the same latent
  guide_families_.push_back(std::move(family));
}

const ModelSpec& Registry::model(const std::string& name) const { return find(models_, name, "model"); }
bool Registry::has_strategy(const std::string& name) const {
  const auto is_registered = [&](const std::string& one) {
    return std::ranges::count(strategies_, one, &StrategySpec::name) > 0;
  };
  return is_registered(name) || std::ranges::all_of(split(name, '+'), is_registered);
}

StrategySpec Registry::strategy(const std::string& name) const {
  const std::vector<std::string> names = split(name, '+');
  if (names.size() < 2 || std::ranges::count(strategies_, name, &StrategySpec::name) > 0)
    return find(strategies_, name, "strategy");
  std::vector<StrategySpec> parts(names.size());
  std::ranges::transform(names, parts.begin(),
                         [&](const std::string& part) { return find(strategies_, part, "strategy"); });
  return strategies::by_parts(parts);
}
const EmissionSpec& Registry::emission(const std::string& name) const { return find(emissions_, name, "emission"); }

}  // namespace lvzoo
