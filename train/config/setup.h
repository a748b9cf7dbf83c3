#pragma once

#include <lvzoo/inference/standalone/estimator.h>
#include <lvzoo/train/config/entry.h>
#include <lvzoo/train/config/registry.h>

namespace lvzoo {

// A model, a strategy that fits it, and a checked value for every option that applies to the pair.
struct Setup {
  ModelSpec model;
  StrategySpec strategy;
  std::string inference;  // the entry as typed, such as "vimco:samples=5"
  Options options;
  GuideFamilies guide_families = built_in_guide_families();
  std::vector<std::string> warnings;  // about options that were given and have no effect
  // The defaults that change if the data turns out to be of another kind than the model's first.
  std::map<Modality, Options> defaults_by_data;
  std::optional<ValueKind> values;  // once the data is known
  OwnEncoder own_encoder;

  // The setup once the kind of data is known.
  Setup for_data(Modality modality) const;
  // Sets these options, whatever the kind of data.
  void set(const Options& changes);
  // The options that are `auto`, and that fitting will decide by BIC.
  std::vector<std::string> undecided() const;
  bool uses_guide() const { return strategy.uses_guide(options); }
  // Empty unless the model, the strategy or the encoder is code from outside the program.
  std::string outside_code() const {
    return model.code + strategy.code + (has_own_encoder(options) ? own_encoder.code : "");
  }
  bool frozen() const { return options.text("freeze") == "model"; }
  double guide_learning_rate() const { return options.real(options.real("guide-lr") > 0 ? "guide-lr" : "lr"); }
};

// From weakest to strongest: the declared defaults, the model's, the strategy's, `given`, and the entry's own.
// Options in `given` that do not apply are ignored. Throws an InputError, before any data is read, if a value is bad
// or the pair is refused.
Setup resolve(const Registry& registry, const std::string& model, const std::string& entry, const Options& given,
              std::optional<Modality> known = {});

// Why resolve would refuse the pair, if it would.
Refusal refusal(const Registry& registry, const std::string& model, const std::string& entry, const Options& given);

// What `train` uses when no strategy is named: collapsed Gibbs, closed-form EM, or exact gradients where those are
// cheap, or else fivo, reparam or rws; for a product of latents, an estimator for each part.
std::string recommended_strategy(const Registry& registry, const std::string& model, const Options& given);

// The entries of a comma-separated list; "all" stands for every strategy that fits.
std::vector<std::string> entries(const Registry& registry, const std::string& model, const std::string& list,
                                 const Options& given);

// The strategy of an entry, with its own options and no others, for an Estimator.
StrategyChoice strategy_choice(const Registry& registry, const std::string& entry);

// The latent of the model at these options.
LatentSpace latent_of(const Setup& setup);

// Whether the strategy takes no gradient steps on this model.
bool updates_in_closed_form(const Setup& setup);

// What a run of the setup, with these `stored` options, made of Setup::undecided.
Options decided_in(const Options& stored, const Setup& setup);

// Those of the setup's options that describe the model, the guide, the data and the machine.
Options options_for_other_strategies(const Setup& setup);

// Those of a run's options that describe its guide, and hold for any strategy.
Options guide_shape(const Options& options, const GuideFamilies& families);

// Throws an InputError if something in `given`, other than the command's own options, applies to none of the setups.
void require_applicable(const Options& given, const std::vector<Setup>& setups, const std::vector<std::string>& own);

// The value of an option without which a command cannot run.
const std::string& required(const Options& given, const std::string& name);

// Builds under a seed. LibTorch's modules draw their weights from one global generator, so this takes a lock,
// and leaves the generator as it was. The generator of `device` is seeded and put back too.
void with_initial_seed(uint64_t seed, const std::function<void()>& build, torch::Device device = torch::kCPU);

}  // namespace lvzoo
