// Every reader fills one of these, or a ValuesBuilder, so that all formats agree on what a value or a word means.
#pragma once

#include <lvzoo/train/data/read.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace lvzoo {

// Numbers distinct strings in order of appearance.
class Interner {
 public:
  int32_t id(const std::string& text);
  size_t held_bytes() const { return held_bytes_; }
  std::vector<std::string> finish();

 private:
  std::unordered_map<std::string, int32_t> ids_;
  size_t held_bytes_ = 0;
};

// A label or a level as it is compared: trimmed, NFC, and 3 for 3.0.
std::string normal_label(std::string_view label);

// Whether --no-punctuation drops a word with this tag, of the Penn Treebank or of Universal Dependencies.
bool is_punctuation_tag(std::string_view tag);

// Notes how many sentences held only punctuation and empty elements, if any did.
void note_emptied_sentences(int64_t count, Dataset& data);

// Refuses examples that, with `other_bytes`, are over the limit on memory.
void check_memory(const Dataset& data, size_t other_bytes, int64_t line);

class LabelsBuilder {
 public:
  // A blank label is a missing one.
  void add(std::string_view label);
  size_t held_bytes() const { return names_.held_bytes() + ids_.size() * sizeof(int32_t); }
  Labels finish();

 private:
  Interner names_;
  std::vector<int32_t> ids_;
};

class TextBuilder {
 public:
  TextBuilder(const std::string& name, const ReadOptions& options);

  // Extends the open sentence, and returns by how many tokens.
  size_t add_words(std::string_view text, int64_t line);
  // The same for one word, which stays one token even if it holds spaces.
  size_t add_word(std::string_view word, int64_t line);
  // Closes the open sentence, which began on `line`. Under ReadOptions::keeps_source it may be empty.
  void end_sentence(int64_t line);
  Source& source() { return data_.source; }
  Dataset finish();

  LabelsBuilder labels;
  LabelsBuilder tags;

 private:
  Dataset data_;
  Interner words_;
  bool lowercase_;
  bool characters_;
  bool terms_;
  std::string missing_;
  bool allows_missing_;
  bool keeps_empty_;
};

// A square of at least 4 by 4.
bool is_picture_width(int64_t width);

// What some values of a table or an array have in common.
struct ValueRange {
  double least = 0, most = 0;
  bool whole = true;

  void add(double value);
  // Whether they are bits, or the grey levels of pictures.
  bool suits_packed_bits(int64_t width, const ReadOptions& options) const;
};

// Learns from the values, as they come, whether they are 0/1, whole grey levels or fractions.
class BitsBuilder {
 public:
  // `line` is where the width shows.
  BitsBuilder(const std::string& name, int64_t line, int64_t width, const ReadOptions& options,
              std::vector<std::string> columns = {});

  void reserve(size_t values) { data_.levels.reserve(values); }
  void add_value(double value, int64_t line);
  void add_missing();
  void add_bytes(std::span<const uint8_t> values, int64_t line);
  void end_example(int64_t line);
  Dataset finish();

  LabelsBuilder labels;

 private:
  enum class Scale { Binary, Bytes, Fractions };
  void adopt(Scale scale, double value, int64_t line);
  void stretch_ones();
  std::string advice_on(size_t column) const;
  void require_grey_throughout() const;

  Dataset data_;
  bool allows_missing_;
  bool allows_grey_;
  Scale scale_ = Scale::Binary;
  // The first value other than 0 and 1, which set the scale.
  double telling_value_ = 0;
  int64_t telling_line_ = 0;
};

}  // namespace lvzoo
