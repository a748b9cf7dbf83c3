#pragma once

#include <lvzoo/train/data/dataset.h>

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace lvzoo {

// What the axes of a model are called, apart from its words.
struct Names {
  std::vector<std::string> columns;              // empty if the training data had no header
  std::vector<std::vector<std::string>> levels;  // of each column, if any holds classes
  std::vector<std::string> labels;               // of the first components or states, under --supervised
  std::vector<ValueKind> kinds;                  // of each column, if they differ
  std::vector<std::string> inputs;
  std::vector<std::vector<std::string>> input_levels;  // of each input; none for a number
  std::optional<TensorShapes> tensor_shapes;

  // The columns and levels of the training data. Each column's first level is <unk>, for those not seen there.
  static Names of(const Dataset& training);
  // How many of the `width` values of an example or a step are real numbers.
  int64_t reals_in_a_row(Modality modality, int64_t width) const;
  // `columns`, or else x0, x1, ...
  std::vector<std::string> column_titles(int64_t width) const;
  bool holds_classes(size_t column) const { return column < levels.size() && !levels[column].empty(); }
  // Of each column of Batch::inputs: a number, or "NAME=level" for each level but the first.
  std::vector<std::string> input_titles() const;
  // The label of a component or a state, or else its number.
  std::string title_of(int64_t index) const;
};

// Numbers in their order, and then the rest by spelling.
void sort_names(std::vector<std::string>& names);

// The words that a model knows, in the order of its tables, and its other names.
class Vocabulary {
 public:
  static constexpr const char* kUnknown = "<unk>";
  static constexpr const char* kEnd = "</s>";

  Vocabulary() = default;
  // Throws an InputError if a word repeats or `end` is not among them.
  Vocabulary(std::vector<std::string> words, const std::optional<std::string>& end);

  // <unk>, then </s> if `with_end`, then the words seen at least `min_count` times, most frequent first.
  // A positive `max_size` limits the total, those two included.
  static Vocabulary fit(const Dataset& training, int64_t min_count, int64_t max_size, bool with_end);

  const std::vector<std::string>& words() const { return words_; }
  int64_t size() const { return static_cast<int64_t>(words_.size()); }
  std::optional<int64_t> end() const { return end_; }
  std::optional<int64_t> unknown() const { return unknown_; }

  struct Encoding {
    std::vector<int32_t> ids;                                // for each of Dataset::words
    std::vector<std::vector<int32_t>> levels, input_levels;  // for each level of each column
    int64_t unknown_tokens = 0;
  };
  // Words outside the vocabulary become <unk>, and so does an end symbol inside a sentence. With no <unk> they
  // are an InputError that names the line.
  Encoding encode(const Dataset& data) const;

  Names names;

 private:
  std::vector<std::string> words_;
  std::unordered_map<std::string, int32_t> ids_;
  std::optional<int64_t> end_;
  std::optional<int64_t> unknown_;
};

}  // namespace lvzoo
