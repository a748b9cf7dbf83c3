#pragma once

#include <lvzoo/train/data/parsing/input.h>
#include <lvzoo/train/data/read.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>

namespace lvzoo {

struct Line {
  int64_t number = 0;          // from 1, counting blank lines too
  std::string text;            // valid UTF-8, with no line end and no byte-order mark
  Quotes quotes = Quotes::On;  // for when it is split into cells
};

// The lines of an input that are not blank. LF, CRLF and CR each end a line.
class Lines {
 public:
  explicit Lines(Input& input, Quotes quotes = Quotes::On) : input_(input), quotes_(quotes) {}

  const std::string& name() const { return input_.name(); }

  std::optional<Line> next();

  // The line that is `index` ahead. Null past the end, or past what look-ahead may hold in memory.
  const Line* peek(size_t index);

  // Makes one line of the first ones, if a quoted cell runs on through them, as in a header with a line break.
  void join_quoted_header();
  int64_t last_number() const { return last_number_; }  // of the line that `next` gave last

  std::optional<int64_t> first_row_over_lines;  // noted by Row

 private:
  std::optional<Line> read();

  Input& input_;
  Quotes quotes_;
  int64_t last_number_ = 0;
  std::deque<Line> ahead_;
  size_t bytes_ahead_ = 0;
  int64_t lines_read_ = 0;
};

}  // namespace lvzoo
