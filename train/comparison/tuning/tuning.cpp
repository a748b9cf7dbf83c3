#include <lvzoo/core/error.h>
#include <lvzoo/train/comparison/tuning/rate_search.h>
#include <lvzoo/train/comparison/tuning/tuning.h>
#include <lvzoo/train/fit/training_run.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/scoring/score.h>

#include <fmt/format.h>

#include <ranges>

namespace lvzoo {
namespace fs = std::filesystem;
namespace {

constexpr int64_t kSeedIndexOfPilots = 1'000'000;  // beyond the most runs that a comparison may have

bool has_own_guide_rate(const Candidate& row) {
  return row.setup.uses_guide() && !row.setup.frozen() && !row.chooses("guide-lr");
}

// On a frozen model, --lr is the guide's rate.
Options options_for(const Rates& rates, const Candidate& row) {
  Options options{{"lr", fmt::to_string(rates.lr)}};
  if (row.setup.uses_guide() && !row.chooses("guide-lr"))
    options.set("guide-lr", fmt::to_string(rates.guide_lr.value_or(0)));
  return options;
}

// A pilot validates often enough to be judged early, and always by one method.
Setup pilot_setup(const ComparisonPlan& plan, const Candidate& row, const Rates& rates) {
  constexpr int64_t kRowsForSteps = 16;
  Setup setup = plan.run(row, kSeedIndexOfPilots).setup;
  const RunSettings settings = RunSettings::parse(setup.options);
  const int64_t log_every = (settings.training.steps + kRowsForSteps - 1) / kRowsForSteps;
  setup.set(
      options_for(rates, row)
          .with({{"log-every", std::to_string(log_every)}, {"restarts", "1"}, {"audit", "false"}, {"audit-with", ""}}));
  if (settings.scoring.evaluator != EvaluatorChoice::Exact) setup.set({{"evaluator", "importance"}});
  return setup;
}

class TrainedPilot : public Pilot {
 public:
  TrainedPilot(const Registry& registry, const Setup& setup, const Splits& splits, bool may_anneal, Observer& observer)
      : splits_(splits),
        may_anneal_(may_anneal),
        training_(registry, setup, splits, "", observer),
        trainer_(training_.begin_in_memory()) {}

  const Options& options() { return training_.run().setup.options; }

  Row advance() override {
    const bool goes_on = trainer_.train_to_next_row();
    const Progress& progress = trainer_.progress();
    double score = INFINITY;
    if (progress.failure.empty()) score = progress.curve.back().score(training_.run().settings->training.criterion());
    return {std::isnan(score) ? INFINITY : score, trainer_.budget_used(), progress.seconds, !goes_on};
  }

  double final_score() override {
    const Run& run = training_.run();
    copy_tensors(trainer_.best_weights(), run.weights(), "best weights");
    try {
      return tuning_score(run, splits_.valid ? *splits_.valid : splits_.train, may_anneal_);
    } catch (const Divergence&) {
      return INFINITY;
    }
  }

 private:
  const Splits& splits_;
  bool may_anneal_;
  TrainingRun training_;
  Trainer trainer_;
};

std::string digest_of_options(const Candidate& row) {
  return fmt::format("{:016x}", Random(0).fork(row.scored_data + options_json(row.setup.options).dump()).next());
}

std::optional<RateSearch> stored_search(const fs::path& path) {
  try {
    std::optional<RateSearch> search;
    naming_file_in_errors(path, [&] { search = deserialized<RateSearch>(read_json(path)); });
    return search;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

RateSearch tune(const Registry& registry, const ComparisonPlan& plan, const Candidate& row, const Splits& splits,
                Observer& observer) {
  const RunSettings settings = RunSettings::parse(row.setup.options);
  Rates usual{settings.training.frozen ? row.setup.guide_learning_rate() : settings.training.lr};
  if (has_own_guide_rate(row)) usual.guide_lr = row.setup.guide_learning_rate();
  const EvaluatorChoice evaluator = settings.scoring.evaluator;
  Options sizes;  // that were `auto`, and need choosing only once
  RateSearch search =
      search_rates(usual, has_own_guide_rate(row), splits.train.reals_in_an_example(), [&](const Rates& rates) {
        Setup setup = pilot_setup(plan, row, rates);
        setup.set(sizes);
        auto pilot = std::make_unique<TrainedPilot>(
            registry, setup, splits, evaluator == EvaluatorChoice::Auto || evaluator == EvaluatorChoice::Ais, observer);
        sizes = decided_in(pilot->options(), row.setup);
        return pilot;
      });
  search.options_digest = digest_of_options(row);
  fs::create_directories(plan.folder / row.folder_name());
  write_json(plan.folder / row.folder_name() / kTuningFile, serialized(search));
  return search;
}

void adopt_rates(ComparisonPlan& plan) {
  for (Candidate& row : plan.entries | std::views::join) {
    if (!row.awaits_rates()) continue;
    const fs::path first_run = plan.run(row, 0).folder, record = plan.folder / row.folder_name() / kTuningFile;
    const auto search = stored_search(record);
    if (!fs::exists(first_run / kConfigFile)) {
      if (!search || search->options_digest != digest_of_options(row)) continue;
      row.search = search;
      row.setup.set(options_for(search->chosen, row));
      continue;
    }
    const Options begun = read_config(first_run).options;
    for (const char* name : {"lr", "guide-lr"}) {
      if (!row.chooses(name)) row.setup.set({{name, begun.text(name)}});
    }
    if (search ? RunSettings::parse(begun).training.lr == search->chosen.lr : fs::exists(record)) {
      row.search = search.value_or(RateSearch());  // a damaged record still shows that there was a search
    } else {
      row.rate_choice = RateChoice::Fixed;
    }
  }
}

}  // namespace lvzoo
