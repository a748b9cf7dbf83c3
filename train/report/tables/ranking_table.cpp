#include <lvzoo/train/report/tables/summaries.h>

#include <fmt/ranges.h>

#include <map>
#include <set>

namespace lvzoo::report {
namespace {

std::string method_of(const SummaryRow& row) { return row.nll_kind ? nll_method(*row.nll_kind, row.samples) : ""; }

// A third decimal only where two would print an interval as zero.
int nll_decimals(const std::vector<SummaryRow>& rows) {
  return std::ranges::any_of(rows, [](const SummaryRow& row) { return row.nll_ci95 > 0 && row.nll_ci95 < 0.005; }) ? 3
                                                                                                                   : 2;
}

std::string seeds_finished(const SummaryRow& row) {
  return row.failed > 0 ? fmt::format("{} of {}", row.seeds, row.seeds + row.failed) : std::to_string(row.seeds);
}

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

std::string verdict_cell(const ComparisonResult& comparison, const SummaryRow& row) {
  if (!row.verdict) return row.label() == comparison.reference ? "reference" : "none";
  std::string name = serialized(*row.verdict);
  if (row.verdict != Verdict::Unresolved) return name;
  return row.seeds_needed ? fmt::format("{} (about {} seeds)", name, *row.seeds_needed) : name + " (very many seeds)";
}

// For each unequal setting, the value that more than half of the entries it affects have, if there is one.
std::map<std::string, std::string> usual_settings(const std::vector<SummaryRow>& rows) {
  std::map<std::string, std::multiset<std::string>> values;
  for (const SummaryRow& row : rows) {
    for (const auto& [name, value] : row.settings) values[name].insert(value);
  }
  values.erase("lr");  // it has a column of its own
  std::map<std::string, std::string> usual;
  for (const auto& [name, all] : values) {
    for (const std::string& value : all) {
      if (2 * all.count(value) > all.size()) usual[name] = value;
    }
  }
  return usual;
}

std::string as_pairs(const std::map<std::string, std::string>& settings) {
  std::vector<std::string> pairs;
  pairs.reserve(settings.size());
  for (const auto& [name, value] : settings) pairs.push_back(fmt::format("{}={}", name, value));
  return fmt::to_string(fmt::join(pairs, " "));
}

std::string unusual_settings(const SummaryRow& row, const std::map<std::string, std::string>& usual) {
  auto shown = row.settings;
  std::erase_if(shown, [&](const auto& item) {
    return item.first == "lr" || (usual.contains(item.first) && usual.at(item.first) == item.second);
  });
  return as_pairs(shown);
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
    notes.push_back(fmt::format("Differences are from {}, paired by seed. Their intervals hold all together at 95%{}.",
                                comparison.reference,
                                comparison.automatic_seeds ? ", allowing for the seeds that were added" : ""));
    notes.push_back(
        fmt::format("Equivalent: the interval lies within ±{}{}. Worse or better: it excludes 0, and the mean is "
                    "beyond that margin.",
                    comparison.margin, comparison.criterion == Criterion::Bic ? "" : " nats"));
  }
  if (any([](const SummaryRow& row) { return row.verdict == Verdict::Unresolved; })) {
    notes.push_back(fmt::format("Unresolved: these seeds cannot tell. The number is roughly how many would; {}.",
                                comparison.automatic_seeds ? "raise --max-seeds to go on" : "--seeds auto adds them"));
  }
  if (any([](const SummaryRow& row) {
        return (row.verdict == Verdict::Worse || row.verdict == Verdict::Better) && row.seeds < kSeedsForLocalOptima;
      })) {
    notes.push_back(
        fmt::format("With under {} seeds, luck with local optima can pass for a difference.", kSeedsForLocalOptima));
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
  for (const RunResult& run : comparison.runs) builds.insert(run.code.value_or(""));
  if (builds.size() > 1 || (!builds.empty() && builds.begin()->find('+') != std::string::npos)) {
    notes.emplace_back("These runs were made by more than one build of the program.");
  } else if (!builds.empty() && comparison.code && *builds.begin() != *comparison.code) {
    notes.emplace_back("These runs were made by an earlier build of the program, and were not run again.");
  }
}

std::vector<std::string> ranking_notes(const ComparisonResult& comparison, const Columns<SummaryRow>& columns) {
  const std::vector<SummaryRow>& rows = comparison.summary;
  const auto methods = columns.distinct(method_of);
  std::vector<std::string> notes{fmt::format("nll is -log p(x) on the {} data in nats per example{}; lower is better.",
                                             split_title(rows.front().split),
                                             methods.size() == 1 ? " (" + methods.front() + ")" : "")};
  if (comparison.ranked_by_bic) {
    notes.front() += " Nothing is held out for validation, so entries are ranked by the lowest BIC of their seeds.";
  } else if (rows.front().split == SplitName::Test) {
    notes.front() += std::isfinite(rows.front().valid_nll_mean) ? " Entries are ranked on validation."
                                                                : " Entries are ranked on the training data.";
  }
  if (std::ranges::any_of(rows, [](const SummaryRow& row) { return std::isfinite(row.nll_ci95); })) {
    notes.emplace_back(
        "Scores are means over seeds, with a 95% interval. Samples are drawn for each example in a training step.");
  } else if (!methods.empty()) {
    notes.emplace_back("One seed gives no interval, so small differences may be chance.");
  }
  if (std::ranges::any_of(rows, [](const SummaryRow& row) { return std::isfinite(row.nll_error_mean); })) {
    notes.emplace_back("An estimated nll errs upwards; its error is the most that its check suggests.");
  }
  add_verdict_notes(comparison, notes);
  if (std::ranges::any_of(rows, [](const SummaryRow& row) { return row.unconverged > 0; })) {
    notes.emplace_back("Improving: the seeds that were still improving when their budget ended.");
  }
  if (const auto usual = usual_settings(rows); !usual.empty())
    notes.push_back(fmt::format("Where a row does not say otherwise: {}.", as_pairs(usual)));
  if (!comparison.lr_grid.empty())
    notes.push_back(fmt::format("Each lr was chosen on validation from {}.", fmt::join(comparison.lr_grid, ", ")));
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

}  // namespace

std::string split_title(SplitName split) {
  return split == SplitName::Test ? "test" : split == SplitName::Valid ? "validation" : "training";
}

Table ranking_table(const ComparisonResult& comparison) {
  const std::vector<SummaryRow>& rows = comparison.summary;
  Table table;
  if (rows.empty()) return table;
  const int decimals = nll_decimals(rows);
  Columns columns(table, rows);
  columns.text("inference", &SummaryRow::entry_label);
  const std::vector<std::string> varied = varied_options(rows);
  for (const std::string& option : varied)
    columns.text(option, [&](const SummaryRow& row) {
      return row.varied->contains(option) ? row.varied->at(option)
             : option == "samples"        ? whole(row.train_samples)
                                          : "";
    });
  columns.numeric(split_title(rows.front().split) + " nll", [&](const SummaryRow& row) -> std::string {
    if (std::isfinite(row.nll_mean)) return plus_minus(fixed(row.nll_mean, decimals), fixed(row.nll_ci95, decimals));
    return row.seeds > 0 ? "infinite" : "failed";
  });
  if (rows.size() > 1 && std::isfinite(rows.front().nll_mean)) {
    table.columns.back().best = 0;
    table.bold_meaning = "Bold: the nll of the row that ranks first.";
  }
  if (columns.distinct(method_of).size() > 1) columns.text("nll from", method_of);
  columns.fixed("nll error", &SummaryRow::nll_error_mean, 2);
  if (comparison.ranked_by_bic) {
    columns.fixed("parameters", &SummaryRow::free_parameters, 0);
    columns.numeric("BIC", [](const SummaryRow& row) { return in_full(row.bic); });
  }
  columns.numeric(comparison.criterion == Criterion::Nll   ? "difference"
                  : comparison.criterion == Criterion::Bic ? "BIC difference"
                                                           : "-ELBO difference",
                  [&](const SummaryRow& row) {
                    const std::string value =
                        plus_minus(fixed(row.difference, decimals), fixed(row.verdict_ci, decimals));
                    return value.empty() || value.front() == '-' ? value : "+" + value;
                  });
  if (rows.size() > 1) columns.text("verdict", [&](const SummaryRow& row) { return verdict_cell(comparison, row); });
  // What is unequal comes next, where a narrow screen still shows it.
  if (std::ranges::count(varied, "samples") == 0)
    columns.numeric("samples", [](const SummaryRow& row) { return whole(row.train_samples); });
  columns.numeric("lr", [](const SummaryRow& row) { return row.settings.contains("lr") ? row.settings.at("lr") : ""; });
  columns.numeric("seeds", seeds_finished);
  columns.numeric("improving", [](const SummaryRow& row) { return row.unconverged > 0 ? whole(row.unconverged) : ""; });
  columns.fixed("seconds", &SummaryRow::train_seconds, 1);
  columns.text("settings",
               [usual = usual_settings(rows)](const SummaryRow& row) { return unusual_settings(row, usual); });
  if (rows.front().split != SplitName::Valid) columns.fixed("valid nll", &SummaryRow::valid_nll_mean, decimals);
  columns.numeric("ELBO",
                  [](const SummaryRow& row) { return plus_minus(fixed(row.elbo_mean, 2), fixed(row.elbo_ci95, 2)); });
  const auto highest = std::ranges::max_element(
      rows, {}, [](const SummaryRow& row) { return finite(row.elbo_mean).value_or(-HUGE_VAL); });
  if (!table.bold_meaning.empty() && std::isfinite(highest->elbo_mean)) {
    table.columns.back().best = highest - rows.begin();
    table.bold_meaning = "Bold: the nll of the row that ranks first, and the highest ELBO.";
  }
  columns.compact("variance", &SummaryRow::guide_variance_along);
  columns.fixed("KL", &SummaryRow::kl_mean, 2);
  columns.fixed("perplexity", &SummaryRow::perplexity_mean, 1);
  columns.fixed("many-to-one", &SummaryRow::many_to_one_mean, 3);
  columns.fixed("sentence F1", &SummaryRow::sentence_f1_mean, 3);
  columns.fixed("branching F1", &SummaryRow::branching_f1, 3);
  table.notes = ranking_notes(comparison, columns);
  return table;
}

}  // namespace lvzoo::report
