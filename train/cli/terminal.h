// Standard output and standard error, which may share a terminal. Nothing here depends on the locale.
#pragma once

#include <string>
#include <string_view>

namespace lvzoo {

// With control characters other than tabs and line ends written as \u001b, so that no text can command a terminal.
std::string escape_controls(std::string_view text);

// To standard output, with controls escaped if that is a terminal.
void print_output(std::string_view bytes);
// A line on standard error, with controls escaped.
void print_note(std::string_view line);
// A line of ASCII on standard error, which must be a terminal. Whatever is printed next takes its place.
void show_status(std::string_view line);

}  // namespace lvzoo
