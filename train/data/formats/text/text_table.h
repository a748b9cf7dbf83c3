// CSV and TSV with a column of sentences.
#pragma once

#include <lvzoo/train/data/parsing/lines.h>
#include <lvzoo/train/data/read.h>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace lvzoo {

// The names under which the sentences are looked for, in order of preference.
std::vector<std::string> text_column_names(const ReadOptions& options);

struct TextLayout {
  char separator;
  size_t titles;  // lines above the header
  std::string text_column;
  bool has_labels;
};

// Looks among the first lines, consuming none, for a header that names the text column.
std::optional<TextLayout> find_text_layout(Lines& lines, const ReadOptions& options);

// Explains that there is no such header.
[[noreturn]] void refuse_text_table(Lines& lines, const ReadOptions& options);

Dataset read_text_table(Lines& lines, const TextLayout& layout, const ReadOptions& options);

}  // namespace lvzoo
