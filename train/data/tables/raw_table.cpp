#include <lvzoo/train/data/tables/columns.h>
#include <lvzoo/train/data/tables/raw_table.h>

#include <fmt/format.h>

namespace lvzoo {

void RawColumn::erase_rows(size_t first, size_t last) {
  RawColumn rest(name);
  for (size_t row = 0; row < ends_.size(); ++row) {
    if (row < first || row >= last) rest.add((*this)[row], quoted_[row]);
  }
  *this = std::move(rest);
}

std::string RawColumn::text(size_t row) const {
  if (is_text()) return std::string((*this)[row]);
  return std::isnan(numbers[row]) ? "" : fmt::to_string(numbers[row] + 0.0);  // -0 is 0
}

RawTable table_of_array(const std::string& name, std::span<const double> values, size_t width, size_t steps) {
  const size_t rows = values.size() / width;
  RawTable table{.name = name, .origin = RawTable::Origin::Array, .lines = std::vector<int64_t>(rows)};
  for (size_t row = 0; row < rows; ++row) table.lines[row] = static_cast<int64_t>(row / std::max<size_t>(1, steps) + 1);
  for (size_t column = 0; column < width; ++column) {
    std::vector<double> cells(rows);
    for (size_t row = 0; row < rows; ++row) cells[row] = values[row * width + column];
    table.columns.emplace_back(fmt::format("x{}", column), std::move(cells));
  }
  if (steps > 0)
    table.columns.emplace_back(kListedSequence, std::vector<double>(table.lines.begin(), table.lines.end()));
  return table;
}

}  // namespace lvzoo
