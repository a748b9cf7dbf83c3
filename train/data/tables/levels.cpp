#include <lvzoo/train/data/formats/builders.h>
#include <lvzoo/train/data/parsing/cells.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/parsing/unicode.h>
#include <lvzoo/train/data/tables/levels.h>

#include <fmt/format.h>

#include <map>
#include <set>

namespace lvzoo {
namespace {

int64_t first_row_of(const DataColumn& column, size_t level) {
  return std::ranges::find(column.cells, static_cast<double>(level)) - column.cells.begin();
}

// A word such as Yes or FEMALE, and not a code such as Aa, whose case may be its meaning.
bool is_cased_as_word(const std::string& level) {
  const std::string lower = to_lower(level);
  if (lower == "no" || lower == "y" || lower == "n" || lower == "ok") return true;
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto case_rises = [&](char a, char b) { return is_lower(a) && b >= 'A' && b <= 'Z'; };
  const auto case_falls_late = [&](size_t i) {
    return std::isupper(level[i - 2] & 0x7F) != 0 && std::isupper(level[i - 1] & 0x7F) != 0 && is_lower(level[i]);
  };
  for (size_t i = 2; i < level.size(); ++i) {
    if (case_falls_late(i)) return false;
  }
  return std::set(lower.begin(), lower.end()).size() > 2 &&
         std::ranges::adjacent_find(level, case_rises) == level.end();
}

// Levels with one key are one: True and 1, 2.50 and 2.5, and unless they are kept apart, Yes and YES.
std::string key_of(const std::string& level, LevelCase rule) {
  if (rule == LevelCase::Keep) return level;
  const bool is_code = level.size() > 15 || (level.size() > 1 && level[0] == '0' && level.find_first_of(".,") != 1);
  const std::optional<double> number = is_code ? std::nullopt : parse_number(level);
  return number && std::isfinite(*number) ? fmt::to_string(*number) : loose_form(level);
}

// In quotes, NA may be North America. It is missing among numbers, and it is as the model knows it.
bool is_quoted_na_a_level(const RawTable& table, const RawColumn& raw, const DataColumn& column, size_t level,
                          const std::vector<std::string>& known, const ReadOptions& options) {
  const std::string& spelling = column.levels[level];
  if (spelling == options.missing) return false;
  if (table.origin != RawTable::Origin::File) return true;
  if (!known.empty()) return std::ranges::count(known, spelling) > 0;
  const auto is_word = [&](const std::string& other) {
    return !is_number(other) && !is_missing(other, options.missing);
  };
  if (!is_missing(spelling, "") || std::ranges::none_of(column.levels, is_word)) return false;
  std::optional<int64_t> quoted;
  for (int64_t row = table.rows(); row-- > 0;) {
    if (raw[row] == spelling && raw.is_quoted(row)) quoted = row;
  }
  if (!quoted || !options.missing.empty()) return quoted.has_value();
  for (const RawColumn& other : table.columns) {
    for (int64_t row = 0; row < table.rows(); ++row) {
      if (!other.is_quoted(row) && is_missing(other[row], "") && !other[row].empty()) return true;
    }
  }
  refuse(
      table.name, table.lines[*quoted],
      fmt::format("{0} in the column {1} is in quotes, and may be a level or a missing value; give --missing {2} if it "
                  "is missing, or another marker such as --missing '?' if it is a level",
                  excerpt(spelling), excerpt(raw.name), spelling));
}

}  // namespace

DataColumn distinct_cells(const RawColumn& column, int64_t rows) {
  DataColumn found{ValueKind::Class, std::vector<double>(rows, NAN)};
  std::unordered_map<std::string_view, double> of_text;
  std::unordered_map<double, double> of_number;
  for (int64_t row = 0; row < rows; ++row) {
    if (column.is_text() ? column[row].empty() : std::isnan(column.numbers[row])) continue;
    const auto next = static_cast<double>(found.levels.size());
    found.cells[row] = column.is_text() ? of_text.try_emplace(column[row], next).first->second
                                        : of_number.try_emplace(column.numbers[row], next).first->second;
    if (found.cells[row] == next) found.levels.push_back(column.text(row));
  }
  return found;
}

DataColumn classes_of(const RawTable& table, const RawColumn& column, const std::vector<std::string>& known,
                      const ReadOptions& options) {
  DataColumn classes = distinct_cells(column, table.rows());
  const std::set<std::string> trained(known.begin(), known.end());
  std::map<std::string, std::string> spellings;
  for (const std::string& level : known) spellings.emplace(key_of(level, options.level_case), level);

  Interner levels;
  std::vector<double> places(classes.levels.size(), NAN);
  std::vector<bool> needs_quotes(places.size());
  for (size_t i = 0; i < places.size(); ++i) {
    if (is_missing(classes.levels[i], options.missing)) {
      if (!column.is_text() || !is_quoted_na_a_level(table, column, classes, i, known, options)) continue;
      needs_quotes[i] = table.origin == RawTable::Origin::File && known.empty();
    }
    const std::string level = normal_label(classes.levels[i]);
    const std::string& first =
        trained.contains(level) ? level : spellings.emplace(key_of(level, options.level_case), level).first->second;
    if (first != level && options.level_case == LevelCase::Auto && !parse_number(level) &&
        !(is_cased_as_word(first) && is_cased_as_word(level))) {
      refuse(
          table.name, table.lines[first_row_of(classes, i)],
          fmt::format(
              "{} and {} in the column {} differ only in case or form; give --level-case keep if they are two levels, "
              "or --level-case ignore if they are one",
              excerpt(level), excerpt(first), excerpt(column.name)));
    }
    places[i] = levels.id(first);
  }
  for (int64_t row = 0; row < table.rows(); ++row) {
    if (std::isnan(classes.cells[row])) continue;
    const auto level = static_cast<size_t>(classes.cells[row]);
    classes.cells[row] = needs_quotes[level] && !column.is_quoted(row) ? NAN : places[level];
  }
  classes.levels = levels.finish();
  return classes;
}

}  // namespace lvzoo
