#pragma once

#include <lvzoo/train/data/parsing/input.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>

namespace lvzoo {

struct Line {
  int64_t number = 0;  // from 1, counting blank lines too
  std::string text;    // valid UTF-8, with no line end and no byte-order mark
};

// The lines of an input that are not blank. LF, CRLF and CR each end a line.
class Lines {
 public:
  explicit Lines(Input& input) : input_(input) {}

  const std::string& name() const { return input_.name(); }

  std::optional<Line> next();

  // The line that is `index` ahead. Null past the end, or past what look-ahead may hold in memory.
  const Line* peek(size_t index);

 private:
  std::optional<Line> read();

  Input& input_;
  std::deque<Line> ahead_;
  size_t bytes_ahead_ = 0;
  int64_t lines_read_ = 0;
};

}  // namespace lvzoo
