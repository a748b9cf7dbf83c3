#include <lvzoo/core/error.h>
#include <lvzoo/core/version.h>
#include <lvzoo/train/fit/finish.h>
#include <lvzoo/train/fit/mpi/cluster.h>
#include <lvzoo/train/fit/search/fit_statistics.h>
#include <lvzoo/train/fit/search/search.h>
#include <lvzoo/train/report/class_summaries.h>
#include <lvzoo/train/report/pages.h>
#include <lvzoo/train/report/run_figures.h>
#include <lvzoo/train/results/convergence.h>
#include <lvzoo/train/run/stored_run.h>
#include <lvzoo/train/scoring/fit_guide.h>
#include <lvzoo/train/scoring/likelihood/series_blocks.h>
#include <lvzoo/train/scoring/parameters/estimates.h>
#include <lvzoo/train/scoring/parameters/standard_errors.h>
#include <lvzoo/train/scoring/score.h>
#include <lvzoo/train/scoring/warnings.h>
#include <lvzoo/train/store/tensors.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

void fit_scoring_guide(const Run& run, const EncodedDataset& examples) {
  fit_guide(run, *run.guide, GuideState::Untrained, endless_batches(run, examples), run.settings->scoring.refit_steps,
            run.random("stand-in, last"));
}

// The run with a guide fitted to the training data, if its evaluator needs one and it has none.
Run ready_to_score(Run run, const Splits& splits) {
  const EvaluatorChoice evaluator = run.settings->scoring.evaluator;
  if (run.guide || (evaluator != EvaluatorChoice::Importance && evaluator != EvaluatorChoice::Bound)) return run;
  run.guide = run.fresh_guide();
  fit_scoring_guide(run, splits.train);
  return run;
}

RunResult unscored_result(const Run& run, const Splits& splits, const Progress& progress, const std::string& stopped) {
  int64_t parameters = 0;
  for (const Tensor& parameter : run.model->parameters()) parameters += parameter.numel();
  return {.model = run.setup.model.name,
          .inference = run.setup.inference,
          .seed = run.settings->machine.seed,
          .lr = run.settings->training.lr,
          .ok = progress.failure.empty(),
          .stopped = progress.failure.empty() ? stopped : progress.failure,
          .epochs = progress.epochs_begun(),
          .best_epoch = progress.best_epoch,
          .steps = progress.total_steps,
          .train_seconds = progress.seconds,
          .parameters = parameters,
          .vocabulary_size = run.vocabulary.size(),
          .version = version(),
          .data_hash = splits.hash,
          .true_nll = splits.shown().data().true_nll,
          .best_step = progress.best_step > 0 ? std::optional(progress.best_step) : std::nullopt,
          .records = std::ssize(progress.curve)};
}

// A strategy with no --samples may still draw some, so one small step counts them. Training is over, so what
// that step does to the strategy's own state does not matter.
std::optional<int64_t> samples_in_a_step(const Run& run, const EncodedDataset& examples) {
  if (run.settings->samples || run.strategy->is_closed_form()) return run.settings->samples;
  int64_t scored = 0;
  const Batch batch = examples.batch(examples.spread(2), run.model->tensor_options());
  Random random = run.random("count");
  run.strategy->objective({.model = *run.model,
                           .guide = run.setup.uses_guide() ? run.guide.get() : nullptr,
                           .batch = batch,
                           .random = random,
                           .samples_scored = &scored});
  return scored > 0 ? std::optional(scored) : std::nullopt;
}

void add_fit(const Run& run, const Splits& splits, const SearchRecord& search, RunResult& result) {
  const Model& model = *run.model;
  Assignments assignments = assign(model, splits.train);
  FitStatistics& fit = result.fit.emplace(fit_statistics(model, splits.train, assignments));
  result.parameters = fit.free_parameters;
  fit.converged = !result.stopped_by_budget();
  fit.degenerate = has_collapsed(model, splits.shape.sample) ||
                   has_spurious_class(model, [&] { return torch::tensor(assignments.sizes); });
  fit.starts = search.starts > 0 ? search.starts : run.settings->training.restarts.value_or(1);
  if (search.starts > 0 || fit.starts == 1) fit.starts_at_best = std::max<int64_t>(1, search.starts_at_best);
  if (!search.candidates.empty()) fit.candidates = search.candidates;
  if (fit.candidates && search.starts > 0) {
    CandidateFit& chosen = *std::ranges::find(*fit.candidates, true, &CandidateFit::chosen);
    std::tie(chosen.log_likelihood, chosen.bic) = std::pair(fit.log_likelihood, fit.bic);
  }
  if (splits.valid_was_held_out) {
    std::ranges::transform(assignments.sizes, assign(model, *splits.valid).sizes, assignments.sizes.begin(),
                           std::plus());
  }
  (model.latent().is_per_position() ? result.states : result.clusters) =
      profiles(run, assignments.sizes, inputs_by_origin(model, splits.train));
}

// Why the standard errors are not even tried.
std::optional<std::string> why_no_standard_errors(const Run& run, const Splits& splits, const FitStatistics& fit) {
  if (fit.degenerate) return "a class has shrunk onto a few rows";
  if (const std::optional<bool> asked = run.settings->scoring.standard_errors)
    return *asked ? std::nullopt : std::optional<std::string>("standard errors were turned off");
  if (!fit.converged) return "the fit has not converged";
  if (splits.valid) return "validation data chose the fit; give --standard-errors on";
  if (!standard_errors_are_quick(*run.model, splits.train)) return "they would be slow; give --standard-errors on";
  return std::nullopt;
}

void add_estimates(const Run& run, const Splits& splits, Observer& observer, RunResult& result) {
  constexpr int64_t kMostListed = 2000;
  const FitStatistics& fit = result.fit.value();
  if (has_vocabulary(splits.shape.modality) ||
      (fit.free_parameters > kMostListed && run.settings->scoring.standard_errors != true))
    return;
  std::vector<ParameterEstimate> estimates =
      estimates_of(*run.model, run.vocabulary.names, inputs_by_origin(*run.model, splits.train));
  if (estimates.empty()) return;
  const std::optional<std::string> reason = why_no_standard_errors(run, splits, fit);
  for (ParameterEstimate& each : estimates) each.withheld = reason;
  if (!reason) add_standard_errors(run, splits.train, observer, estimates);
  result.estimates = std::move(estimates);
}

std::vector<Warning> warnings_of_search(const Run& run, const std::vector<CandidateFit>& candidates) {
  std::vector<Warning> found;
  const CandidateFit& chosen = *std::ranges::find(candidates, true, &CandidateFit::chosen);
  if (chosen.size == kLargestAutoSize && candidates.front().size < kLargestAutoSize) {
    found.push_back({WarningKind::Unconverged,
                     fmt::format("BIC was still falling at {0} {1}, the most that auto tries; give a larger --{1}",
                                 kLargestAutoSize, run.setup.model.labelled_option)});
  }
  const auto first_tied = std::ranges::find(candidates, "tied", &CandidateFit::covariance);
  const auto is_sound_with_correlations = [](const CandidateFit& each) {
    return !each.degenerate && (each.covariance == "tied" || each.covariance == "full");
  };
  if (!chosen.degenerate && run.model->data().size > 1 && first_tied != candidates.end() &&
      std::ranges::none_of(candidates, is_sound_with_correlations)) {
    found.push_back(
        {WarningKind::Degenerate,
         "no tied or full covariance could be fitted, so the clusters may only stand in for correlations. "
         "Some column follows exactly from the others, as a copy or a total does; leave it out with --columns"});
  }
  return found;
}

std::vector<Warning> warnings_of(const Run& run, const RunResult& result, const Progress& progress) {
  std::vector<Warning> found;
  if (const auto& shown = result.on(result.reported_split())) found = warnings(*shown);
  const bool tests_convergence = progress.search.starts > 0;
  if (const auto warning = unconverged(result, progress.curve, run.settings->training.criterion(), tests_convergence))
    found.push_back(*warning);
  if (const auto warning = result.ok ? degenerate(run) : std::nullopt) {
    found.push_back(*warning);
  } else if (result.fit && result.fit->degenerate) {
    found.push_back({WarningKind::Degenerate,
                     "a very narrow class holds only a few rows, which may be close together by chance; try fewer "
                     "classes, or --covariance tied"});
  }
  for (const ParameterEstimate& each : result.estimates.value_or(std::vector<ParameterEstimate>())) {
    if (!each.column.starts_with('(') || each.withheld != kAtBoundary) continue;
    found.push_back(
        {WarningKind::Degenerate, fmt::format("the inputs tell the classes apart almost perfectly, or one class is "
                                              "very rare, so the size of a coefficient of {} means nothing",
                                              each.column)});
    break;
  }
  if (result.fit && result.fit->candidates)
    std::ranges::copy(warnings_of_search(run, *result.fit->candidates), std::back_inserter(found));
  for (const std::string& message : run.setup.warnings) found.push_back({WarningKind::NoEffect, message});
  return found;
}

std::vector<Figure> add_write_up(const Run& run, const Splits& splits, Observer& observer, RunResult& result) {
  observer.stage("writing the report");
  if (result.fit) add_estimates(run, splits, observer, result);
  // Held-out measurements may be a few rows, or the end of a series, and show little.
  return run_figures(run, has_typed_columns(splits.shape.modality) ? splits.train : splits.shown());
}

void add_pages(TrainedRun& run, const Splits& splits, std::vector<Figure> figures) {
  RunReport report{run.result, run.config.command, splits.train.data().name, run.curve};
  report.by_steps = run.settings->training.counts_in_steps();
  report.figures = std::move(figures);
  run.report = run_page(report);
  run.profiles = {profiles_csv(run.result), profiles_tex(run.result)};
}

}  // namespace

bool write_up_can_wait(const Run& run, const Splits& splits) {
  constexpr int64_t kMostCells = 1'000'000;
  return has_fit_statistics(*run.model) && has_typed_columns(splits.shape.modality) && splits.shape.inputs() == 0 &&
         !splits.valid && !splits.test && splits.train.data().rows() * splits.shape.size <= kMostCells;
}

void write_up(TrainedRun& run, const Splits& splits, Observer& observer) {
  use_threads(run.settings->machine.threads);
  add_pages(run, splits, run.result.ok ? add_write_up(run, splits, observer, run.result) : std::vector<Figure>());
}

void finish_run(TrainedRun& run, const Splits& splits, const Progress& progress, const std::string& stopped,
                const Stopwatch& stopwatch, Observer& observer, WriteUp when) {
  RunResult& result = run.result = unscored_result(run, splits, progress, stopped);
  result.code = run.config.code;
  std::vector<Figure> figures;
  try {
    if (result.ok) {
      observer.stage("fitting a guide to score with");
      if (run.guide && !run.setup.uses_guide()) {
        fit_scoring_guide(run, splits.train);
        if (!run.folder.empty()) write_tensors(run.folder / kWeightsFile, {run.weights()});
      }
      const Run scored = ready_to_score(run, splits);
      if (splits.valid) result.valid = score(scored, *splits.valid, observer);
      if (splits.test) result.test = score(scored, *splits.test, observer);
      if (!splits.valid) result.train = score(scored, splits.train, observer);
      ScoreParts& parts = result.reported()->parts;
      if (auto blocks = nll_by_block(run, splits.shown().data()); !blocks.empty()) parts = {.nll = std::move(blocks)};
      if (has_fit_statistics(*run.model)) add_fit(run, splits, progress.search, result);
      if (has_topics(*run.model)) result.topics = topic_summaries(run, splits.train);
      if (when == WriteUp::Now) figures = add_write_up(run, splits, observer, result);
      result.train_samples = samples_in_a_step(run, splits.train);
    }
  } catch (const Divergence& error) {
    result.ok = false;
    result.stopped = fmt::format("could not be scored: {}; {}", error.what(), advice_on_divergence(run));
  }
  result.warnings = warnings_of(run, result, progress);
  for (const Warning& warning : result.warnings) {
    if (warning.kind != WarningKind::NoEffect)
      observer.note("warning: " + warning.message);  // that came before training
  }
  result.total_seconds = stopwatch.seconds();
  if (when == WriteUp::Now) add_pages(run, splits, std::move(figures));
}

}  // namespace lvzoo
