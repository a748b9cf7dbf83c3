#include <lvzoo/train/data/formats/builders.h>
#include <lvzoo/train/data/parsing/limits.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/parsing/unicode.h>

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace lvzoo {
namespace {

constexpr std::string_view kAllowedValues =
    "values must all be 0 or 1, or all whole grey levels from 0 to 255, or all fractions from 0 to 1; other numbers "
    "need --emission gaussian or poisson";
constexpr size_t kBytesPerMapEntry = 96;
constexpr int64_t kSmallestPicture = 16;

// Spreadsheets and pandas write the label 3 as 3.0 or 3,0.
std::string_view without_zero_decimal(std::string_view label) {
  const size_t point = label.find_first_not_of("-0123456789");
  if (point == 0 || point == std::string_view::npos) return label;
  return label.substr(point) == ".0" || label.substr(point) == ",0" ? label.substr(0, point) : label;
}

// Rounding never carries a fraction across the threshold: below one half is below 128.
uint8_t level_of_fraction(double value) {
  const auto level = static_cast<uint8_t>(std::lround(value * 255));
  return value < 0.5 ? std::min<uint8_t>(level, 127) : level;
}

}  // namespace

void check_memory(const Dataset& data, size_t other_bytes, int64_t line) {
  const size_t held =
      data.levels.size() +
      (data.columns.empty()
           ? 0
           : data.columns.size() * (sizeof(DataColumn) + data.columns.front().cells.size() * sizeof(double))) +
      data.tokens.size() * sizeof(int32_t) + (data.lines.size() + data.offsets.size()) * sizeof(int64_t) + other_bytes;
  if (held > kMaxHeldBytes) {
    refuse(data.name, line, fmt::format("the examples are over the limit of {} GiB in memory", kMaxHeldBytes >> 30));
  }
}

std::string normal_label(std::string_view label) { return to_nfc(without_zero_decimal(trim(label))); }

int32_t Interner::id(const std::string& text) {
  const auto [entry, is_new] = ids_.try_emplace(text, static_cast<int32_t>(ids_.size()));
  if (is_new) held_bytes_ += text.size() + kBytesPerMapEntry;
  return entry->second;
}

std::vector<std::string> Interner::finish() {
  std::vector<std::string> texts(ids_.size());
  while (!ids_.empty()) {
    auto entry = ids_.extract(ids_.begin());
    texts[entry.mapped()] = std::move(entry.key());
  }
  return texts;
}

void LabelsBuilder::add(std::string_view label) {
  ids_.push_back(trim(label).empty() ? -1 : names_.id(normal_label(label)));
}

Labels LabelsBuilder::finish() {
  std::vector<std::string> names = names_.finish();
  return names.empty() ? Labels{} : Labels{std::move(ids_), std::move(names)};
}

bool is_punctuation_tag(std::string_view tag) {
  constexpr std::array kTags{",", ".", ":", "``", "''", "-LRB-", "-RRB-", "#", "$", "HYPH", "NFP", "PU", "PUNCT"};
  return std::ranges::count(kTags, tag) > 0;
}

void note_emptied_sentences(int64_t count, Dataset& data) {
  if (count > 0)
    data.notes.push_back(fmt::format("{} sentences hold only punctuation or empty elements, and are left out", count));
}

TextBuilder::TextBuilder(const std::string& name, const ReadOptions& options)
    : lowercase_(options.lowercase),
      characters_(options.characters),
      terms_(options.terms && !options.characters),
      missing_(to_nfc(options.missing)),
      allows_missing_(options.allows_missing),
      keeps_empty_(options.keeps_source) {
  data_.name = name;
  data_.modality = Modality::Text;
}

size_t TextBuilder::add_words(std::string_view text, int64_t line) {
  const std::vector<std::string> tokens = terms_ ? terms_in(text) : tokenize(text, lowercase_, characters_);
  check_memory(data_, tokens.size() * sizeof(int32_t) + words_.held_bytes() + labels.held_bytes() + tags.held_bytes(),
               line);
  if (terms_ && keeps_empty_) {
    std::vector<std::string>& texts = data_.source.texts;
    texts.resize(data_.size() + 1);
    texts.back().append(texts.back().empty() ? "" : " ").append(text);
  }
  // The marker is looked for as it was written, so that --lowercase does not make the word "na" missing.
  const std::vector<std::string> written =
      missing_.empty() ? std::vector<std::string>() : tokenize(text, false, characters_);
  for (size_t i = 0; i < tokens.size(); ++i) {
    const bool missing = i < written.size() && written[i] == missing_;
    if (missing && !allows_missing_)
      refuse(data_.name, line, fmt::format("the word {} is missing{}", excerpt(missing_), kCannotSumOut));
    data_.tokens.push_back(words_.id(missing ? missing_ : tokens[i]));
    if (missing) data_.missing_word = data_.tokens.back();
  }
  return tokens.size();
}

size_t TextBuilder::add_word(std::string_view word, int64_t line) {
  const std::vector<std::string> parts = tokenize(word, lowercase_, /*characters=*/false);
  if (characters_ || terms_ || parts.size() < 2) return add_words(word, line);
  check_memory(data_, words_.held_bytes() + tags.held_bytes(), line);
  data_.tokens.push_back(words_.id(fmt::to_string(fmt::join(parts, " "))));
  return 1;
}

void TextBuilder::end_sentence(int64_t line) {
  if (std::ssize(data_.tokens) == data_.offsets.back() && keeps_empty_) {
    data_.source.unanswered.push_back(data_.size());
    data_.missing_word = data_.tokens.emplace_back(words_.id(missing_));
  }
  if (std::ssize(data_.tokens) == data_.offsets.back()) refuse(data_.name, line, "the text is empty");
  data_.offsets.push_back(std::ssize(data_.tokens));
  data_.lines.push_back(line);
}

Dataset TextBuilder::finish() {
  if (data_.lines.empty()) refuse(data_.name, 1, kNoExamples);
  data_.words = words_.finish();
  data_.labels = labels.finish();
  data_.tags = tags.finish();
  return std::move(data_);
}

bool is_picture_width(int64_t width) {
  const int64_t side = std::llround(std::sqrt(static_cast<double>(width)));
  return width >= kSmallestPicture && side * side == width;
}

void ValueRange::add(double value) {
  if (std::isnan(value)) return;
  least = std::min(least, value);
  most = std::max(most, value);
  whole = whole && value == std::floor(value);
}

bool ValueRange::suits_packed_bits(int64_t width, const ReadOptions& options) const {
  constexpr int64_t kPixelsOfAnyPicture = 256;
  const bool are_bytes = whole && most >= 128 && most <= 255;
  const bool may_be_pictures = options.are_pictures || is_picture_width(width);
  return least >= 0 && ((whole && most <= 1) || (may_be_pictures && most <= 1) ||
                        (are_bytes && (may_be_pictures || width >= kPixelsOfAnyPicture)));
}

BitsBuilder::BitsBuilder(const std::string& name, int64_t line, int64_t width, const ReadOptions& options,
                         std::vector<std::string> columns)
    : allows_missing_(options.allows_missing), allows_grey_(options.allows_grey) {
  data_.column_names = std::move(columns);
  if (width == 0) refuse(name, line, "the examples have no values");
  if (options.width && *options.width != width) refuse_width(name, line, width, *options.width);
  data_.name = name;
  data_.width = width;
  if (is_picture_width(width)) data_.image_width = std::llround(std::sqrt(static_cast<double>(width)));
}

void BitsBuilder::add_missing() {
  data_.missing_bits.resize(data_.levels.size());
  data_.missing_bits.push_back(true);
  data_.levels.push_back(0);
}

void BitsBuilder::add_value(double value, int64_t line) {
  if (std::isnan(value) && allows_missing_) {
    add_missing();
    return;
  }
  if (std::isnan(value) || value < 0 || value > 255) {
    refuse(data_.name, line,
           fmt::format("the value {} is out of range: {}{}", value, kAllowedValues,
                       advice_on(data_.levels.size() % data_.width)));
  }
  const auto whole = static_cast<uint8_t>(value);
  if (whole > 1 || whole != value) adopt(whole == value ? Scale::Bytes : Scale::Fractions, value, line);
  data_.levels.push_back(scale_ == Scale::Fractions ? level_of_fraction(value) : whole);
}

void BitsBuilder::add_bytes(std::span<const uint8_t> values, int64_t line) {
  if (scale_ != Scale::Bytes) {
    const auto grey = std::ranges::find_if(values, [](uint8_t value) { return value > 1; });
    if (grey != values.end()) adopt(Scale::Bytes, *grey, line);
  }
  data_.levels.insert(data_.levels.end(), values.begin(), values.end());
}

void BitsBuilder::adopt(Scale scale, double value, int64_t line) {
  if (scale == Scale::Fractions && value > 1) {
    refuse(data_.name, line, fmt::format("the value {} is out of range: {}", value, kAllowedValues));
  }
  if (scale == scale_) return;
  if (scale_ != Scale::Binary) {
    refuse(data_.name, line,
           fmt::format("the value {} is out of range, given the {} on line {}: {}", value, telling_value_,
                       telling_line_, kAllowedValues));
  }
  if (scale == Scale::Fractions) stretch_ones();
  scale_ = scale;
  telling_value_ = value;
  telling_line_ = line;
}

void BitsBuilder::stretch_ones() {
  for (uint8_t& level : data_.levels) level *= 255;
}

std::string BitsBuilder::advice_on(size_t column) const {
  if (data_.column_names.empty()) return "";
  return fmt::format("; if the column {} is not to be modelled, name it with --id-column",
                     excerpt(data_.column_names[column]));
}

// Beside a column of row numbers or ages, 0s and 1s would be read as black and almost black.
void BitsBuilder::require_grey_throughout() const {
  std::vector<uint8_t> brightest(data_.width);
  for (int64_t row = 0; row < data_.size(); ++row) {
    for (int64_t i = 0; i < data_.width; ++i)
      brightest[i] = std::max(brightest[i], data_.levels[row * data_.width + i]);
  }
  const auto is_grey = [](uint8_t level) { return level > 1; };
  if (std::ranges::count(brightest, 1) < std::ranges::count_if(brightest, is_grey)) return;
  const auto column = std::ranges::find_if(brightest, is_grey) - brightest.begin();
  refuse(data_.name, telling_line_,
         fmt::format("the value {} is out of range: most columns hold 0s and 1s, and column {} goes up to {}{}",
                     telling_value_, column + 1, brightest[column], advice_on(column)));
}

void BitsBuilder::end_example(int64_t line) {
  data_.lines.push_back(line);
  check_memory(data_, labels.held_bytes(), line);
}

Dataset BitsBuilder::finish() {
  if (data_.lines.empty()) refuse(data_.name, 1, kNoExamples);
  if (scale_ == Scale::Binary) stretch_ones();
  if (!data_.missing_bits.empty()) data_.missing_bits.resize(data_.levels.size());
  if (scale_ == Scale::Bytes && !allows_grey_) require_grey_throughout();
  // Otherwise one stray 2, or a column of classes, would turn every 1 in the file into near black.
  if (scale_ == Scale::Bytes && std::ranges::none_of(data_.levels, [](uint8_t level) { return level >= 128; })) {
    refuse(data_.name, telling_line_,
           fmt::format("the value {} is out of range: it is not 0 or 1, and no value reaches 128 as grey levels from 0 "
                       "to 255 would; rescale grey data, and name a column of classes \"label\" in a header; other "
                       "numbers need --emission gaussian or poisson",
                       telling_value_));
  }
  data_.grey = scale_ != Scale::Binary &&
               std::ranges::any_of(data_.levels, [](uint8_t level) { return level != 0 && level != 255; });
  data_.labels = labels.finish();
  return std::move(data_);
}

}  // namespace lvzoo
