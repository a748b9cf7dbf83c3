#include <lvzoo/core/error.h>
#include <lvzoo/train/comparison/plan.h>
#include <lvzoo/train/comparison/rows.h>
#include <lvzoo/train/comparison/statistics/verdict.h>
#include <lvzoo/train/fit/mpi/cluster.h>

#include <fmt/ranges.h>

#include <ranges>
#include <set>

namespace lvzoo {
namespace {

std::string without_limits(const std::string& entry) {
  std::vector<std::string> pieces = split(entry, ':');
  std::erase_if(
      pieces, [](const std::string& piece) { return piece.starts_with("epochs=") || piece.starts_with("patience="); });
  return fmt::format("{}", fmt::join(pieces, ":"));
}

// Strategies have stopping rules of their own by default; here all get the most generous.
Options shared_limits(const Registry& registry, const std::vector<Candidate>& rows, const Options& options,
                      const Options& earlier) {
  int64_t epochs = 0;
  int64_t patience = 0;
  for (const Candidate& row : rows) {
    const TrainingSettings usual =
        RunSettings::parse(
            resolve(registry, row.setup.model.name, without_limits(row.setup.inference), row.given).options)
            .training;
    epochs = std::max(epochs, usual.epochs);
    patience = std::max(patience, usual.patience);
  }
  const Options chosen = earlier.with(options);
  Options limits{{"epochs", std::to_string(epochs)}, {"patience", std::to_string(patience)}};
  limits.set("patience-share",
             chosen.has("patience") ? "0" : find_option(training_options(), "patience-share")->fallback);
  for (const char* limit : {"epochs", "patience", "patience-share"}) {
    if (chosen.has(limit)) limits.set(limit, chosen.text(limit));
  }
  return limits;
}

std::vector<double> parse_rates(const std::string& list) {
  std::vector<double> rates;
  for (const std::string& rate :
       list.empty() || list == kAuto || list == "none" ? std::vector<std::string>() : split(list, ',')) {
    rates.push_back(completed({{"lr-grid", rate}}, {Option::positive("lr-grid", 1, "")}).real("lr-grid"));
  }
  return rates;
}

// A table fitted by EM alone gets many starts, float64 and all the rows. Beside other rows, that would be unfair.
Options shared_effort(const std::vector<Candidate>& rows) {
  Options shared;
  for (const char* name : {"restarts", "precision", "holdout"}) {
    const auto defaults_of = [&](const Candidate& row) {
      std::set<std::string> values{row.setup.options.text(name)};
      for (const auto& [modality, defaults] : row.setup.defaults_by_data) {
        if (defaults.has(name)) values.insert(defaults.text(name));
      }
      return values;
    };
    std::set<std::set<std::string>> distinct;
    for (const Candidate& row : rows) {
      if (!row.given.has(name) && !entry_options(row.setup.inference).has(name)) distinct.insert(defaults_of(row));
    }
    if (distinct.size() > 1)
      shared.set(name, find_option(joined({training_options(), machine_options(), source_options()}), name)->fallback);
  }
  return shared;
}

// The guide keeps the ratio to the model's rate that the defaults give it, unless the user has set its rate.
Options rates_for(double rate, const Setup& plain, const Options& chosen, bool lr_alone) {
  Options rates{{"lr", fmt::to_string(rate)}};
  const TrainingSettings usual = RunSettings::parse(plain.options).training;
  if (!lr_alone && plain.uses_guide() && !usual.frozen && usual.guide_lr > 0 && !chosen.has("guide-lr")) {
    rates.set("guide-lr", fmt::format("{:.6g}", rate * usual.guide_lr / usual.lr));
  }
  return rates;
}

// A candidate for each rate of --lr-grid, or just the one.
Entry at_each_rate(const Registry& registry, Candidate plain, const ComparisonPlan& plan) {
  const bool lr_alone = plan.settings.grid_varies_lr_alone;
  Options shared = plan.effort.with(plan.limits);
  // A strategy that has its own test of convergence is not stopped by another's patience.
  if (plain.setup.options.integer("patience") == 0) shared.erase("patience");
  if (entry_options(plain.setup.inference).has("patience")) shared.erase("patience-share");
  const auto setup_with = [&](const Options& rates) {
    return resolve(registry, plain.setup.model.name, plain.setup.inference, shared.with(plain.given).with(rates));
  };
  plain.setup = setup_with({});
  plain.seeds = plan.settings.seeds.value_or(std::min(next_look(0), plan.settings.max_seeds));
  const bool closed_form = updates_in_closed_form(plain.setup);
  plain.named_by_rate = !plan.settings.lr_grid.empty() && (!closed_form || lr_alone);
  const Options own = entry_options(plain.setup.inference);
  const TrainingSettings training = RunSettings::parse(plain.setup.options).training;
  if (closed_form) {
    plain.rate_choice = RateChoice::None;
  } else if (!own.has("lr") && plain.named_by_rate) {
    plain.rate_choice = RateChoice::Grid;
  } else if (plan.settings.searches_rates && !own.has("lr") && training.epochs > 0 &&
             !(training.frozen && plain.chooses("guide-lr"))) {
    plain.rate_choice = RateChoice::Search;
  }
  if (!plain.named_by_rate || own.has("lr")) return {plain};
  Entry candidates;
  for (const double rate : plan.settings.lr_grid)
    candidates.emplace_back(plain).setup = setup_with(rates_for(rate, plain.setup, plain.given.with(own), lr_alone));
  return candidates;
}

// Every run is planned before the first begins, so a slip of the finger must not be.
void require_sane_size(const CompareSettings& settings, int64_t rows) {
  constexpr int64_t kMostRuns = 100'000;
  const int64_t seeds = settings.seeds.value_or(settings.max_seeds);
  const int64_t candidates = rows * std::max<int64_t>(1, std::ssize(settings.lr_grid));
  if (seeds <= kMostRuns / candidates) return;
  throw InputError(fmt::format("--{} {} makes {:.0f} runs, and a comparison holds at most {}",
                               settings.seeds ? "seeds" : "max-seeds", seeds, static_cast<double>(seeds) * candidates,
                               kMostRuns));
}

// Enough for a verdict on any pair of the rows.
int64_t seeds_for_verdicts(const CompareSettings& settings, int64_t rows_in_all_folds) {
  const int64_t rows = rows_in_all_folds / std::max<int64_t>(1, settings.folds);
  const int64_t rates = std::max<int64_t>(1, std::ssize(settings.lr_grid));
  return fewest_seeds({.pairs = std::max<int64_t>(1, rows * (rows - 1) / 2 * rates * rates)});
}

void require_known_row(const std::string& flag, const std::string& text, const std::vector<Candidate>& rows) {
  if (text.empty() || std::ranges::any_of(rows, [&](const Candidate& row) { return row.answers_to(text); })) return;
  std::vector<std::string> labels;
  std::ranges::transform(rows, std::back_inserter(labels), &Candidate::label);
  throw InputError(fmt::format("--{} {} is not in --inference{}\nThe choices are: {}", flag, text,
                               suggestion(text, labels), fmt::join(labels, ", ")));
}

void require_all_applicable(const Options& options, const Grid& grid, const std::vector<Candidate>& rows) {
  std::vector<Setup> setups;
  std::ranges::transform(rows, std::back_inserter(setups), &Candidate::setup);
  std::vector<std::string> own{"model", "inference", "out", "force", "command", "config", "allow-code-change"};
  for (const Option& option : compare_options()) own.push_back(option.name);
  require_applicable(options, setups, own);
  require_applicable(cells_of(grid).front(), setups, {"model"});
}

}  // namespace

std::vector<Option> compare_options() {
  return {
      with_fallback(or_auto(Option::integer(
                        "seeds", 0, 1,
                        "runs of each strategy, from --seed upwards; auto adds them until the verdicts are settled")),
                    "5"),
      Option::integer("max-seeds", 18, 2, "the most runs of a strategy under --seeds auto"),
      with_fallback(
          or_auto(Option::non_negative(
              "margin", 0, "the largest difference in nats that counts as equivalent; auto is 0.5% of the score")),
          kAuto),
      Option::text("reference", "the entry to compare the others with; by default, the best"),
      with_fallback(Option::text("lr-grid",
                                 "auto searches for each entry's rates, unless --lr is given; or rates to try, such as "
                                 "1e-3,3e-3; or none"),
                    kAuto),
      Option::choice("lr-grid-scope", {"rates", "lr"},
                     "a list in --lr-grid moves the rates that an entry uses, or else --lr alone, for every entry"),
      Option::integer("folds", 0, 0, "score by cross-validation over this many parts of --data; 0 for none"),
      vary_option(),
      Option::text("audit-along", "an entry at whose parameters to measure the gradient variance of all, as it trains"),
      Option::integer("jobs", 0, 0, "runs at a time; 0 fills the cores, or gives each GPU one")};
}

CompareSettings CompareSettings::parse(const Options& options) {
  const Options values = completed(options, compare_options());
  CompareSettings settings{.max_seeds = values.integer("max-seeds"),
                           .reference = values.text("reference"),
                           .lr_grid = parse_rates(values.text("lr-grid")),
                           .grid_varies_lr_alone = values.text("lr-grid-scope") == "lr",
                           .grid = parse_grid(values.text("vary")),
                           .audit_along = values.text("audit-along"),
                           .jobs = values.integer("jobs")};
  const bool varies_rate = std::ranges::count(settings.grid, "lr", &Variation::option) > 0;
  settings.searches_rates = values.text("lr-grid") == kAuto && !options.has("lr") && !varies_rate;
  settings.folds = values.integer("folds");
  constexpr int64_t kMostFolds = 1000;
  if (settings.folds == 1 || settings.folds > kMostFolds)
    throw InputError(fmt::format("--folds must be from 2 to {}", kMostFolds));
  if (settings.folds > 0 && options.has("fold"))
    throw InputError("--folds uses every fold in turn, so leave out --fold");
  if (!settings.lr_grid.empty() && varies_rate)
    throw InputError("--lr-grid chooses a rate and --vary lr shows them all, so give only one of them");
  if (values.text("seeds") != kAuto) settings.seeds = values.integer("seeds");
  if (values.text("margin") != kAuto) settings.margin = values.real("margin");
  if (settings.seeds && options.has("max-seeds")) throw InputError("--max-seeds applies only with --seeds auto");
  return settings;
}

Varied Candidate::varied_but_for_fold() const {
  Varied rest = varied;
  rest.erase("fold");
  return rest;
}

std::string Candidate::label() const { return row_label(name_of_entry(setup.inference), varied_but_for_fold()); }
std::string Candidate::full_label() const {
  return varied.contains("fold") ? label() + ", fold " + varied.at("fold") : label();
}

std::optional<Rates> Candidate::rates() const {
  if (rate_choice == RateChoice::None) return std::nullopt;
  const double guide_lr = setup.guide_learning_rate();
  Rates used{setup.frozen() ? guide_lr : setup.options.real("lr")};
  if (setup.uses_guide() && guide_lr != used.lr) used.guide_lr = guide_lr;
  return used;
}

std::string Candidate::folder_name() const {
  constexpr size_t kLongest = 120;
  std::string name = without_name(setup.inference);
  for (const auto& [option, value] : varied) name += fmt::format(":{}={}", option, value);
  std::ranges::replace(name, ':', '_');
  std::ranges::replace(name, '/', '%');
  if (varied.empty() || name.size() <= kLongest) return name;
  return fmt::format("{}_{:016x}", setup.strategy.name, Random(0).fork(name).next());
}

bool Candidate::answers_to(const std::string& text) const {
  const std::string& entry = setup.inference;
  return text == entry || text == without_name(entry) || text == name_of_entry(entry) || text == label();
}

PlannedRun ComparisonPlan::run(const Candidate& candidate, int64_t seed_index) const {
  Setup setup = candidate.setup;
  const RunSettings parsed = RunSettings::parse(setup.options);
  const std::string seed = std::to_string(parsed.machine.seed + seed_index);
  setup.options = setup.options.with({{"seed", seed}, {"threads", std::to_string(threads)}});
  const std::string rate = candidate.named_by_rate ? fmt::format("lr-{}-", parsed.training.lr) : "";
  return {setup, folder / candidate.folder_name() / (rate + "seed-" + seed), candidate.full_label()};
}

std::vector<PlannedRun> ComparisonPlan::runs() const {
  const auto candidates = entries | std::views::join;
  const int64_t most_seeds = std::ranges::max(candidates | std::views::transform(&Candidate::seeds));
  std::vector<PlannedRun> all;
  std::set<std::filesystem::path> folders;  // entries that differ in their names alone share their runs
  for (int64_t index = 0; index < most_seeds; ++index) {
    for (const Candidate& candidate : candidates) {
      if (index < candidate.seeds && !folders.insert(all.emplace_back(run(candidate, index)).folder).second)
        all.pop_back();
    }
  }
  return all;
}

ComparisonPlan plan_comparison(const Registry& registry, const Options& options, const Options& earlier,
                               const Cluster& cluster) {
  ComparisonPlan plan{CompareSettings::parse(options)};
  CompareSettings& settings = plan.settings;
  const std::vector<Candidate> rows =
      plan_rows(registry, options, with_folds(settings.grid, settings.folds), plan.notes);
  if (!options.has("seeds")) settings.seeds = std::max(*settings.seeds, seeds_for_verdicts(settings, std::ssize(rows)));
  require_sane_size(settings, std::ssize(rows));
  require_known_row("reference", settings.reference, rows);
  require_known_row("audit-along", settings.audit_along, rows);
  require_all_applicable(options, settings.grid, rows);
  required(rows.front().given, "data");
  plan.folder = required(options, "out");
  plan.limits = shared_limits(registry, rows, options, earlier);
  plan.effort = shared_effort(rows);
  for (const Candidate& row : rows) plan.entries.push_back(at_each_rate(registry, row, plan));
  if (!settings.audit_along.empty()) plan_audits(plan);

  const MachineSettings machine = RunSettings::parse(rows.front().setup.options).machine;
  if (settings.jobs == 0 && machine.device != "cpu") {
    // Runs that shared a GPU would slow each other, and neither their seconds nor a budget in seconds would be fair.
    const bool has_every_gpu = machine.device == "cuda" && cluster.size() == 1;
    settings.jobs = has_every_gpu ? std::max<int64_t>(1, torch::cuda::device_count()) : 1;
  }
  const int64_t runs_each = (std::ssize(plan.runs()) + cluster.size() - 1) / cluster.size();
  const int64_t at_once = std::min(runs_each, settings.jobs > 0 ? settings.jobs : cluster.cores());
  plan.threads = machine.threads;
  if (plan.threads == 0)
    plan.threads = std::llround(cluster.leaders_value(std::max<int64_t>(1, cluster.cores() / at_once)));
  return plan;
}

}  // namespace lvzoo
