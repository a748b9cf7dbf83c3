#include <lvzoo/core/error.h>
#include <lvzoo/train/commands/own_options.h>
#include <lvzoo/train/fit/mpi/cluster.h>
#include <lvzoo/train/report/pages.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/run/splits/splits.h>
#include <lvzoo/train/run/stored_run.h>
#include <lvzoo/train/scoring/fit_guide.h>
#include <lvzoo/train/scoring/gradient_audit.h>
#include <lvzoo/train/store/destination.h>
#include <lvzoo/train/store/folder.h>
#include <lvzoo/train/store/tensors.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

OptionTable<AuditSettings> audit_option_table() {
  using S = AuditSettings;
  return {{&S::repeats, Option::integer("repeats", 2000, 4, "gradients drawn from each strategy")},
          {&S::examples, Option::integer("examples", 32, 1, "examples in the batch, spread evenly through the data")},
          {&S::warm_up, Option::integer("warm-up", 1000, 0, "steps for baselines to learn first")},
          {&S::false_alarm_rate,
           Option::share("false-alarm-rate", 0.001, "chance that an unbiased gradient is called biased")}};
}

}  // namespace

std::vector<Option> audit_options() { return audit_option_table().options(); }

AuditResult audit(const Registry& registry, const RunSource& run, const Options& given, Observer& observer) {
  const AuditSettings settings = audit_option_table().parse(given);
  const Run stored =
      open_run(registry, run, only(given, joined({reading_options(), scoring_options(), machine_options()})));
  use_threads(RunSettings::parse(only(given, machine_options())).machine.threads);
  const std::string& model = stored.setup.model.name;
  const Options base = options_for_other_strategies(stored.setup).with(given);
  std::vector<Setup> setups;
  for (const std::string& entry : entries(registry, model, required(given, "inference"), base))
    setups.push_back(resolve(registry, model, entry, base));
  require_applicable(
      given, setups,
      {"inference", "out", "force", "command", "config", "repeats", "examples", "warm-up", "false-alarm-rate"});

  const EncodedDataset examples = load_held_out(required(given, "data"), stored, observer);
  examples.require_room(*stored.model, 1);
  const Rows rows = examples.spread(settings.examples);
  // Entries with the same kind of guide are audited with the same one: the run's own, or one fitted here.
  std::map<Options::Values, NamedTensors> guides;
  if (stored.guide)
    guides[only(stored.setup.options, guide_options(registry.guide_families())).values()] =
        named_tensors(*stored.guide, "");

  std::vector<EstimatorAudit> estimators;
  for (const Setup& setup : setups) {
    const Run audited = Run::build(setup, stored.vocabulary, examples.shape());
    if (audited.strategy->is_closed_form()) {
      if (given.text("inference") == "all") continue;
      throw InputError(
          fmt::format("{} updates this model in closed form, so it has no gradient to audit", setup.inference));
    }
    copy_tensors(named_tensors(*stored.model, ""), named_tensors(*audited.model, ""), name_of(run));
    if (setup.uses_guide()) {
      NamedTensors& weights = guides[only(setup.options, guide_options(registry.guide_families())).values()];
      if (weights.empty()) {
        observer.note(fmt::format("the run has no guide for {}; fitting one with the model frozen", setup.inference));
        weights = named_tensors(*with_fitted_guide(audited, examples).guide, "");
      }
      copy_tensors(weights, named_tensors(*audited.guide, ""), name_of(run));
    }
    estimators.push_back(audit_estimator(audited, examples, rows, settings, observer));
    observer.progress(static_cast<double>(estimators.size()) / static_cast<double>(setups.size()));
  }
  return {model,
          required(given, "data"),
          output_table().parse(given).command,
          std::ssize(rows),
          settings.repeats,
          settings.false_alarm_rate,
          estimators};
}

AuditResult audit(const Registry& registry, const GivenDensities& densities, const std::vector<std::string>& entries,
                  const Options& given, Observer& observer) {
  const AuditSettings settings = audit_option_table().parse(given);
  std::vector<std::string> audited = entries;
  for (const StrategySpec& spec : entries.empty() ? registry.strategies() : std::vector<StrategySpec>()) {
    if (!Estimator::why_not(strategy_choice(registry, spec.name), densities.latent)) audited.push_back(spec.name);
  }
  AuditResult result{.model = "log_joint",
                     .command = output_table().parse(given).command,
                     .examples = densities.q_parameters.size(0),
                     .repeats = settings.repeats,
                     .false_alarm_rate = settings.false_alarm_rate};
  const Random random(RunSettings::parse(only(given, machine_options())).machine.seed);
  for (const std::string& entry : audited) {
    result.estimators.push_back(audit_estimator(entry, strategy_choice(registry, entry), densities, settings,
                                                random.fork(without_name(entry)), observer));
    observer.progress(static_cast<double>(result.estimators.size()) / static_cast<double>(audited.size()));
  }
  return result;
}

std::filesystem::path audit_folder(const std::filesystem::path& run, const Options& given) {
  const OutputSettings output = output_table().parse(given);
  const std::filesystem::path folder = output.out.empty() ? run : std::filesystem::path(output.out);
  const auto taken = audit_files(folder);
  // A run's own folder holds its latest audit.
  if (taken.empty() || output.force || (output.out.empty() && holds_audit(run))) return folder;
  throw InputError(
      fmt::format("{} exists; choose another --out, or replace it with --force", (folder / taken.front()).string()));
}

void write_audit(const AuditResult& result, const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  write_json(folder / "audit.json", serialized(result));
  write_file(folder / "audit.csv", audit_table(result, TableFormat::Csv));
  write_file(folder / "audit.tex", audit_table(result, TableFormat::Latex));
  write_page(audit_page(result), folder / "audit.html");
}

}  // namespace lvzoo
