#include <lvzoo/core/error.h>
#include <lvzoo/train/data/formats/builders.h>
#include <lvzoo/train/data/formats/formats.h>
#include <lvzoo/train/data/formats/numbers/arrays.h>
#include <lvzoo/train/data/formats/numbers/number_table.h>
#include <lvzoo/train/data/formats/text/conllu.h>
#include <lvzoo/train/data/formats/text/fasta.h>
#include <lvzoo/train/data/formats/text/json_lines.h>
#include <lvzoo/train/data/formats/text/text_table.h>
#include <lvzoo/train/data/formats/text/treebank.h>
#include <lvzoo/train/data/parsing/cells.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/parsing/row.h>
#include <lvzoo/train/data/parsing/unicode.h>
#include <lvzoo/train/data/tables/columns.h>
#include <lvzoo/train/data/tables/numbers.h>
#include <lvzoo/train/data/tables/table.h>
#include <lvzoo/train/data/tables/table_file.h>

#include <algorithm>
#include <filesystem>

namespace lvzoo {
namespace {

Dataset read_as(const char* format, Dataset data) {
  data.format = format;
  return data;
}

void require_text_model(Lines& lines, const ReadOptions& options) {
  if (options.modality == Modality::Bits) refuse(lines.name(), lines.peek(0)->number, kTextForBits);
}

Dataset read_sentence_lines(Lines& lines, const ReadOptions& options) {
  TextBuilder builder(lines.name(), options);
  while (const std::optional<Line> line = lines.next()) {
    builder.add_words(line->text, line->number);
    builder.end_sentence(line->number);
  }
  return read_as("lines of text", builder.finish());
}

Dataset read_numbers(Lines& lines, const ReadOptions& options) {
  if (const auto layout = find_number_layout(lines, options))
    return read_as("a table of bits", read_number_table(lines, *layout, options));
  refuse(
      lines.name(), lines.peek(0)->number,
      lines.peek(1) == nullptr ? "the file holds a header or a line of text, but no rows of 0s and 1s" : kTextForBits);
}

Dataset read_table(Lines& lines, const ReadOptions& options) {
  if (options.modality == Modality::Bits) return read_numbers(lines, options);
  if (const auto layout = find_text_layout(lines, options))
    return read_as("a table of text", read_text_table(lines, *layout, options));
  if (!options.modality && options.text_column.empty() && find_number_layout(lines, options))
    return read_numbers(lines, options);
  refuse_text_table(lines, options);
}

// Where the name promises no table, only a first line that could not be a sentence is a header.
bool is_plainly_header(Lines& lines, const TextLayout& layout, const std::string& extension) {
  if (layout.titles > 0 || layout.separator == kOneColumn) return false;
  if (layout.separator == '\t') return true;
  return extension != ".txt" && (layout.has_labels || lines.peek(0)->text.find(' ') == std::string::npos);
}

// A format of text that its extension or its first lines give away.
struct TextFormat {
  const char* name;
  std::vector<std::string> extensions;
  bool (*is_likely)(Lines&);
  Dataset (*read)(Lines&, const ReadOptions&);
  bool may_be_plain_lines = false;
};

const std::vector<TextFormat>& text_formats() {
  static const std::vector<TextFormat> formats{
      {"JSON Lines", {".jsonl", ".ndjson", ".json"}, looks_like_json_lines, read_json_lines},
      {"CoNLL-U", {".conllu"}, looks_like_conllu, read_conllu},
      {"bracketed trees", {".mrg", ".ptb", ".trees"}, looks_like_treebank, read_treebank, true},
      {"FASTA", {".fa", ".fasta", ".fna", ".faa"}, looks_like_fasta, read_fasta, true}};
  return formats;
}

Dataset read_text_format(const TextFormat& format, Lines& lines, const ReadOptions& options) {
  require_text_model(lines, options);
  if (!format.may_be_plain_lines || options.plain_lines != extension_of(lines.name()))
    return read_as(format.name, format.read(lines, options));
  Dataset data = read_sentence_lines(lines, options);
  data.notes.push_back(
      std::string("each line is read as a sentence, by --plain-lines; --plain-lines none reads it as ") + format.name);
  return data;
}

Dataset read_by_content(Lines& lines, const std::string& extension, const ReadOptions& options) {
  if (options.modality == Modality::Bits) return read_numbers(lines, options);
  for (const TextFormat& format : text_formats()) {
    if (format.is_likely(lines)) return read_text_format(format, lines, options);
  }
  if (const auto layout = find_text_layout(lines, options); layout && is_plainly_header(lines, *layout, extension))
    return read_as("a table of text", read_text_table(lines, *layout, options));
  if (!options.modality) {
    const auto layout = find_number_layout(lines, options);
    if (layout && is_plainly_numbers(lines, *layout, options)) return read_numbers(lines, options);
  }
  return read_sentence_lines(lines, options);
}

// Pictures and wide tables of bits are read at a byte for each value, and never held as text.
bool looks_like_packed_bits(Lines& lines, const ReadOptions& options) {
  constexpr size_t kWide = 64;
  const auto layout =
      options.may_find_bits() && !options.chooses_columns() ? find_number_layout(lines, options) : std::nullopt;
  if (!layout) return false;
  const size_t first = layout->titles + (layout->has_header ? 1 : 0);
  const std::vector<size_t> values =
      choose_columns(Row(*lines.peek(layout->titles), layout->separator), layout->has_header, options, lines.name())
          .values;
  if (values.size() < kWide && !is_picture_width(std::ssize(values)) && !options.are_pictures) return false;
  ValueRange range;
  for (size_t i = first; i < first + kLinesForLayout && lines.peek(i) != nullptr; ++i) {
    const Row row(*lines.peek(i), layout->separator);
    for (size_t column = 0; column < values.size() && values[column] < row.size(); ++column) {
      if (!is_missing(row[values[column]], options.missing)) range.add(parse_number(row[values[column]]).value_or(-1));
    }
  }
  return range.suits_packed_bits(std::ssize(values), options);
}

// Whether the lines are a table of values, for a model that can read one.
bool holds_values(Lines& lines, const std::string& extension, const ReadOptions& options) {
  if (options.modality && has_typed_columns(*options.modality)) return true;
  if (options.modality == Modality::Bits) return !options.inputs.empty() || !options.column_types.empty();
  if (!options.table_modality) return false;
  if (options.chooses_columns()) return true;
  if (find_text_layout(lines, options)) return false;
  if (extension == ".csv" || extension == ".tsv") return options.text_column.empty();
  const auto is_that_format = [&](const TextFormat& format) {
    return std::ranges::count(format.extensions, extension) > 0 || format.is_likely(lines);
  };
  const bool is_asked = options.table_modality->values != ValueKind::Mixed;
  if (std::ranges::any_of(text_formats(), is_that_format)) return false;
  if (extension == ".txt" && !is_asked &&
      !is_number(Row(*lines.peek(lines.peek(1) != nullptr ? 1 : 0), find_separator(lines))[0]))
    return false;
  return looks_like_table(lines, /*by_spaces=*/is_asked && !is_sequence(*options.table_modality));
}

Dataset read_lines(Lines& lines, const ReadOptions& options) {
  const std::string extension = extension_of(lines.name());
  const bool is_table = extension == ".csv" || extension == ".tsv";
  if (is_table) lines.join_quoted_header();
  if (holds_values(lines, extension, options)) {
    if (looks_like_packed_bits(lines, options)) return read_numbers(lines, options);
    Dataset data = dataset_of_table(read_raw_table(lines, options.for_table()), options.for_table());
    data.format = data.modality == Modality::Bits ? "a table of bits" : "a table";
    return data;
  }
  if (options.chooses_columns() && (options.modality != Modality::Bits || options.columns.empty()))
    throw InputError("--columns and its like choose from a table of values, which this model does not read");
  if (is_table || options.chooses_columns()) return read_table(lines, options);
  if (extension == ".amat" && options.modality != Modality::Text) return read_numbers(lines, options);
  for (const TextFormat& format : text_formats()) {
    if (std::ranges::count(format.extensions, extension) > 0) return read_text_format(format, lines, options);
  }
  return read_by_content(lines, extension, options);
}

}  // namespace

bool ReadOptions::chooses_columns() const {
  return !columns.empty() || !sequence_column.empty() || !inputs.empty() || !column_types.empty() ||
         (!time_column.empty() && time_column != "none");
}

ReadOptions ReadOptions::for_table() const {
  ReadOptions typed = *this;
  if (table_modality) typed.modality = table_modality;
  return typed;
}

bool ReadOptions::may_find_bits() const {
  return table_modality.value_or(modality.value_or(Modality::Text)) == Modality{ValueKind::Mixed} &&
         known.kinds.empty() && known.levels.empty();
}

std::string extension_of(std::string name) {
  for (char& c : name) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  const std::string extension = std::filesystem::path(name).extension().string();
  return extension.empty() ? "." : extension;
}

Dataset read_any_format(Input& input, const ReadOptions& options) {
  for (const std::string& name :
       {options.text_column, options.label_column, options.columns, options.sequence_column, options.id_column,
        options.missing, options.inputs, options.column_types, options.time_column}) {
    if (!is_utf8(name)) throw InputError("the names of columns, and --missing, must be UTF-8");
  }
  if (is_array(input)) return read_as("an array", read_array(input, options.for_table()));
  if (input.peek(4, 1).starts_with("PK\x03\x04")) {
    refuse(input.name(), 1, "this is a zip archive, as .xlsx and .npz files are; save it as CSV or .npy");
  }
  Lines lines(input, options.quotes);
  if (lines.peek(0) == nullptr) refuse(input.name(), 1, kNoExamples);
  Dataset data = read_lines(lines, options);
  if (lines.first_row_over_lines && options.quotes == Quotes::Auto)
    data.notes.push_back("a quoted cell runs on from line " + std::to_string(*lines.first_row_over_lines) +
                         "; if its quote is part of the text, give --quotes off");
  return data;
}

}  // namespace lvzoo
