#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/parsing/row.h>
#include <lvzoo/train/data/parsing/unicode.h>
#include <lvzoo/train/data/vocabulary.h>
#include <lvzoo/train/run/splits/data_notes.h>

#include <fmt/ranges.h>

namespace lvzoo {
namespace {

constexpr int64_t kItemsShown = 12;

std::string amount_of(const Dataset& data) {
  if (!is_sequence(data.modality)) return fmt::format("{} examples", data.size());
  const char* unit = has_vocabulary(data.modality) ? "tokens" : "steps";
  if (data.size() == 1) return fmt::format("one sequence of {} {}", data.length(0), unit);
  int64_t shortest = data.length(0), longest = shortest;
  for (int64_t row = 1; row < data.size(); ++row) {
    shortest = std::min(shortest, data.length(row));
    longest = std::max(longest, data.length(row));
  }
  return fmt::format("{} sequences of {} to {} {}", data.size(), shortest, longest, unit);
}

// The token, level or value in this place of the first example.
std::string item_at(const Dataset& data, int64_t i) {
  constexpr const char* kMissing = "(missing)";
  if (has_vocabulary(data.modality))
    return data.tokens[i] == data.missing_word ? kMissing : excerpt(data.words[data.tokens[i]]);
  if (!has_typed_columns(data.modality))
    return !data.missing_bits.empty() && data.missing_bits[i] ? kMissing
                                                              : fmt::format("{:.2g}", data.levels[i] / 255.0);
  const DataColumn& column = data.columns[i];
  return column.is_missing(0) ? kMissing : column.kind == ValueKind::Class ? excerpt(column.text(0)) : column.text(0);
}

std::string first_example(const Dataset& data) {
  const int64_t items = has_vocabulary(data.modality) ? data.length(0) : data.width;
  std::string text;
  for (int64_t i = 0; i < std::min(items, kItemsShown); ++i) text += " " + item_at(data, i);
  if (items > kItemsShown) text += " ...";
  if (!data.labels.ids.empty() && data.labels.ids.front() >= 0)
    text += ", labelled " + excerpt(data.labels.names[data.labels.ids.front()]);
  return text;
}

constexpr size_t kColumnsShown = 100;

std::string column_line(const std::string& name, const DataColumn& column, const char* role) {
  double least = INFINITY, most = -INFINITY;
  for (const double cell : column.cells)
    std::tie(least, most) = std::pair(std::fmin(least, cell), std::fmax(most, cell));
  std::vector<std::string> levels = column.levels;
  sort_names(levels);
  return fmt::format(
      "  {}: {}{} {}; {} missing", excerpt(name), role, traits_of(column.kind).plural,
      column.kind == ValueKind::Class ? first_few(levels) : fmt::format("from {:.6g} to {:.6g}", least, most),
      std::ranges::count_if(column.cells, [](double cell) { return std::isnan(cell); }));
}

}  // namespace

std::string first_few(const std::vector<std::string>& names) {
  constexpr size_t kShown = kItemsShown;
  std::vector<std::string> shown;
  std::ranges::transform(std::span(names).first(std::min(kShown, names.size())), std::back_inserter(shown), excerpt);
  return fmt::format("{}{}", fmt::join(shown, ", "), names.size() > kShown ? ", ..." : "");
}

void describe_data(const Dataset& data, Observer& observer) {
  std::string line =
      fmt::format("{}: {}{}", data.name, data.format.empty() ? "" : data.format + ", with ", amount_of(data));
  if (data.tensors) return observer.note(line);
  if (!has_vocabulary(data.modality))
    line += fmt::format(" in {} column{}{}", data.width, data.width == 1 ? "" : "s",
                        data.column_names.empty() ? " with no names"
                        : data.columns.empty()    ? ": " + first_few(data.column_names)
                                                  : "");
  observer.note(line);
  for (size_t i = 0; i < std::min(data.columns.size(), kColumnsShown); ++i)
    observer.note(
        column_line(data.column_names.empty() ? fmt::format("x{}", i) : data.column_names[i], data.columns[i], ""));
  for (size_t i = 0; i < std::min(data.inputs.names.size(), kColumnsShown); ++i)
    observer.note(column_line(data.inputs.names[i], data.inputs.columns[i], "an input, "));
  if (data.columns.size() > kColumnsShown)
    observer.note(fmt::format("  and {} more", data.columns.size() - kColumnsShown));
  const bool steps = is_sequence(data.modality) && !has_vocabulary(data.modality);
  observer.note(fmt::format("the first {}, from line {}:{}", steps ? "step" : "example", data.lines.front(),
                            first_example(data)));
}

void note_irregularities(const Dataset& data, const std::vector<std::string>& knows, Observer& observer) {
  const auto note = [&](const std::string& text) { observer.note(data.name + ": " + text); };
  std::ranges::for_each(data.notes, note);
  const std::vector<int64_t> empty = has_vocabulary(data.modality) ? data.source.unanswered : std::vector<int64_t>();
  if (!empty.empty())
    note(fmt::format("{} texts are empty, the first on line {}, and get empty answers", empty.size(),
                     data.lines[empty.front()]));
  if (const int64_t missing = data.missing_values() - std::ssize(empty); missing > 0) {
    note(fmt::format("{} of {} {} are missing, and are summed out", missing,
                     data.rows() * std::max<int64_t>(1, data.width),
                     has_vocabulary(data.modality) ? "words" : "values"));
  }
  std::map<std::string, std::string> spellings;
  for (const std::string& label : data.labels.names) {
    const auto [earlier, is_new] = spellings.emplace(loose_form(label), label);
    if (is_new) continue;
    observer.note(fmt::format("warning: {}: the labels {} and {} count as two", data.name, excerpt(earlier->second),
                              excerpt(label)));
    break;
  }
  const auto [found, known] = std::ranges::mismatch(data.column_names, knows, {}, fold_name, fold_name);
  if (found != data.column_names.end() && known != knows.end())
    observer.note(fmt::format("warning: {}: the columns go by position, so {} stands for the model's {}", data.name,
                              excerpt(*found), excerpt(*known)));
}

}  // namespace lvzoo
