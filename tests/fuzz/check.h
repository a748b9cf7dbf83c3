// What must hold of any bytes at all: they are refused with file and line, or give a consistent dataset.
#pragma once

#include <lvzoo/core/error.h>
#include <lvzoo/train/data/formats/formats.h>
#include <lvzoo/train/data/parsing/unicode.h>
#include <lvzoo/train/data/vocabulary.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <string>
#include <string_view>

namespace lvzoo::fuzzing {

inline void require(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "violated: %s\n", claim);
  std::abort();
}

template <class Numbers>
bool increases(const Numbers& numbers) {
  return std::ranges::adjacent_find(numbers, std::greater_equal{}) == numbers.end();
}

inline void check_labels(const Labels& labels, size_t count) {
  require(labels.ids.empty() || labels.ids.size() == count, "labels are absent or complete");
  for (const int32_t id : labels.ids) require(id >= -1 && id < std::ssize(labels.names), "a label has a name");
}

inline void check_bits(const Dataset& data) {
  require(data.width > 0 && std::ssize(data.levels) == data.size() * data.width, "levels fill the table");
  require(data.image_width == 0 || data.width % data.image_width == 0, "pictures have whole rows");
  require(data.grey == std::ranges::any_of(data.levels, [](uint8_t level) { return level % 255 != 0; }), "grey");
}

inline void check_values(const Dataset& data) {
  require(data.width > 0 && std::ssize(data.columns) == data.width, "every column is there");
  for (const DataColumn& column : data.columns) {
    require(std::ssize(column.cells) == data.rows(), "cells fill the column");
    require(std::ranges::none_of(column.cells, [](double cell) { return std::isinf(cell); }), "cells are finite");
  }
}

inline void check_text(const Dataset& data) {
  require(std::ssize(data.offsets) == data.size() + 1 && increases(data.offsets), "no sentence is empty");
  require(data.offsets.back() == std::ssize(data.tokens), "sentences cover the tokens");
  for (const std::string& word : data.words) require(is_utf8(word) && trim(word) == word, "words are clean");
  check_labels(data.tags, data.tokens.size());
  require(data.brackets.empty() || std::ssize(data.brackets) == data.size(), "trees are absent or complete");
  for (int64_t row = 0; row < std::ssize(data.brackets); ++row) {
    for (const auto& [start, end] : data.brackets[row])
      require(start >= 0 && start + 1 < end && end <= data.length(row), "a span is in its sentence");
  }
  require(Vocabulary::fit(data, 2, 5, true).encode(data).ids.size() == data.words.size(), "every word is encoded");
}

inline void check_reading(const std::string& name, std::string_view bytes, const ReadOptions& options) {
  Dataset data;
  try {
    Input input(name, bytes);
    data = read_any_format(input, options);
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    require(message.starts_with(name + ":") && message[name.size() + 1] >= '1' && message[name.size() + 1] <= '9',
            "a refusal gives file and line");
    require(is_utf8(message), "a refusal is UTF-8");
    return;
  }
  require(data.size() > 0 && (std::ranges::is_sorted(data.lines) || !options.time_column.empty()),
          "examples come in the order of their lines");
  const Modality asked = options.modality.value_or(data.modality);
  require(data.modality == asked || asked.values == ValueKind::Mixed, "the modality is the one asked for");
  check_labels(data.labels, data.lines.size());
  has_typed_columns(data.modality)  ? check_values(data)
  : data.modality == Modality::Bits ? check_bits(data)
                                    : check_text(data);
  std::vector<int64_t> all(data.size());
  std::iota(all.begin(), all.end(), 0);
  require(data.select(all).hash() == data.hash(), "selecting everything changes nothing");
}

}  // namespace lvzoo::fuzzing
