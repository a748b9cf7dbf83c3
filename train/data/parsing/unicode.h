// The tokenizer and its parts. The functions of one code point are all that it takes to reproduce it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace lvzoo {

// Unicode's separators (no-break and ideographic spaces among them), and U+0009-000D, U+001C-001F and U+0085.
bool is_space(char32_t code_point);

// The simple mapping: one code point to one, whatever its neighbours.
char32_t to_lower(char32_t code_point);

// Punctuation and symbols, but not the underscore, which joins the words of a phrase.
bool is_mark(char32_t code_point);

int combining_class(char32_t code_point);
// The full canonical one, which for most code points is themselves.
std::u32string decomposition(char32_t code_point);
std::string to_utf8(char32_t code_point);

bool is_utf8(std::string_view bytes);

// The rest take valid UTF-8.

// The length in bytes of the space that `text` begins with, or 0.
size_t leading_space_bytes(std::string_view text);

std::u32string code_points_of(std::string_view text);
std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);
std::string to_nfc(std::string_view text);
// The same for texts that differ only in case, in the width of their letters, or by a last full stop.
std::string loose_form(std::string_view text);

// NFC, then lower case if asked, then the runs between spaces, or each code point that is no space.
std::vector<std::string> tokenize(std::string_view text, bool lowercase, bool characters);
// The same in lower case, with each mark as a token of its own.
std::vector<std::string> terms_in(std::string_view text);
bool begins_with_mark(std::string_view text);

}  // namespace lvzoo
