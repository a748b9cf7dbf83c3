#include <lvzoo/train/data/parsing/row.h>
#include <lvzoo/train/data/tables/numbers.h>
#include <lvzoo/train/data/tables/times.h>

#include <algorithm>
#include <chrono>
#include <regex>

namespace lvzoo {
namespace {

struct Date {
  std::array<double, 3> parts{};  // as written
  bool year_first = true;
  double seconds = 0;
};

// Jan is 1. Anything else is its digits, or 0.
double number_of(const std::string& part) {
  constexpr std::string_view kMonths = "jan feb mar apr may jun jul aug sep oct nov dec";
  if (part.empty() || std::isdigit(static_cast<unsigned char>(part[0])) != 0) return part.empty() ? 0 : std::stod(part);
  const size_t month = kMonths.find(part.substr(0, 3));
  return month % 4 == 0 ? static_cast<double>(month) / 4 + 1 : 99;
}

std::optional<Date> parse_date(std::string_view cell) {
  constexpr size_t kLongest = 40;
  static const std::regex pattern(
      R"((?:(\d{1,4}|[a-z]{3,9})[-/. ](\d{1,2}|[a-z]{3,9}),?[-/. ](\d{1,4})|(\d{4})-(\d\d))?[t ]?)"
      R"((?:(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(am|pm)? ?(?:z|utc|([-+]\d\d):?(\d\d)?)?)?)");
  const std::string text = cell.size() > kLongest ? "" : fold_name(cell);
  std::smatch found;
  if (text.size() < 4 || !std::regex_match(text, found, pattern)) return std::nullopt;
  const auto number = [&](int group) { return number_of(found[group]); };
  const double hour = found[9].matched ? std::fmod(number(6), 12) + (found[9] == "pm" ? 12 : 0) : number(6);
  const double zone =
      found[10].matched ? std::stod(found[10]) * 3600 + std::copysign(number(11) * 60, std::stod(found[10])) : 0;
  return Date{found[4].matched   ? std::array{number(4), number(5), 1.0}
              : found[1].matched ? std::array{number(1), number(2), number(3)}
                                 : std::array{0.0, 1.0, 1.0},
              !found[1].matched || (found[1].length() == 4 && number(1) > 99),
              hour * 3600 + number(7) * 60 + number(8) - zone};
}

// NaN if there is no such day.
double moment_of(const Date& date, bool day_first) {
  constexpr double kTurnOfCentury = 69;  // as in POSIX
  auto [year, month, day] = date.parts;
  if (!date.year_first) {
    std::swap(year, day);
    if (!day_first) std::swap(month, day);
    if (year < 100) year += year < kTurnOfCentury ? 2000 : 1900;
  }
  if (month < 1 || month > 12 || day < 1 || day > 31) return NAN;
  const std::chrono::sys_days first(std::chrono::year(static_cast<int>(year)) / static_cast<int>(month) / 1);
  return (static_cast<double>(first.time_since_epoch().count()) + day - 1) * 86400 + date.seconds;
}

}  // namespace

std::vector<std::vector<double>> date_readings(const RawTable& table, const RawColumn& column,
                                               const ReadOptions& options) {
  if (!column.is_text()) return {};
  std::vector<std::vector<double>> readings(2);
  std::array possible{true, true};
  for (int64_t row = 0; row < table.rows(); ++row) {
    const bool missing = is_missing_number(table, column[row], options);
    const std::optional<Date> date = missing ? std::nullopt : parse_date(column[row]);
    for (const int order : {0, 1}) {
      readings[order].push_back(date ? moment_of(*date, order == 0) : NAN);
      possible[order] = possible[order] && (missing || !std::isnan(readings[order].back()));
    }
    if (!possible[0] && !possible[1]) return {};
  }
  if (!possible[1]) readings.pop_back();
  if (!possible[0]) readings.erase(readings.begin());
  return readings;
}

std::vector<size_t> gaps_among(const std::vector<double>& intervals) {
  constexpr double kLeeway = 0.15, kRegularShare = 0.9;  // months differ, and a working week is not regular
  std::vector<double> known;
  std::ranges::copy_if(intervals, std::back_inserter(known), [](double each) { return !std::isnan(each); });
  if (known.empty()) return {};
  std::ranges::nth_element(known, known.begin() + std::ssize(known) / 2);
  const double usual = known[known.size() / 2];
  const auto regular =
      std::ranges::count_if(known, [&](double each) { return std::abs(each - usual) < kLeeway * usual; });
  std::vector<size_t> gaps;
  if (static_cast<double>(regular) < kRegularShare * static_cast<double>(known.size())) return gaps;
  for (size_t i = 0; i < intervals.size(); ++i) {
    if (intervals[i] > 1.5 * usual) gaps.push_back(i);
  }
  return gaps;
}

bool is_name_of_time(std::string_view name) {
  constexpr std::array kNames{"time", "t",      "date", "datetime", "timestamp", "timestep", "timepoint", "year",
                              "step", "period", "wave", "visit",    "trial",     "occasion", "frame"};
  return std::ranges::count(kNames, fold_name(name)) > 0;
}

}  // namespace lvzoo
