#include <lvzoo/train/config/entry.h>

#include <fmt/ranges.h>

#include <span>

namespace lvzoo {
namespace {

constexpr std::string_view kNamePrefix = "name=";

}  // namespace

std::string without_spaces(const std::string& entry) {
  std::vector<std::string> pieces = split(entry, ':');
  for (std::string& piece : pieces) {
    piece.erase(0, piece.find_first_not_of(' '));
    piece.erase(piece.find_last_not_of(' ') + 1);
    if (!piece.starts_with(kNamePrefix)) std::erase(piece, ' ');
  }
  return fmt::to_string(fmt::join(pieces, ":"));
}

Options entry_options(const std::string& entry) {
  Options options;
  const std::vector<std::string> pieces = split(without_name(entry), ':');
  for (const std::string& piece : std::span(pieces).subspan(1)) {
    const size_t equals = piece.find('=');
    options.set(piece.substr(0, equals), equals == std::string::npos ? "true" : piece.substr(equals + 1));
  }
  return options;
}

std::string without_name(const std::string& entry) {
  std::vector<std::string> pieces = split(entry, ':');
  std::erase_if(pieces, [](const std::string& piece) { return piece.starts_with(kNamePrefix); });
  return fmt::to_string(fmt::join(pieces, ":"));
}

std::string name_of_entry(const std::string& entry) {
  for (const std::string& piece : split(entry, ':')) {
    if (piece.starts_with(kNamePrefix) && piece != kNamePrefix) return piece.substr(kNamePrefix.size());
  }
  return entry;
}

}  // namespace lvzoo
