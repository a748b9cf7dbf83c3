#include <lvzoo/train/report/summaries.h>

#include <fmt/ranges.h>

#include <map>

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
    seeds_by_failure[{run.inference + rate, run.stopped}].push_back(run.seed);
  }
  for (const auto& [failure, seeds] : seeds_by_failure) {
    notes.push_back(fmt::format("Failed: {} (seed{} {}): {}", failure.first, seeds.size() > 1 ? "s" : "",
                                fmt::join(seeds, ", "), failure.second));
  }
}

std::vector<std::string> ranking_notes(const ComparisonResult& comparison, const Columns<SummaryRow>& columns) {
  const std::vector<SummaryRow>& rows = comparison.summary;
  const auto methods = columns.distinct(method_of);
  std::vector<std::string> notes{fmt::format("nll is -log p(x) on the {} data in nats per example{}; lower is better.",
                                             split_title(rows.front().split),
                                             methods.size() == 1 ? " (" + methods.front() + ")" : "")};
  if (rows.front().split == SplitName::Test) notes.front() += " Entries are ranked on validation.";
  if (std::ranges::any_of(rows, [](const SummaryRow& row) { return std::isfinite(row.nll_ci95); })) {
    notes.emplace_back("Scores are means over seeds; ± is a 95% interval, paired by seed for the difference.");
  } else if (!methods.empty()) {
    notes.emplace_back("One seed gives no interval, so small differences may be chance.");
  }
  const auto tied = columns.distinct([&](const SummaryRow& row) {
    return &row != &rows.front() && row.tied_with_best.value_or(false) ? row.inference : "";
  });
  if (!tied.empty())
    notes.push_back(
        fmt::format("Cannot be told apart from the best ({}): {}.", rows.front().inference, fmt::join(tied, ", ")));
  if (!comparison.lr_grid.empty())
    notes.push_back(fmt::format("Each lr was chosen on validation from {}.", fmt::join(comparison.lr_grid, ", ")));
  if (comparison.true_nll)
    notes.push_back(fmt::format("The true model's nll is {}.", fixed(comparison.true_nll, nll_decimals(rows))));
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
  columns.text("inference", &SummaryRow::inference);
  columns.numeric(split_title(rows.front().split) + " nll", [&](const SummaryRow& row) -> std::string {
    if (std::isfinite(row.nll_mean)) return plus_minus(fixed(row.nll_mean, decimals), fixed(row.nll_ci95, decimals));
    return row.seeds > 0 ? "infinite" : "failed";
  });
  if (columns.distinct(method_of).size() > 1) columns.text("nll from", method_of);
  columns.numeric("difference", [&](const SummaryRow& row) {
    const std::string value = plus_minus(fixed(row.difference, decimals), fixed(row.difference_ci95, decimals));
    return value.empty() || value.front() == '-' ? value : "+" + value;
  });
  columns.text("vs best", [&](const SummaryRow& row) {
    if (&row == &rows.front() || !row.tied_with_best) return "";
    // The ranking is on validation, so a later entry can still win on the test data.
    return *row.tied_with_best ? "tied" : row.difference < 0 ? "better" : "worse";
  });
  if (rows.front().split != SplitName::Valid) columns.fixed("valid nll", &SummaryRow::valid_nll_mean, decimals);
  columns.fixed("ELBO", &SummaryRow::elbo_mean, 2);
  columns.fixed("KL", &SummaryRow::kl_mean, 2);
  columns.fixed("perplexity", &SummaryRow::perplexity_mean, 1);
  columns.fixed("many-to-one", &SummaryRow::many_to_one_mean, 3);
  if (!comparison.lr_grid.empty()) columns.numeric("lr", [](const SummaryRow& row) { return fmt::to_string(row.lr); });
  columns.numeric("seeds", seeds_finished);
  columns.fixed("seconds", &SummaryRow::train_seconds, 1);
  table.notes = ranking_notes(comparison, columns);
  return table;
}

}  // namespace lvzoo::report

std::string lvzoo::comparison_table(const ComparisonResult& comparison, TableFormat format) {
  return report::formatted(report::ranking_table(comparison), serialized(comparison)["summary"], format);
}
