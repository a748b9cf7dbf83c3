#include <lvzoo/core/error.h>
#include <lvzoo/train/data/parsing/messages.h>

#include <fmt/format.h>

namespace lvzoo {

void refuse(std::string_view file, int64_t line, std::string_view cause) {
  throw InputError(std::string(file) + ":" + std::to_string(line) + ": " + std::string(cause));
}

void refuse_width(std::string_view file, int64_t line, int64_t found, int64_t wanted) {
  refuse(file, line, fmt::format("each example has {} values, but the model's width is {}", found, wanted));
}

std::string excerpt(std::string_view text) {
  constexpr size_t longest = 40;
  std::string shown = "\"";
  for (const char byte : text) {
    const bool continues_character = (byte & 0xC0) == 0x80;
    if (shown.size() > longest && !continues_character) return shown + "...\"";
    shown += static_cast<unsigned char>(byte) < ' ' ? '?' : byte;
  }
  return shown + "\"";
}

}  // namespace lvzoo
