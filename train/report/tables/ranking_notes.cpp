// What a reader needs to know under a ranking.
#include <lvzoo/train/report/tables/ranking.h>

#include <fmt/ranges.h>

#include <map>
#include <set>

namespace lvzoo::report {
namespace {

// Seeds of one entry that failed for the same reason share a note.
void add_failure_notes(const ComparisonResult& comparison, std::vector<std::string>& notes) {
  std::map<std::pair<std::string, std::string>, std::vector<int64_t>> seeds_by_failure;
  for (const RunResult& run : comparison.runs) {
    if (run.ok) continue;
    const std::string rate = comparison.lr_grid.empty() ? "" : fmt::format(" at lr {}", run.lr);
    seeds_by_failure[{row_label(run.inference, run.varied.value_or(Varied())) + rate, run.stopped}].push_back(run.seed);
  }
  for (const auto& [failure, seeds] : seeds_by_failure) {
    notes.push_back(fmt::format("Failed: {} (seed{} {}): {}", failure.first, seeds.size() > 1 ? "s" : "",
                                fmt::join(seeds, ", "), failure.second));
  }
}

void add_verdict_notes(const ComparisonResult& comparison, std::vector<std::string>& notes) {
  const std::vector<SummaryRow>& rows = comparison.summary;
  if (rows.size() < 2) return;
  const auto any = [&](auto predicate) { return std::ranges::any_of(rows, predicate); };
  if (comparison.criterion == Criterion::NegativeElbo) {
    notes.emplace_back(
        "The model is frozen, so ranks, differences and verdicts are of the negative ELBO, not of the nll.");
  }
  if (any([](const SummaryRow& row) { return std::isfinite(row.verdict_ci); })) {
    notes.push_back(fmt::format(
        "Differences are from {}. Their intervals cover the noise of the seeds{}, and are simultaneous at 95%{}.",
        comparison.reference,
        any([](const SummaryRow& row) { return std::isfinite(row.data_ci); }) ? " and of the scored data" : " alone",
        comparison.automatic_seeds ? ", allowing for the seeds that were added" : ""));
    std::vector<std::string> by_seeds;
    for (const SummaryRow& row : rows) {
      if (std::isfinite(row.verdict_ci) && !std::isfinite(row.data_ci)) by_seeds.push_back(row.label());
    }
    if (!by_seeds.empty() && any([](const SummaryRow& row) { return std::isfinite(row.data_ci); }))
      notes.back() += fmt::format(" Those of {} cover the seeds alone.", fmt::join(by_seeds, ", "));
    notes.push_back(
        fmt::format("Equivalent: the interval lies within ±{}{}. Worse or better: it excludes 0, and the mean is "
                    "beyond that margin.",
                    comparison.margin, comparison.criterion == Criterion::Bic ? "" : " nats"));
  }
  if (any([](const SummaryRow& row) { return row.verdict == Verdict::Unresolved && row.seeds_needed; })) {
    notes.push_back(
        fmt::format("Unresolved: too few seeds to tell whether the difference exceeds the margin. About that many in "
                    "all would tell; {}.",
                    comparison.automatic_seeds ? "raise --max-seeds to go on" : "--seeds auto adds them"));
  }
  if (any([](const SummaryRow& row) {
        return row.verdict == Verdict::Unresolved && !row.seeds_needed && !row.examples_needed;
      })) {
    notes.emplace_back(
        "Too close to call: if the difference stays as it is, no likely number of seeds would settle it, because it "
        "lies near the margin or within the scores' own error.");
  }
  if (any([](const SummaryRow& row) { return row.examples_needed.has_value(); })) {
    notes.push_back(
        fmt::format("More data: no number of seeds would settle it, but scoring about that many examples, or steps of "
                    "a single series, could{}.",
                    comparison.folds ? "" : "; --folds scores them all"));
  }
  std::map<std::string, std::vector<std::string>> entries_by_reason;
  for (const SummaryRow& row : rows) {
    if (row.no_verdict) entries_by_reason[*row.no_verdict].push_back(row.label());
  }
  for (const auto& [reason, entries] : entries_by_reason)
    notes.push_back(fmt::format("No verdict on {}: {}.", fmt::join(entries, ", "), reason));
}

void add_code_note(const ComparisonResult& comparison, std::vector<std::string>& notes) {
  std::set<std::string> builds;
  for (const RunResult& run : comparison.runs) builds.insert(run.code);
  if (builds.size() > 1 || (!builds.empty() && builds.begin()->find('+') != std::string::npos)) {
    notes.emplace_back("These runs were made by more than one build of the program.");
  } else if (!builds.empty() && comparison.code && *builds.begin() != *comparison.code) {
    notes.emplace_back("These runs were made by an earlier build of the program, and were not run again.");
  }
}

void add_rate_notes(const ComparisonResult& comparison, const Columns<SummaryRow>& columns,
                    std::vector<std::string>& notes) {
  const auto labels = [&](auto applies) {
    return columns.distinct([&](const SummaryRow& row) { return applies(row) ? row.label() : ""; });
  };
  if (!comparison.lr_grid.empty())
    notes.push_back(fmt::format("Each lr was chosen on validation from {}.", fmt::join(comparison.lr_grid, ", ")));
  if (!labels([](const SummaryRow& row) { return row.rate_choice == RateChoice::Search; }).empty()) {
    notes.emplace_back("Rates were searched for on a separate seed, and never on test data.");
    if (const auto fixed = labels([](const SummaryRow& row) { return row.rate_choice == RateChoice::Fixed; });
        !fixed.empty())
      notes.back() += fmt::format(" They were fixed for {}.", fmt::join(fixed, ", "));
  }
  if (const auto cut = labels([](const SummaryRow& row) { return row.search_at_edge.value_or(false); }); !cut.empty())
    notes.push_back(fmt::format("The search ended at the edge of what it tried for {}; --lr-grid can look further.",
                                fmt::join(cut, ", ")));
}

}  // namespace

std::vector<std::string> ranking_notes(const ComparisonResult& comparison, const Columns<SummaryRow>& columns) {
  const std::vector<SummaryRow>& rows = comparison.summary;
  const auto methods = columns.distinct(method_of);
  std::vector<std::string> notes{fmt::format(
      "nll is -log p(x) on the {} data in nats per example{}; lower is better.",
      comparison.folds ? fmt::format("held-out folds ({}) of the", *comparison.folds) : split_title(rows.front().split),
      methods.size() == 1 ? " (" + methods.front() + ")" : "")};
  if (comparison.folds && std::isfinite(rows.front().nll_per_step_mean))
    notes.front() += " Of a single series, a whole fold is one example.";
  if (comparison.ranked_by_bic) {
    notes.front() += " Nothing is held out for validation, so entries are ranked by the lowest BIC of their seeds.";
  } else if (rows.front().split == SplitName::Test) {
    notes.front() += std::isfinite(rows.front().valid_nll_mean) ? " Entries are ranked on validation."
                                                                : " Entries are ranked on the training data.";
  }
  if (std::ranges::any_of(rows, [](const SummaryRow& row) { return std::isfinite(row.nll_ci95); })) {
    notes.emplace_back("Scores are means over seeds, with a 95% interval over the seeds alone.");
    if (std::ranges::any_of(rows, [](const SummaryRow& row) { return row.train_samples.has_value(); }))
      notes.back() += " Samples are drawn for each example in a training step.";
  } else if (!methods.empty()) {
    notes.emplace_back("One seed gives no interval, so small differences may be chance.");
  }
  if (std::ranges::any_of(rows, [](const SummaryRow& row) { return std::isfinite(row.nll_error_mean); })) {
    notes.emplace_back("An estimated nll errs upwards; its error says by how much it may.");
  }
  add_verdict_notes(comparison, notes);
  if (std::ranges::any_of(rows, [](const SummaryRow& row) { return row.unconverged > 0; })) {
    notes.emplace_back("Improving: the seeds that were still improving when their budget ended.");
  }
  add_rate_notes(comparison, columns, notes);
  if (comparison.baseline_nll) {
    const auto losers =
        columns.distinct([](const SummaryRow& row) { return row.worse_than_baseline > 0 ? row.label() : ""; });
    notes.push_back(fmt::format("A trivial model, with every value independent, has nll {}.",
                                fixed(comparison.baseline_nll, nll_decimals(rows))));
    if (!losers.empty()) notes.back() += fmt::format(" It beats seeds of {}.", fmt::join(losers, ", "));
  }
  if (comparison.true_nll)
    notes.push_back(fmt::format("The true model's nll is {}.", fixed(comparison.true_nll, nll_decimals(rows))));
  if (std::ranges::any_of(rows, [](const SummaryRow& row) { return row.guide_variance_along.has_value(); })) {
    notes.push_back(fmt::format(
        "Variance: of the guide's gradient for one example, at the parameters of {} as it trained; a geometric mean.",
        comparison.audit_along.value_or("")));
  }
  if (comparison.unfinished_runs > 0) {
    notes.push_back(fmt::format("Unfinished: {} still to do, so ranks and verdicts may change.",
                                counted(static_cast<double>(comparison.unfinished_runs), "run")));
  }
  add_code_note(comparison, notes);
  add_failure_notes(comparison, notes);
  return notes;
}

}  // namespace lvzoo::report
