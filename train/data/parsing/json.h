// JSON parsing with bounded nesting, and with errors that give file, line and cause.
#pragma once

#include <nlohmann/json.hpp>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace lvzoo {

// A stretch of a file.
struct JsonText {
  std::string_view text;
  std::string_view file;
  int64_t first_line = 1;

  // What the library lets through: a NUL, which it takes for the end, and depth, which overflows the stack of
  // whoever copies or prints the value.
  void check_bytes() const;
  [[noreturn]] void refuse_syntax(size_t offset, std::string_view library_message) const;

  template <class Value>
  Value parse() const {
    check_bytes();
    try {
      return Value::parse(text);
    } catch (const nlohmann::json::parse_error& error) {
      refuse_syntax(error.byte - 1, error.what());
    } catch (const nlohmann::json::out_of_range&) {
      refuse_syntax(0, "a number is too large");
    }
  }
};

}  // namespace lvzoo
