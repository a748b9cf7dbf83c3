#include <lvzoo/train/report/tables/summaries.h>

#include <set>

namespace lvzoo::report {
namespace {

std::string overview_cell(const ComparisonResult& part, const SummaryRow& row) {
  if (!std::isfinite(row.nll_mean)) return row.seeds > 0 ? "infinite" : "failed";
  const std::string verdict = row.verdict                     ? serialized(*row.verdict).get<std::string>()
                              : row.label() == part.reference ? "reference"
                                                              : "no verdict";
  return fmt::format("{} ({})", plus_minus(fixed(row.nll_mean, 2), fixed(row.nll_ci95, 2)), verdict);
}

}  // namespace

ComparisonResult part_of(const ComparisonResult& comparison, size_t group) {
  if (comparison.groups.size() < 2) return comparison;
  const DataGroup& own = comparison.groups[group];
  ComparisonResult part = comparison;
  part.groups = {own};
  part.margin = own.margin;
  part.baseline_nll = own.baseline_nll;
  part.true_nll = own.true_nll;
  std::erase_if(part.summary, [&](const SummaryRow& row) { return std::cmp_not_equal(row.group, group); });
  std::erase_if(part.runs, [&](const RunResult& run) {
    return std::ranges::none_of(part.summary, [&](const SummaryRow& row) {
      return row.inference == run.inference && row.varied == run.varied;
    });
  });
  for (SummaryRow& row : part.summary) {
    const bool is_reference = row.label() == own.reference;
    if (row.varied) std::erase_if(*row.varied, [&](const auto& item) { return own.varied.contains(item.first); });
    if (is_reference) part.reference = row.label();
  }
  return part;
}

std::string group_title(const ComparisonResult& comparison, size_t group) {
  Varied varied = comparison.groups[group].varied;
  if (varied.empty()) return fmt::format("data set {}", group + 1);
  if (!varied.contains("data")) return row_label("", varied).substr(1);
  const std::string data = varied.at("data");
  for (const char* option : {"data", "valid", "test"}) varied.erase(option);
  return row_label(data, varied);
}

std::vector<std::string> varied_options(const std::vector<SummaryRow>& rows) {
  std::set<std::string> options;
  for (const SummaryRow& row : rows) {
    for (const auto& [option, value] : row.varied.value_or(Varied())) options.insert(option);
  }
  return {options.begin(), options.end()};
}

Table overview_table(const ComparisonResult& comparison) {
  Table table{.columns = {{"inference"}},
              .notes = {"Each cell is the nll in nats per example, with its 95% interval over seeds, " +
                            conditions_of(comparison) + ".",
                        "Scores and verdicts compare within a column only."}};
  for (size_t group = 0; group < comparison.groups.size(); ++group) {
    const ComparisonResult part = part_of(comparison, group);
    Column column{group_title(comparison, group)};
    std::vector<std::string>& labels = table.columns.front().cells;
    for (const SummaryRow& row : part.summary) {
      const size_t place = std::ranges::find(labels, row.label()) - labels.begin();
      if (place == labels.size()) labels.push_back(row.label());
      column.cells.resize(labels.size());
      column.cells[place] = overview_cell(part, row);
      if (!column.best) column.best = place;
    }
    table.columns.push_back(std::move(column));
  }
  for (Column& column : table.columns) column.cells.resize(table.rows());
  return table;
}

}  // namespace lvzoo::report

std::string lvzoo::comparison_table(const ComparisonResult& comparison, TableFormat format) {
  using namespace report;
  const auto table_of = format == TableFormat::Latex ? paper_table : ranking_table;
  if (comparison.groups.size() < 2 || format == TableFormat::Csv)
    return formatted(table_of(comparison), serialized(comparison)["summary"], format);
  std::string parts;
  for (size_t group = 0; group < comparison.groups.size(); ++group) {
    Table table = table_of(part_of(comparison, group));
    (format == TableFormat::Latex ? table.notes.front() : table.title).insert(0, group_title(comparison, group) + ": ");
    parts += formatted(table, {}, format) + "\n";
  }
  constexpr size_t kMostGroupsInAPaper = 5;
  if (format == TableFormat::Latex && comparison.groups.size() > kMostGroupsInAPaper) return parts;
  // On a terminal, what comes last stays in view.
  const std::string overview = formatted(overview_table(comparison), {}, format);
  return format == TableFormat::Terminal ? parts + overview : overview + "\n" + parts;
}
