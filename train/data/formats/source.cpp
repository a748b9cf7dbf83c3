#include <lvzoo/train/data/formats/source.h>
#include <lvzoo/train/data/parsing/cells.h>

namespace lvzoo {

Source table_source(const Row& first, bool is_header, const ReadOptions& options) {
  if (!options.keeps_source) return {};
  Source source{.format = Source::Format::Table};
  for (size_t column = 0; column < (is_header ? first.extent() : first.size()); ++column)
    source.header.push_back(is_header ? std::string(first[column]) : "x" + std::to_string(column));
  return source;
}

void keep_record(const Row& row, std::optional<size_t> id_column, Source& source) {
  if (source.format != Source::Format::Table) return;
  std::string& record = source.records.emplace_back();
  for (size_t column = 0; column < source.header.size(); ++column)
    record += (column > 0 ? "," : "") + (column < row.size() ? csv_cell(row[column]) : "");
  if (id_column) source.ids.emplace_back(*id_column < row.size() ? row[*id_column] : "");
}

}  // namespace lvzoo
