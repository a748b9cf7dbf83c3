// The parameters of a mixture or an HMM with their standard errors.
#include <lvzoo/train/report/pages.h>
#include <lvzoo/train/report/tables/columns.h>
#include <lvzoo/train/report/tables/summaries.h>
#include <lvzoo/train/store/folder.h>

#include <fmt/format.h>

#include <map>
#include <set>

namespace lvzoo::report {
namespace {

// To the second digit of the error.
std::string with_standard_error(const ParameterEstimate& estimate) {
  const double error = estimate.standard_error;
  if (!std::isnormal(error))
    return fmt::format(
        fmt::runtime(estimate.parameter == "mean" || estimate.parameter == "deviation" || !estimate.input.empty()
                         ? "{:.4g}"
                         : "{:.4f}"),
        estimate.value);
  const int decimals = std::max(0, 1 - static_cast<int>(std::floor(std::log10(error))));
  return fmt::format("{0:.{2}f} ({1:.{2}f})",
                     std::abs(estimate.value) < std::pow(10, -decimals) / 2 ? 0 : estimate.value, error, decimals);
}

// What its line is about, and what it is of that.
std::pair<std::string, std::string> line_titles(const ParameterEstimate& estimate) {
  const auto& [of_class, parameter, column, level, input, value, error, withheld] = estimate;
  if (parameter == "coefficient")
    return {column + (level.empty() ? "" : (column == "(transition)" ? " to " : "=") + level), input};
  if (column.empty()) return {parameter, level.empty() ? "" : "to " + level};
  return {column, parameter == "probability" ? level : level.empty() ? parameter : "correlation with " + level};
}

}  // namespace

std::vector<Table> estimate_tables(const RunResult& result, size_t most_classes, bool only_coefficients) {
  if (!result.estimates) return {};
  const std::vector<ClusterSummary>& classes = result.states ? *result.states : result.clusters.value();
  std::vector<Table> tables;
  for (size_t begin = 0; begin < classes.size(); begin += most_classes) {
    Table table{.columns = {{result.states ? "state" : "cluster"}, {""}}};
    for (size_t k = begin; k < std::min(classes.size(), begin + most_classes); ++k)
      table.columns.push_back({classes[k].name, /*numeric=*/true});
    std::map<std::pair<std::string, std::string>, size_t> rows;
    std::set<std::string> reasons;
    std::string subject;
    for (const ParameterEstimate& estimate : *result.estimates) {
      const auto own =
          std::ranges::find(table.columns.begin() + 2, table.columns.end(), estimate.of_class, &Column::title);
      if (own == table.columns.end() || (only_coefficients && estimate.input.empty())) continue;
      const auto [place, is_new] = rows.try_emplace(line_titles(estimate), rows.size());
      if (is_new) {
        for (Column& column : table.columns) column.cells.emplace_back();
        if (std::exchange(subject, place->first.first) != place->first.first) table.columns[0].cells.back() = subject;
        table.columns[1].cells.back() = place->first.second;
      }
      own->cells[place->second] = with_standard_error(estimate);
      if (estimate.withheld) reasons.insert(*estimate.withheld);
    }
    table.notes.emplace_back("Standard errors are in brackets.");
    if (!std::ranges::all_of(*result.estimates, [](const ParameterEstimate& each) { return each.input.empty(); })) {
      table.notes.emplace_back(
          "A coefficient adds to a mean, to a log-rate, or to the log-odds against the first class or level.");
      table.notes.emplace_back(
          "Weights are averaged over the rows, and transitions over the steps in each state. Means are at the inputs' "
          "means.");
    }
    if (!reasons.empty()) table.notes.push_back(fmt::format("Where there is none, {}.", fmt::join(reasons, "; or ")));
    if (!rows.empty()) tables.push_back(std::move(table));
  }
  return tables;
}

}  // namespace lvzoo::report

std::string lvzoo::profiles_csv(const RunResult& result) {
  if (!result.estimates) return "";
  report::Table table;
  for (const std::string& title : split("class parameter column level input value standard_error withheld", ' '))
    table.columns.push_back({title, title == "value" || title == "standard_error"});
  const auto number = [](double value) { return std::isfinite(value) ? fmt::format("{:.9g}", value) : ""; };
  for (const ParameterEstimate& each : *result.estimates) {
    const std::array cells{each.of_class,
                           each.parameter,
                           each.column,
                           each.level,
                           each.input,
                           number(each.value),
                           number(each.standard_error),
                           each.withheld.value_or("")};
    for (size_t i = 0; i < cells.size(); ++i) table.columns[i].cells.push_back(cells[i]);
  }
  return csv_text(table);
}

std::string lvzoo::profiles_tex(const RunResult& result) {
  constexpr size_t kClassesAcross = 6;
  std::string text;
  for (const report::Table& table : report::estimate_tables(result, kClassesAcross, /*only_coefficients=*/false))
    text += latex_text(table);
  return text.empty() ? text : fmt::format("{}\n{}", kProfileFiles[1].beginning, text);
}
