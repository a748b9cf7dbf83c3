#include <lvzoo/train/data/parsing/unicode.h>
#include <lvzoo/train/export/character_tables.h>

#include <algorithm>

namespace lvzoo {
namespace {

constexpr char32_t kLastCodePoint = 0x10FFFF;

bool is_hangul_syllable(char32_t code_point) { return code_point >= U'\uAC00' && code_point <= U'\uD7A3'; }

std::string joined_characters(std::u32string_view code_points) {
  std::string text;
  for (const char32_t code_point : code_points) text += to_utf8(code_point);
  return text;
}

}  // namespace

c10::Dict<std::string, std::string> folding(bool lowercase) {
  c10::Dict<std::string, std::string> table;
  for (char32_t code_point = 0; code_point <= kLastCodePoint; ++code_point) {
    const char32_t folded = is_space(code_point) ? U' ' : lowercase ? to_lower(code_point) : code_point;
    if (folded != code_point) table.insert(to_utf8(code_point), to_utf8(folded));
  }
  return table;
}

c10::Dict<std::string, bool> marks(bool are_split_off) {
  c10::Dict<std::string, bool> table;
  for (char32_t code_point = 0; are_split_off && code_point <= kLastCodePoint; ++code_point) {
    if (is_mark(code_point)) table.insert(to_utf8(code_point), true);
  }
  return table;
}

NormalForm normal_form(const std::vector<std::string>& words) {
  const bool has_hangul = std::ranges::any_of(
      words, [](const std::string& word) { return std::ranges::any_of(code_points_of(word), is_hangul_syllable); });
  NormalForm form;
  for (char32_t code_point = 0; code_point <= kLastCodePoint; ++code_point) {
    if (const int64_t rank = combining_class(code_point); rank > 0)
      form.combining_classes.insert(to_utf8(code_point), rank);
    const std::u32string parts = decomposition(code_point);
    if (parts.front() == code_point || (is_hangul_syllable(code_point) && !has_hangul)) continue;
    const std::string whole = to_utf8(code_point);
    // A syllable takes a further letter as it stands.
    if (!is_hangul_syllable(code_point)) form.decompositions.insert(whole, joined_characters(parts));
    if (to_nfc(whole) == whole)
      form.compositions.insert(to_nfc(joined_characters(parts.substr(0, parts.size() - 1))) + to_utf8(parts.back()),
                               whole);
  }
  return form;
}

}  // namespace lvzoo
