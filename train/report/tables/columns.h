// Building a Table from records, and writing it in the format asked for.
#pragma once

#include <lvzoo/train/report/drawing/table.h>
#include <lvzoo/train/report/numbers.h>
#include <lvzoo/train/report/pages.h>
#include <lvzoo/train/results/serialization.h>

#include <algorithm>
#include <functional>

namespace lvzoo::report {

// Adds columns with a cell for each of `rows`. A column with nothing in it is left out.
template <typename Row>
class Columns {
 public:
  using Cell = std::function<std::string(const Row&)>;
  using Number = std::function<std::optional<double>(const Row&)>;

  Columns(Table& table, const std::vector<Row>& rows) : table_(table), rows_(rows) {}

  void text(const std::string& title, const Cell& cell) { add(title, false, cell); }
  void numeric(const std::string& title, const Cell& cell) { add(title, true, cell); }
  void fixed(const std::string& title, const Number& number, int decimals) {
    numeric(title, [&](const Row& row) { return report::fixed(number(row), decimals); });
  }
  void compact(const std::string& title, const Number& number) {
    numeric(title, [&](const Row& row) { return report::compact(number(row)); });
  }

  // The different texts that `cell` gives, in order, without the empty one.
  std::vector<std::string> distinct(const Cell& cell) const {
    std::vector<std::string> values;
    for (const Row& row : rows_) {
      std::string value = cell(row);
      if (!value.empty() && std::ranges::count(values, value) == 0) values.push_back(std::move(value));
    }
    return values;
  }

 private:
  void add(const std::string& title, bool is_numeric, const Cell& cell) {
    if (distinct(cell).empty()) return;
    table_.columns.push_back({title, is_numeric, {}});
    for (const Row& row : rows_) table_.columns.back().cells.push_back(cell(row));
  }

  Table& table_;
  const std::vector<Row>& rows_;
};

// How an nll was obtained, as in "importance, 1,000 samples".
std::string nll_method(NllKind kind, std::optional<int64_t> samples);

// Every key of these objects at full precision. The keys of a nested object get its own as a prefix.
Table raw_table(const Json& rows);

// `table` for people, or for CSV every key of the serialized `rows` at full precision.
std::string formatted(const Table& table, const Json& rows, TableFormat format);

}  // namespace lvzoo::report
