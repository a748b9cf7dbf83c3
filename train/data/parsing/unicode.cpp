#include <lvzoo/train/data/parsing/unicode.h>

#include <utf8proc.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <stdexcept>

namespace lvzoo {
namespace {

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

bool is_ascii(std::string_view text) {
  unsigned char all_bits = 0;
  for (const char byte : text) all_bits |= static_cast<unsigned char>(byte);
  return all_bits < 0x80;
}

struct Character {
  char32_t code_point;
  size_t bytes;
};

Character first_character(std::string_view text) {
  utf8proc_int32_t code_point = *bytes_of(text);
  const utf8proc_ssize_t bytes = code_point < 0x80 ? 1 : utf8proc_iterate(bytes_of(text), text.size(), &code_point);
  if (bytes < 0) throw std::invalid_argument("text is not UTF-8");
  return {static_cast<char32_t>(code_point), static_cast<size_t>(bytes)};
}

std::vector<std::string> split_at_spaces(const std::string& text, const auto& stands_alone) {
  std::vector<std::string> tokens;
  bool inside_word = false;
  for (std::string_view rest = text; !rest.empty();) {
    const Character first = first_character(rest);
    const bool space = is_space(first.code_point), alone = stands_alone(first.code_point);
    if (!space && (!inside_word || alone)) tokens.emplace_back();
    if (!space) tokens.back() += rest.substr(0, first.bytes);
    inside_word = !space && !alone;
    rest.remove_prefix(first.bytes);
  }
  return tokens;
}

}  // namespace

bool is_space(char32_t code_point) {
  if (code_point < 0xA0) {
    return (code_point >= 0x09 && code_point <= 0x0D) || (code_point >= 0x1C && code_point <= 0x20) ||
           code_point == 0x85;
  }
  const utf8proc_category_t category = utf8proc_category(code_point);
  return category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

char32_t to_lower(char32_t code_point) { return utf8proc_tolower(code_point); }

int combining_class(char32_t code_point) {
  return utf8proc_get_property(static_cast<utf8proc_int32_t>(code_point))->combining_class;
}

std::u32string decomposition(char32_t code_point) {
  std::array<utf8proc_int32_t, 8> parts{};
  const utf8proc_ssize_t count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code_point), parts.data(),
                                                         parts.size(), UTF8PROC_DECOMPOSE, nullptr);
  return {parts.begin(), parts.begin() + count};
}

std::string to_utf8(char32_t code_point) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data())};
}

bool is_utf8(std::string_view bytes) {
  if (is_ascii(bytes)) return true;
  while (!bytes.empty()) {
    utf8proc_int32_t code_point = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(bytes_of(bytes), bytes.size(), &code_point);
    if (length < 0) return false;
    bytes.remove_prefix(length);
  }
  return true;
}

size_t leading_space_bytes(std::string_view text) {
  if (text.empty()) return 0;
  const Character first = first_character(text);
  return is_space(first.code_point) ? first.bytes : 0;
}

std::u32string code_points_of(std::string_view text) {
  std::u32string code_points;
  while (!text.empty()) {
    const Character first = first_character(text);
    code_points += first.code_point;
    text.remove_prefix(first.bytes);
  }
  return code_points;
}

std::string_view trim(std::string_view text) {
  while (const size_t space = leading_space_bytes(text)) text.remove_prefix(space);
  while (!text.empty()) {
    size_t last = text.size() - 1;
    while ((text[last] & 0xC0) == 0x80) --last;
    if (leading_space_bytes(text.substr(last)) == 0) break;
    text = text.substr(0, last);
  }
  return text;
}

std::string to_lower(std::string_view text) {
  std::string lower;
  while (!text.empty()) {
    const Character first = first_character(text);
    lower += to_utf8(to_lower(first.code_point));
    text.remove_prefix(first.bytes);
  }
  return lower;
}

namespace {

std::string mapped(std::string_view text, utf8proc_option_t how) {
  utf8proc_uint8_t* composed = nullptr;
  const utf8proc_ssize_t length = utf8proc_map(bytes_of(text), text.size(), &composed, how);
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(composed, std::free);
  if (length < 0) throw std::runtime_error(utf8proc_errmsg(length));
  return {reinterpret_cast<const char*>(composed), static_cast<size_t>(length)};
}

}  // namespace

std::string to_nfc(std::string_view text) {
  return is_ascii(text) ? std::string(text) : mapped(text, UTF8PROC_COMPOSE);
}

std::string loose_form(std::string_view text) {
  std::string form =
      mapped(text, static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD));
  if (form.ends_with('.')) form.pop_back();
  return form;
}

bool is_mark(char32_t code_point) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code_point));
  return category >= UTF8PROC_CATEGORY_PD && category <= UTF8PROC_CATEGORY_SO;
}

bool begins_with_mark(std::string_view text) { return !text.empty() && is_mark(first_character(text).code_point); }

std::vector<std::string> tokenize(std::string_view text, bool lowercase, bool characters) {
  return split_at_spaces(lowercase ? to_lower(to_nfc(text)) : to_nfc(text),
                         [characters](char32_t /*any*/) { return characters; });
}

std::vector<std::string> terms_in(std::string_view text) { return split_at_spaces(to_lower(to_nfc(text)), is_mark); }

}  // namespace lvzoo
