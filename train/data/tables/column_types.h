// What each column of a table is, decided from all its cells.
#pragma once

#include <lvzoo/train/data/tables/numbers.h>

namespace lvzoo {

class ColumnTypes {
 public:
  ColumnTypes(const RawTable& table, const ReadOptions& options);

  // Why the column is nothing to model, if it is not: it counts the rows, or holds dates, ids or free text. `sequences`
  // has each row's sequence, if the rows are steps.
  std::optional<std::string> why_left_out(size_t column, const std::vector<int32_t>& sequences) const;
  // What --column-types says of it.
  std::optional<ValueKind> asked_kind(size_t column) const;
  // Classes for text, and for a few whole numbers that repeat unless `numbers_are_real`. Otherwise reals.
  ValueKind likely_kind(size_t column, bool numbers_are_real) const;
  bool holds_only_bits(size_t column) const;

  // A cell that is no value of this kind is refused.
  DataColumn read(size_t column, ValueKind kind, const std::vector<std::string>& known_levels = {}) const;
  // As in date_readings, for numbers too.
  std::vector<std::vector<double>> times(size_t column) const;

 private:
  std::vector<double> quantities(size_t column) const;
  std::optional<std::string> why_numbers_are_left_out(size_t column, const std::vector<int32_t>& sequences) const;
  [[noreturn]] void refuse_cell(size_t column, int64_t row, const std::string& cause) const;

  const RawTable& table_;
  const ReadOptions& options_;
  std::vector<Numbers> numbers_;
  std::vector<std::optional<ValueKind>> asked_;
};

}  // namespace lvzoo
