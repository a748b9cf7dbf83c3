// A table before anything is decided about it: the cells of a file as text, or the columns of a frame or an array.
#pragma once

#include <lvzoo/train/data/read.h>

namespace lvzoo {

class RawColumn {
 public:
  explicit RawColumn(std::string title) : name(std::move(title)) {}
  // NaN is missing.
  RawColumn(std::string title, std::vector<double> values) : name(std::move(title)), numbers(std::move(values)) {}

  void add(std::string_view cell, bool quoted) {
    bytes_ += cell;
    ends_.push_back(static_cast<uint32_t>(bytes_.size()));
    quoted_.push_back(quoted);
  }
  void erase_rows(size_t first, size_t last);

  bool is_text() const { return numbers.empty(); }
  // These two are for text.
  std::string_view operator[](size_t row) const {
    const size_t begin = row == 0 ? 0 : ends_[row - 1];
    return std::string_view(bytes_).substr(begin, ends_[row] - begin);
  }
  bool is_quoted(size_t row) const { return quoted_[row]; }
  // Empty for a missing number.
  std::string text(size_t row) const;

  std::string name;
  std::vector<double> numbers;

 private:
  std::string bytes_;
  std::vector<uint32_t> ends_;
  std::vector<bool> quoted_;
};

struct RawTable {
  // A frame's types and missing values are as it says. An array's columns are all modelled.
  enum class Origin { File, Frame, Array };

  std::string name;
  Origin origin = Origin::File;
  std::vector<RawColumn> columns;
  std::vector<int64_t> lines;  // of each row
  int64_t header_line = 0;     // 0 if it has no header, and its columns are then x0, x1, ...
  char separator = ',';
  std::vector<std::string> notes;

  int64_t rows() const { return std::ssize(lines); }
};

// Rows of `width` numbers, as sequences of `steps` rows each if that is above 0.
RawTable table_of_array(const std::string& name, std::span<const double> values, size_t width, size_t steps = 0);

}  // namespace lvzoo
