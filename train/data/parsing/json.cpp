#include <lvzoo/train/data/parsing/json.h>
#include <lvzoo/train/data/parsing/limits.h>
#include <lvzoo/train/data/parsing/messages.h>

#include <algorithm>
#include <string>

namespace lvzoo {
namespace {

int64_t line_at(const JsonText& json, size_t offset) {
  return json.first_line + std::ranges::count(json.text.substr(0, offset), '\n');
}

}  // namespace

void JsonText::check_bytes() const {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\0') {
      refuse(file, line_at(*this, i), "not valid JSON: it holds a NUL byte");
    } else if (text[i] == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (text[i] == '\\') ++i;
    } else if (text[i] == ']' || text[i] == '}') {
      --depth;
    } else if ((text[i] == '[' || text[i] == '{') && ++depth > kMaxJsonDepth) {
      refuse(file, line_at(*this, i), "JSON nesting is over the limit of " + std::to_string(kMaxJsonDepth) + " levels");
    }
  }
}

void JsonText::refuse_syntax(size_t offset, std::string_view library_message) const {
  // The library's own position is relative to `text`, and its quotation of the input has no bound.
  std::string_view cause = library_message.substr(0, library_message.find("; last read"));
  if (const size_t colon = cause.find(": "); colon != std::string_view::npos) cause.remove_prefix(colon + 2);
  refuse(file, line_at(*this, offset), "not valid JSON: " + std::string(cause));
}

}  // namespace lvzoo
