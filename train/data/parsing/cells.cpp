#include <lvzoo/train/data/parsing/cells.h>
#include <lvzoo/train/data/parsing/unicode.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace lvzoo {
namespace {

std::optional<double> parse_decimal(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace

std::optional<double> parse_number(std::string_view cell) {
  if (cell.size() == 1 && cell[0] >= '0' && cell[0] <= '9') return cell[0] - '0';
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  if (const std::optional<double> value = parse_decimal(cell)) return value;
  std::string spelling = to_lower(cell);
  if (spelling == "true" || spelling == "false") return spelling == "true" ? 1 : 0;
  // A comma that survived splitting is a decimal comma.
  std::ranges::replace(spelling, ',', '.');
  return parse_decimal(spelling);
}

bool is_missing(std::string_view cell, const std::string& marker) {
  constexpr std::array<std::string_view, 9> kSpellings{"", "NA", "NaN", "nan", "NAN", "N/A", "n/a", "#N/A", "<NA>"};
  const bool may_be_spelled = cell.empty() || cell[0] == 'N' || cell[0] == 'n' || cell[0] == '#' || cell[0] == '<';
  if (cell == marker || (may_be_spelled && std::ranges::count(kSpellings, cell) > 0)) return true;
  const std::optional<double> number = marker.empty() ? std::nullopt : parse_number(marker);
  return number && number == parse_number(cell);
}

std::string csv_cell(std::string cell, bool numeric) {
  const size_t first = cell.find_first_not_of(' ');
  if (!numeric && first != std::string::npos && first == cell.find_first_of("=+-@\t\r\n")) cell.insert(0, "'");
  if (cell.find_first_of(",;\"\t\r\n") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char byte : cell) quoted.append(byte == '"' ? 2 : 1, byte);
  return quoted + '"';
}

}  // namespace lvzoo
