#include <lvzoo/train/data/parsing/limits.h>
#include <lvzoo/train/data/parsing/lines.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/parsing/unicode.h>

#include <algorithm>
#include <utility>

namespace lvzoo {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Consumes one line and its end.
std::string take_line(Input& input, int64_t number) {
  std::string_view bytes;
  size_t length = 0;
  do {
    bytes = input.peek(length + 1, number);
    if (bytes.size() == length) break;
    length = std::find_if(bytes.begin() + length, bytes.end(), [](char c) { return c == '\n' || c == '\r'; }) -
             bytes.begin();
    if (length > kMaxLineBytes) {
      refuse(input.name(), number, "the line is over the limit of " + std::to_string(kMaxLineBytes >> 20) + " MiB");
    }
  } while (length == bytes.size());
  std::string text(bytes.substr(0, length));
  input.skip(length);
  const std::string_view end = input.peek(2, number);
  input.skip(end.starts_with("\r\n") ? 2 : std::min<size_t>(1, end.size()));
  return text;
}

}  // namespace

std::optional<Line> Lines::read() {
  while (!input_.peek(1, lines_read_ + 1).empty()) {
    const int64_t number = ++lines_read_;
    std::string text = take_line(input_, number);
    if (!is_utf8(text)) {
      refuse(name(), number,
             "the text is not UTF-8; save it as UTF-8, or convert it with `iconv -f ENCODING -t UTF-8`, where "
             "ENCODING is the one it has, such as UTF-16 or WINDOWS-1252");
    }
    if (text.find('\0') != std::string::npos) {
      refuse(name(), number,
             "the line holds a NUL byte, so it is not UTF-8 text; if it is UTF-16, convert it with "
             "`iconv -f UTF-16 -t UTF-8`");
    }
    // On any line, since files get concatenated.
    if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
    if (!trim(text).empty()) return Line{number, std::move(text), quotes_};
  }
  return std::nullopt;
}

std::optional<Line> Lines::next() {
  if (peek(0) == nullptr) return std::nullopt;
  last_number_ = ahead_.front().number;
  Line line = std::move(ahead_.front());
  ahead_.pop_front();
  bytes_ahead_ -= line.text.size();
  return line;
}

void Lines::join_quoted_header() {
  constexpr size_t kMostLines = 30;
  if (quotes_ == Quotes::Off || peek(0) == nullptr) return;
  std::string text = ahead_.front().text;
  const size_t quote = text.rfind('"');
  const auto is_open = [&] { return std::ranges::count(text, '"') % 2 == 1; };
  if (!is_open() || (quote > 0 && std::string_view(",;\t").find(text[quote - 1]) == std::string_view::npos)) return;
  size_t count = 1;
  for (; is_open() && count < kMostLines && peek(count) != nullptr; ++count) text += " " + peek(count)->text;
  if (is_open()) return;
  bytes_ahead_ += count - 1;
  ahead_.front().text = std::move(text);
  ahead_.erase(ahead_.begin() + 1, ahead_.begin() + static_cast<ptrdiff_t>(count));
}

const Line* Lines::peek(size_t index) {
  while (ahead_.size() <= index) {
    std::optional<Line> line = bytes_ahead_ > kMaxLineBytes ? std::nullopt : read();
    if (!line) return nullptr;
    bytes_ahead_ += line->text.size();
    ahead_.push_back(std::move(*line));
  }
  return &ahead_[index];
}

}  // namespace lvzoo
