#include <lvzoo/train/report/tables/columns.h>

namespace lvzoo::report {
namespace {

void add_cells(Table& table, size_t row, size_t rows, const Json& object, const std::string& prefix) {
  for (const auto& [key, value] : object.items()) {
    if (value.is_object()) {
      add_cells(table, row, rows, value, prefix + key + "_");
      continue;
    }
    auto column = std::ranges::find(table.columns, prefix + key, &Column::title);
    if (column == table.columns.end())
      column = table.columns.insert(column, {prefix + key, true, std::vector<std::string>(rows)});
    if (value.is_string()) column->numeric = false;
    column->cells[row] = value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump();
  }
}

}  // namespace

Table raw_table(const Json& rows) {
  Table table;
  for (size_t row = 0; row < rows.size(); ++row) add_cells(table, row, rows.size(), rows[row], "");
  return table;
}

std::string nll_method(NllKind kind, std::optional<int64_t> samples) {
  const std::string name = serialized(kind);
  if (samples && kind == NllKind::Particles) return counted(static_cast<double>(*samples), "particle");
  return samples ? name + ", " + counted(static_cast<double>(*samples), kind == NllKind::Ais ? "chain" : "sample")
                 : name;
}

std::string formatted(const Table& table, const Json& rows, TableFormat format) {
  switch (format) {
    case TableFormat::Terminal:
      return terminal_text(table);
    case TableFormat::Markdown:
      return markdown_text(table);
    case TableFormat::Latex:
      return latex_text(table);
    case TableFormat::Csv:
      return csv_text(raw_table(rows));
  }
  throw std::logic_error("unknown table format");
}

}  // namespace lvzoo::report
