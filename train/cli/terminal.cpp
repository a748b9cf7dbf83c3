#include <lvzoo/train/cli/terminal.h>

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <stdexcept>
#include <utility>

namespace lvzoo {
namespace {

std::mutex screen;
bool status_is_shown = false;

void write_error_stream(const std::string& text) {
  std::fputs(((std::exchange(status_is_shown, false) ? "\r\033[K" : "") + text).c_str(), stderr);
}

}  // namespace

std::string escape_controls(std::string_view text) {
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    // In UTF-8, the controls from 0x80 to 0x9F follow the byte 0xC2.
    const bool high_control = text[i] == '\xC2' && i + 1 < text.size() && (text[i + 1] & 0xE0) == 0x80;
    const auto byte = static_cast<unsigned char>(text[high_control ? ++i : i]);
    if (high_control || byte == 0x7F || (byte < ' ' && byte != '\n' && byte != '\t')) {
      shown += fmt::format("\\u{:04x}", byte);
    } else {
      shown += text[i];
    }
  }
  return shown;
}

void print_output(std::string_view bytes) {
  static const bool terminal = isatty(STDOUT_FILENO) != 0;
  std::unique_lock lock(screen, std::defer_lock);
  std::string shown;
  if (terminal) {
    lock.lock();
    write_error_stream("");
    bytes = shown = escape_controls(bytes);
  }
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size())
    throw std::runtime_error("cannot write to standard output");
}

void print_note(std::string_view line) {
  const std::scoped_lock lock(screen);
  write_error_stream(escape_controls(line) + '\n');
}

void show_status(std::string_view line) {
  winsize size{};
  const size_t width = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
  const std::scoped_lock lock(screen);
  write_error_stream(std::string(line.substr(0, width - 1)));
  status_is_shown = !line.empty();
}

}  // namespace lvzoo
