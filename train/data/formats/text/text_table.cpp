#include <lvzoo/train/data/formats/builders.h>
#include <lvzoo/train/data/formats/source.h>
#include <lvzoo/train/data/formats/text/text_table.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/parsing/row.h>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace lvzoo {
namespace {

constexpr size_t kMostTitles = 10;
constexpr std::array kSeparators{kOneColumn, '\t', ';', ','};

// Titles are sparser than the header. Otherwise they are examples, and the "header" is one that says "text".
bool only_titles_above(Lines& lines, size_t index, const Row& header, char separator) {
  for (size_t i = 0; i < index; ++i) {
    const Line& line = *lines.peek(i);
    const size_t filled = Row(line, separator == kOneColumn ? ',' : separator).filled();
    if (!line.text.starts_with('#') && filled >= std::max<size_t>(header.filled(), 2)) return false;
  }
  return true;
}

}  // namespace

std::vector<std::string> text_column_names(const ReadOptions& options) {
  if (!options.text_column.empty()) return {options.text_column};
  return {"text", "sentence"};
}

std::optional<TextLayout> find_text_layout(Lines& lines, const ReadOptions& options) {
  for (size_t i = 0; i <= kMostTitles && lines.peek(i) != nullptr; ++i) {
    for (const std::string& name : text_column_names(options)) {
      for (const char separator : kSeparators) {
        const Row row(*lines.peek(i), separator);
        if (row.find(name).empty()) continue;
        const bool has_labels = !row.find(options.label_column.empty() ? "label" : options.label_column).empty();
        if (has_labels || only_titles_above(lines, i, row, separator)) {
          return TextLayout{separator, i, name, has_labels};
        }
      }
    }
  }
  return std::nullopt;
}

void refuse_text_table(Lines& lines, const ReadOptions& options) {
  const Line& first = *lines.peek(0);
  const char separator = std::ranges::max(kSeparators, {}, [&](char c) { return Row(first, c).size(); });
  refuse(lines.name(), first.number,
         fmt::format("no text column named {} among {}; choose one with --text-column, add a header row, or name a "
                     "file of bare sentences .txt",
                     excerpt(text_column_names(options)[0]), list_cells(Row(first, separator))));
}

Dataset read_text_table(Lines& lines, const TextLayout& layout, const ReadOptions& options) {
  for (size_t i = 0; i < layout.titles; ++i) lines.next();
  const Row header(lines.next().value(), layout.separator);
  const size_t text = find_column(header, layout.text_column, lines.name()).value();
  const std::optional<size_t> label = find_label_column(header, options.label_column, lines.name());
  const size_t width = std::max(header.extent(), std::max(text, label.value_or(0)) + 1);
  const std::optional<size_t> id = find_chosen_column(header, "--id-column", options.id_column, lines.name());
  TextBuilder builder(lines.name(), options);
  builder.source() = table_source(header, /*is_header=*/true, options);
  const auto add = [&](const Row& row) {
    if (row[text].empty() && !options.keeps_source)
      refuse(lines.name(), row.line(), fmt::format("the cell in column {} is empty", excerpt(header[text])));
    builder.add_words(row[text], row.line());
    builder.end_sentence(row.line());
    if (label) builder.labels.add(row[*label] == options.missing ? "" : row[*label]);
    keep_record(row, id, builder.source());
  };
  // Answers must line up with the rows, so an empty row between others keeps its place. In a table of one column, that
  // may be a blank line, unless every line is followed by one.
  const bool counts_blanks = width == 1 && lines.peek(0) != nullptr && lines.peek(0)->number == header.line() + 1;
  std::vector<int64_t> empty_rows;
  while (lines.peek(0) != nullptr) {
    for (int64_t blank = lines.last_number() + 1; counts_blanks && blank < lines.peek(0)->number; ++blank)
      empty_rows.push_back(blank);
    const Row row(lines.next().value(), layout.separator, &lines);
    if (row.extent() == 0) {
      empty_rows.push_back(row.line());
      continue;
    }
    for (const int64_t empty : std::exchange(empty_rows, {})) {
      if (options.keeps_source) add(Row({empty, std::string(width, ',')}, ','));
    }
    require_width(row, width, lines.name());
    add(row);
  }
  return builder.finish();
}

}  // namespace lvzoo
