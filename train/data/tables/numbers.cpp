#include <lvzoo/train/data/parsing/cells.h>
#include <lvzoo/train/data/tables/numbers.h>

#include <algorithm>
#include <charconv>

namespace lvzoo {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

double plain_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() ? value : NAN;
}

bool take_prefix(std::string_view& text, std::initializer_list<std::string_view> any) {
  const auto* found = std::ranges::find_if(any, [&](std::string_view each) { return text.starts_with(each); });
  if (found != any.end()) text.remove_prefix(found->size());
  return found != any.end();
}

bool take_space(std::string_view& text) { return take_prefix(text, {" ", "\u00A0", "\u202F"}); }
bool take_unit(std::string_view& text) { return take_prefix(text, {"$", "€", "£", "%"}); }

size_t take_digits(std::string_view& text, std::string& plain) {
  const size_t count = std::ranges::find_if_not(text, is_digit) - text.begin();
  plain += text.substr(0, count);
  text.remove_prefix(count);
  return count;
}

// NaN unless the cell is a number with this decimal mark. The other mark may then only group thousands.
double number_with(char mark, std::string_view cell) {
  std::string plain = take_prefix(cell, {"-", "−"}) ? "-" : "";
  if (plain.empty()) take_prefix(cell, {"+"});
  if (take_unit(cell)) take_space(cell);
  const bool may_group = !cell.starts_with('0');
  const size_t lead = take_digits(cell, plain);
  for (std::string_view rest = cell; may_group && lead > 0 && lead <= 3; cell = rest) {
    if (!take_prefix(rest, {mark == '.' ? "," : ".", "'", "’"}) && !take_space(rest)) break;
    if (rest.empty() || !is_digit(rest.front())) break;
    if (take_digits(rest, plain) != 3) return NAN;
  }
  if (take_prefix(cell, {std::string_view(&mark, 1)})) take_digits(cell, plain += '.');
  if (cell.starts_with('e') || cell.starts_with('E')) plain += std::exchange(cell, {});
  take_space(cell);
  take_unit(cell);
  return cell.empty() ? plain_number(plain) : NAN;
}

struct Readings {
  double point, comma;
};

Readings readings_of(std::string_view cell) {
  const int first = cell.empty() ? 0 : cell.front() | ' ';
  if (first >= 'a' && first <= 'z' && first != 'i') return {NAN, NAN};  // inf is a number
  const double plain = plain_number(cell);
  if (std::isnan(plain)) return {number_with('.', cell), number_with(',', cell)};
  const size_t point = cell.find('.');
  if (point == std::string_view::npos) return {plain, plain};
  const size_t sign = cell.starts_with('-') ? 1 : 0;
  const bool may_group = point + 4 == cell.size() && point > sign && point <= sign + 3 && cell[sign] != '0' &&
                         std::ranges::all_of(cell.substr(point + 1), is_digit);
  return {plain, may_group ? std::round(1000 * plain) : NAN};
}

// What the cells of one column say of its decimal mark.
struct Evidence {
  int64_t only_point = 0, only_comma = 0;
  std::optional<int64_t> either;  // the first that reads in both ways, and differently
  bool has_large_whole = false;
};

Numbers read_column(const RawTable& table, const RawColumn& column, Decimal mark, const ReadOptions& options,
                    Evidence& evidence) {
  Numbers found{column.numbers};
  found.values.resize(table.rows(), NAN);
  for (int64_t row = 0; row < table.rows() && column.is_text(); ++row) {
    const std::string_view cell = column[row];
    if ((cell.empty() || !is_digit(cell.back()) || cell == options.missing) && is_missing_number(table, cell, options))
      continue;
    const auto [point, comma] = readings_of(cell);
    evidence.only_point += !std::isnan(point) && std::isnan(comma) ? 1 : 0;
    evidence.only_comma += std::isnan(point) && !std::isnan(comma) ? 1 : 0;
    if (!evidence.either && std::abs(point - comma) > 0) evidence.either = row;
    evidence.has_large_whole = evidence.has_large_whole || (point == comma && std::abs(point) >= 100);
    found.values[row] = mark == Decimal::Comma ? comma : point;
    if (std::isnan(found.values[row]) && found.words++ == 0) found.first_word = row;
  }
  if (const std::optional<double> marker = parse_number(options.missing))
    std::ranges::replace(found.values, *marker, NAN);
  return found;
}

}  // namespace

bool is_number(std::string_view cell) {
  const auto [point, comma] = readings_of(cell);
  return !std::isnan(point) || !std::isnan(comma);
}

bool is_missing_number(const RawTable& table, std::string_view cell, const ReadOptions& options) {
  return table.origin == RawTable::Origin::File ? is_missing(cell, options.missing)
                                                : cell.empty() || cell == options.missing;
}

std::vector<Numbers> numbers_of(const RawTable& table, const ReadOptions& options) {
  std::vector<Numbers> all(table.columns.size());
  std::vector<Evidence> evidence(all.size());
  bool has_points = false, has_commas = false;
  for (size_t i = 0; i < all.size(); ++i) {
    all[i] = read_column(table, table.columns[i], options.decimal, options, evidence[i]);
    const bool is_numeric = all[i].words <= evidence[i].only_comma;
    has_points = has_points || (is_numeric && evidence[i].only_point > evidence[i].only_comma);
    has_commas = has_commas || (is_numeric && evidence[i].only_comma > evidence[i].only_point);
  }
  for (size_t i = 0; i < all.size() && options.decimal == Decimal::Auto; ++i) {
    Evidence own = evidence[i];
    const bool tells = own.only_point + own.only_comma > 0;
    if (tells ? own.only_comma > own.only_point : own.either && has_commas && !has_points)
      all[i] = read_column(table, table.columns[i], Decimal::Comma, options, own);
    if (tells || !own.either || has_points != has_commas) continue;
    // 2.565 alone is taken at its word, except where semicolons or a 617 beside it suggest thousands.
    const bool has_comma = table.columns[i][*own.either].find(',') != std::string_view::npos;
    if (has_comma || table.separator == ';' || (table.separator != ',' && own.has_large_whole))
      all[i].ambiguous = own.either;
  }
  return all;
}

}  // namespace lvzoo
