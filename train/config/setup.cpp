#include <lvzoo/core/error.h>
#include <lvzoo/inference/guides/encoders.h>
#include <lvzoo/models/emissions/tables.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/config/setup.h>

#include <c10/util/ScopeExit.h>
#include <fmt/ranges.h>

#include <mutex>

namespace lvzoo {
namespace {

// A model of the right structure on the least possible data, which is all that a refusal looks at.
std::shared_ptr<Model> probe(const ModelSpec& spec, const Options& options, std::optional<Modality> asked) {
  const bool takes_asked = asked && std::ranges::count(spec.modalities, *asked) > 0;
  const bool needs_columns = !options.text("inputs").empty() || InputRoles::of({}, options).lags > 0;
  const auto first =
      std::ranges::find_if(spec.modalities, [&](Modality each) { return !needs_columns || !has_vocabulary(each); });
  const Modality usual = first != spec.modalities.end() ? *first : spec.modalities.front();
  DataShape shape = DataShape::of(takes_asked ? *asked : usual, spec.probe_size, 1);
  if (!options.text("inputs").empty()) shape.describe_inputs(torch::zeros({1, 1}, torch::kDouble));
  std::shared_ptr<Model> model;
  with_initial_seed(0, [&] { model = spec.make(shape, options); });
  return model;
}

// The spec as --emission makes it: for the data that the emission suits, and with that emission.
ModelSpec with_emission(ModelSpec spec, const Registry& registry, const Options& options) {
  const Option* option = find_option(spec.options, "emission");
  if (option == nullptr || std::ranges::none_of(spec.modalities, has_typed_columns)) return spec;
  const std::string name = completed(options, {*option}).text(option->name);
  const std::string covariance = options.has("covariance") ? options.text("covariance") : kAuto;
  if (name != "gaussian" && name != kAuto && spec.takes_any_emission() && covariance != kAuto &&
      covariance != "diagonal")
    throw InputError("--covariance needs --emission gaussian");
  const auto is_given = [&](const char* other) {
    return options.has(other) && !options.text(other).empty() && options.text(other) != "0";
  };
  if (is_given("inputs") || (is_given("lags") && find_option(spec.options, "lags") != nullptr))
    std::erase_if(spec.modalities, has_vocabulary);
  if (name == option->fallback) return spec;
  const auto emission = std::make_shared<const EmissionSpec>(registry.emission(name));
  // --column-types makes other kinds of column beside those of --emission.
  std::erase_if(spec.modalities, [&](Modality modality) {
    return std::ranges::count(emission->values, modality.values) == 0 &&
           (!is_given("column-types") || has_vocabulary(modality));
  });
  if (spec.modalities.empty())
    throw InputError(fmt::format("--emission {} gives values of a kind that {} does not take", name, spec.name));
  if (!spec.takes_any_emission()) return spec;

  // On bits and on text, these two are the model's own default.
  const bool is_default = name == bernoulli_emission().name || name == categorical_emission().name;
  spec.make = [make = spec.make, emission, is_default](DataShape data, const Options& values) {
    const bool suits = std::ranges::count(emission->values, data.values()) > 0;
    if (suits && (!is_default || has_typed_columns(data.modality))) data.emission = emission;
    return make(data, values);
  };
  spec.sums_out_missing = spec.sums_out_missing && emission->sums_out_missing;
  return spec;
}

std::vector<std::string> names_in(const Options& options) {
  std::vector<std::string> names;
  for (const auto& [name, value] : options.values()) names.push_back(name);
  return names;
}

bool has_analytic_kl(const Setup& setup, const Model& model) {
  const GuideFamilySpec* family = chosen_family(model, setup.options, setup.guide_families);
  return family != nullptr && family->analytic_kl && model.prior_distribution() != nullptr;
}

Refusal why_not(const Setup& setup, const Model& model, const Options& chosen) {
  const Options& options = setup.options;
  if (const auto reason = model.latent().why_invalid_for(model.data().modality)) return reason;
  if (const auto reason = setup.strategy.refusal(model, options)) return reason;
  if (setup.uses_guide() || options.text("guide") != "auto") {
    if (const auto reason = why_no_guide(model, options, setup.guide_families)) return reason;
  }
  if (setup.uses_guide() && encoder_table().parse(options).kind == EncoderKind::None) return "it needs an encoder";
  if (setup.frozen() && !setup.uses_guide()) return "it has no guide, so --freeze model leaves nothing to train";
  const bool analytic = has_analytic_kl(setup, model);
  if (setup.strategy.needs_analytic_kl(options) && !analytic) {
    return "the KL of this q from this prior has no closed form; it has one for a diagonal Gaussian, a category, or a "
           "single layer of independent bits";
  }
  if (chosen.has("free-bits") && options.real("free-bits") > 0 && !(analytic && model.latent().is_continuous())) {
    return "--free-bits needs the KL of each dimension in closed form, as a diagonal Gaussian q gives it";
  }
  return std::nullopt;
}

// Rates, weights and pseudo-counts meet tensors.
void require_float32_range(const Options& options, const std::vector<Option>& declared) {
  for (const Option& option : declared) {
    if (option.type == OptionType::Real && options.text(option.name) != kAuto &&
        options.real(option.name) > std::numeric_limits<float>::max())
      throw InputError(fmt::format("--{} {} is too large for float32", option.name, options.text(option.name)));
  }
}

// A mixture or an HMM of a table has few parameters, so all the rows fit them, and BIC can choose how many there are.
Options table_defaults(const ModelSpec& spec, const Model& model) {
  const Emission* emission = model.emission();
  if (emission == nullptr || has_vocabulary(model.data().modality)) return {};
  Options defaults{{"holdout", "0"}};
  const Option* size = find_option(spec.options, spec.labelled_option);
  if (size != nullptr && size->accepts(kAuto) &&
      (has_typed_columns(model.data().modality) || model.data().inputs() > 0) &&
      (emission->is_table() || emission->can_maximize()))
    defaults.set(size->name, kAuto);
  return defaults;
}

// `plain` has what is `chosen`, and the declared defaults of the rest.
Options defaults_for(const Setup& setup, const Model& model, const Options& plain, const Options& chosen) {
  const RunSettings settings = RunSettings::parse(plain);
  Options defaults = setup.model.defaults ? setup.model.defaults(plain) : Options();
  defaults = defaults.with(table_defaults(setup.model, model));
  if (setup.strategy.defaults) defaults = defaults.with(setup.strategy.defaults(model, plain));
  if (const GuideFamilySpec* family = chosen_family(model, plain, setup.guide_families);
      family != nullptr && setup.strategy.uses_guide(plain))
    defaults = family->defaults.with(defaults);
  if (settings.source.supervised) {
    if (setup.model.labelled_option.empty()) {
      throw InputError(
          fmt::format("--supervised needs a mixture, an hmm or a neural-hmm, whose latent a label can name, and not {}",
                      setup.model.name));
    }
    defaults.set(setup.model.labelled_option, "1");  // Run::build raises it to the number of labels
  }
  if (settings.training.frozen) {
    // Only the guide learns, so --lr is its rate, and it must see the model and the ELBO as they are scored.
    defaults = defaults.with({{"dropout", "0"}, {"word-dropout", "0"}, {"kl-annealing", "none"}, {"free-bits", "0"}});
    if (chosen.has("lr")) defaults.erase("guide-lr");
  }
  if (chosen.has("patience")) defaults.set("patience-share", "0");
  if ((settings.training.schedule == Schedule::Cosine || settings.training.patience == 0) && !defaults.has("epochs"))
    defaults.set("epochs", std::to_string(kUsualEpochs));
  if (settings.training.max_seconds > 0 || settings.training.steps > 0) defaults = defaults.with(no_epoch_limits());
  return defaults;
}

Options changed_from(const Options& before, const Options& after) {
  Options changed;
  for (const auto& [name, value] : after.values()) {
    if (value != before.text(name)) changed.set(name, value);
  }
  return changed;
}

std::vector<Option> options_of_an_entry(const Setup& setup) {
  return joined({training_options(), collapse_options(), guide_options(setup.guide_families), setup.strategy.options});
}

std::vector<Option> declared_options(const Setup& setup) {
  return joined({source_options(), reading_options(), scoring_options(), machine_options(), options_of_an_entry(setup),
                 setup.model.options});
}

// What the entry sets for itself, which must be its own to set.
Options checked_entry_options(const Setup& setup) {
  const std::string& entry = setup.inference;
  const std::vector<Option> allowed = options_of_an_entry(setup);
  Options own = entry_options(entry);
  for (const auto& [name, value] : own.values()) {
    // --init brings a vocabulary and sizes with it.
    if (find_option(allowed, name) != nullptr && name != "init") continue;
    if (find_option(declared_options(setup), name) != nullptr) {
      throw InputError(
          fmt::format("'{}': --{} must be the same for every strategy, so give it as a flag", entry, name));
    }
    throw InputError(fmt::format("'{}': {} has no option '{}'{}{}{}", entry, setup.strategy.name, name,
                                 suggestion(name, names_in(completed({}, allowed))),
                                 setup.strategy.options.empty() ? "" : "\nIts own options are: ",
                                 fmt::join(names_in(completed({}, setup.strategy.options)), ", ")));
  }
  return own;
}

// Gives every option its value. Returns the small model that the defaults were chosen for.
std::shared_ptr<Model> fill_options(Setup& setup, const Options& chosen, const std::vector<Modality>& possible) {
  const std::vector<Option> declared = declared_options(setup);
  const Options plain = completed(chosen, declared);
  const RunSettings settings = RunSettings::parse(plain);
  if (settings.machine.precision != Precision::Float64) require_float32_range(plain, declared);
  const auto options_for = [&](const Model& probed) {
    return completed(defaults_for(setup, probed, plain, chosen).with(chosen), declared);
  };
  auto model = probe(setup.model, plain, settings.source.data_kind);
  setup.options = options_for(*model);
  for (const Modality modality : setup.model.takes_any_emission() ? setup.model.modalities : std::vector<Modality>()) {
    if (std::ranges::count(possible, modality) == 0) continue;
    const auto probed = modality == model->data().modality ? model : probe(setup.model, plain, modality);
    setup.defaults_by_data[modality] = probed == model ? Options() : changed_from(setup.options, options_for(*probed));
  }
  return model;
}

void warn_of_no_effect(Setup& setup, const CollapseSettings& asked) {
  if (setup.strategy.honours_kl_weight || (asked.kl_annealing == KlAnnealing::None && asked.autoencoder_epochs == 0))
    return;
  setup.warnings.push_back(fmt::format(
      "{} has no KL term to weight, so --kl-annealing and --autoencoder-epochs have no effect on it", setup.inference));
}

// The setup has defaults for the `possible` kinds of data, each of which costs a small model.
std::pair<Setup, Refusal> setup_or_refusal(const Registry& registry, const std::string& model, const std::string& entry,
                                           const Options& given, const std::vector<Modality>& possible = {}) {
  Setup setup{.model = with_emission(registry.model(model), registry, given),
              .strategy = registry.strategy(split(entry, ':').front()),
              .inference = entry,
              .guide_families = registry.guide_families(),
              .own_encoder = registry.own_encoder()};
  const Options chosen = given.with(checked_entry_options(setup));
  const bool has_inputs = chosen.has("inputs") && !chosen.text("inputs").empty();
  if (has_inputs && find_option(setup.model.options, "inputs-affect") == nullptr)
    throw InputError(
        fmt::format("{} takes no --inputs{}", model,
                    setup.model.code.empty()
                        ? ""
                        : "; give a model of your own `conditional = True`, and pairs (x, inputs) as its data"));
  const auto small_model = fill_options(setup, chosen, possible);
  const RunSettings asked = RunSettings::parse(only(chosen, declared_options(setup)));
  if (const auto reason = small_model->why_intractable(); reason && asked.scoring.evaluator == EvaluatorChoice::Exact)
    throw InputError("--evaluator exact is out of reach: " + *reason);
  warn_of_no_effect(setup, asked.collapse);
  Refusal reason;
  with_initial_seed(0, [&] { reason = why_not(setup, *small_model, chosen); });
  if (!has_analytic_kl(setup, *small_model)) setup.options.set("free-bits", "0");
  return {std::move(setup), std::move(reason)};
}

std::string recommended_for_parts(const LatentSpace& latent) {
  constexpr double kMostEnumerated = 16;
  std::vector<std::string> names(latent.parts.size());
  std::ranges::transform(latent.parts, names.begin(), [](const LatentSpace& part) {
    return part.is_continuous() ? "reparam" : part.configurations() <= kMostEnumerated ? "enumerate" : "rloo";
  });
  return fmt::to_string(fmt::join(names, "+"));
}

std::vector<std::string> strategies_that_fit(const Registry& registry, const std::string& model, const Options& given) {
  std::vector<std::string> names;
  for (const StrategySpec& strategy : registry.strategies()) {
    if (!refusal(registry, model, strategy.name, given)) names.push_back(strategy.name);
  }
  return names;
}

}  // namespace

Setup Setup::for_data(Modality modality) const {
  Setup known = *this;
  if (defaults_by_data.contains(modality)) known.options = options.with(defaults_by_data.at(modality));
  known.defaults_by_data.clear();
  known.values = modality.values;
  return known;
}

void Setup::set(const Options& changes) {
  options = options.with(changes);
  for (auto& [modality, defaults] : defaults_by_data) {
    for (const auto& [name, value] : changes.values()) defaults.erase(name);
  }
}

std::vector<std::string> Setup::undecided() const {
  if (!model.takes_any_emission()) return {};
  std::vector<std::string> names{model.labelled_option};
  if (values ? values == ValueKind::Mixed || (values == ValueKind::Real && (options.text("emission") == "gaussian" ||
                                                                            options.text("emission") == kAuto))
             : options.text("emission") == "gaussian")
    names.emplace_back("covariance");
  std::erase_if(names, [&](const std::string& name) { return !options.has(name) || options.text(name) != kAuto; });
  return names;
}

Setup resolve(const Registry& registry, const std::string& model, const std::string& entry, const Options& given,
              std::optional<Modality> known) {
  auto [setup, reason] =
      setup_or_refusal(registry, model, entry, given, known ? std::vector{*known} : registry.model(model).modalities);
  if (!reason) return setup;
  const std::vector<std::string> others =
      strategies_that_fit(registry, model, only(given, joined({setup.model.options, collapse_options()})));
  throw InputError(fmt::format("{} cannot train {}: {}.{}{}", entry, model, *reason,
                               others.empty() ? "" : "\nThese can: ", fmt::join(others, ", ")));
}

Refusal refusal(const Registry& registry, const std::string& model, const std::string& entry, const Options& given) {
  return setup_or_refusal(registry, model, entry, given).second;
}

std::string recommended_strategy(const Registry& registry, const std::string& model, const Options& given) {
  for (const char* name : {"gibbs", "em", "exact", "fivo", "reparam", "rws"}) {
    const auto [setup, reason] = setup_or_refusal(registry, model, name, given);
    if (reason) continue;
    const bool closed_form = updates_in_closed_form(setup);
    if (setup.strategy.name == "em" && closed_form) return name;
    const LatentSpace latent = latent_of(setup);
    if (setup.strategy.name == "fivo" && !latent.is_continuous()) continue;
    if (latent.is_product() && !refusal(registry, model, recommended_for_parts(latent), given))
      return recommended_for_parts(latent);
    // Summing over a grid, or over every configuration of some bits, is for checking the others.
    const bool sums_cheaply = !latent.is_real_vector() && !latent.is_combinatorial();
    if (setup.uses_guide() || closed_form || (sums_cheaply && setup.strategy.name == "exact")) return name;
  }
  return entries(registry, model, "all", given).front();
}

std::vector<std::string> entries(const Registry& registry, const std::string& model, const std::string& list,
                                 const Options& given) {
  std::vector<std::string> found;
  for (std::string piece : split(list, ',')) {
    piece = without_spaces(piece);
    if (piece == "all") {
      const std::vector<std::string> all = strategies_that_fit(registry, model, given);
      if (all.empty() && !registry.strategies().empty())
        resolve(registry, model, registry.strategies().front().name, given);  // throws the reason
      found.insert(found.end(), all.begin(), all.end());
    } else if (!found.empty() && !piece.empty() && piece.front() >= '0' && piece.front() <= '9') {
      found.back() += "," + piece;  // the rest of a list of sizes
    } else if (!piece.empty()) {
      if (std::ranges::count(found, piece) > 0) throw InputError(fmt::format("--inference names '{}' twice", piece));
      found.push_back(piece);
    }
  }
  if (found.empty()) throw InputError("--inference leaves no strategy to run");
  return found;
}

StrategyChoice strategy_choice(const Registry& registry, const std::string& entry) {
  const StrategySpec spec = registry.strategy(split(entry, ':').front());
  const Options own = entry_options(entry);
  const Options all = completed(own, spec.options);
  for (const auto& [name, value] : own.values()) {
    if (!all.has(name))
      throw InputError(fmt::format("{} has no option '{}'{}", spec.name, name, suggestion(name, names_in(all))));
  }
  return {spec, all};
}

LatentSpace latent_of(const Setup& setup) { return probe(setup.model, setup.options, std::nullopt)->latent(); }

bool updates_in_closed_form(const Setup& setup) {
  const auto model = probe(setup.model, setup.options, RunSettings::parse(setup.options).source.data_kind);
  std::shared_ptr<Strategy> strategy;
  with_initial_seed(0, [&] { strategy = setup.strategy.make(*model, model->data(), setup.options); });
  return strategy->is_closed_form();
}

Options decided_in(const Options& stored, const Setup& setup) {
  Options decided;
  for (const std::string& name : setup.undecided()) {
    if (stored.has(name)) decided.set(name, stored.text(name));
  }
  return decided;
}

Options options_for_other_strategies(const Setup& setup) {
  return only(setup.options, joined({setup.model.options, reading_options(), scoring_options(), machine_options()}))
      .with(guide_shape(setup.options, setup.guide_families));
}

Options guide_shape(const Options& options, const GuideFamilies& families) {
  Options shape = only(options, guide_options(families));
  if (shape.has("guide") && shape.text("guide") == kAuto) shape.erase("guide");  // so that `flow` still means a flow
  if (shape.has("encoder") && shape.text("encoder") == "none") shape.erase("encoder");
  return shape;
}

void require_applicable(const Options& given, const std::vector<Setup>& setups, const std::vector<std::string>& own) {
  for (const auto& [name, value] : given.values()) {
    const auto applies = [&name = name](const Setup& setup) { return setup.options.has(name); };
    if (std::ranges::count(own, name) > 0 || std::ranges::any_of(setups, applies)) continue;
    Options known;
    for (const Setup& setup : setups) known = known.with(setup.options);
    throw InputError(fmt::format("--{} does not apply to {} with {}{}", name, setups.front().model.name,
                                 setups.size() == 1 ? setups.front().strategy.name : "any of these strategies",
                                 suggestion(name, names_in(known))));
  }
}

const std::string& required(const Options& given, const std::string& name) {
  if (!given.has(name) || given.text(name).empty()) throw InputError(fmt::format("--{} is required", name));
  return given.text(name);
}

void with_initial_seed(uint64_t seed, const std::function<void()>& build, torch::Device device) {
  static std::recursive_mutex in_use;
  const std::scoped_lock lock(in_use);
  at::Generator generator = at::globalContext().defaultGenerator(device);
  const auto put_back =
      c10::make_scope_exit([&generator, state = generator.get_state()] { generator.set_state(state); });
  generator.set_current_seed(seed);
  device.is_cpu() ? build() : with_initial_seed(seed, build);
}

}  // namespace lvzoo
