#include <lvzoo/train/data/formats/held.h>
#include <lvzoo/train/data/formats/numbers/columns.h>
#include <lvzoo/train/data/formats/numbers/values_builder.h>
#include <lvzoo/train/data/formats/source.h>
#include <lvzoo/train/data/formats/text/text_table.h>
#include <lvzoo/train/data/parsing/cells.h>
#include <lvzoo/train/data/parsing/messages.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

class HeldTable {
 public:
  HeldTable(const std::string& name, const DataTable& table, const ReadOptions& options)
      : name_(name),
        table_(table),
        options_(options),
        header_(1, table.names),
        rows_(table.columns.empty() ? 0 : std::ssize(table.columns.front().cells)),
        marker_(parse_number(options.missing)),
        source_(table_source(header_, /*is_header=*/true, options)) {
    if (rows_ == 0) refuse(name, 1, kNoExamples);
  }

  std::optional<size_t> text_column() const {
    for (const std::string& name : text_column_names(options_)) {
      if (const auto column = find_column(header_, name, name_)) return column;
    }
    return std::nullopt;
  }

  Dataset as_text() {
    const std::optional<size_t> text = text_column();
    if (!text) {
      refuse(name_, 1,
             fmt::format("no text column named {} among {}; choose one with --text-column. A table of values needs "
                         "--emission",
                         excerpt(text_column_names(options_).front()), list_cells(header_)));
    }
    const TableColumns columns{.label = find_label_column(header_, options_.label_column, name_),
                               .id = find_chosen_column(header_, "--id-column", options_.id_column, name_)};
    TextBuilder builder(name_, options_);
    for (int64_t row = 0; row < rows_; ++row) {
      builder.add_words(table_.columns[*text].text(row), row + 1);
      builder.end_sentence(row + 1);
      finish_row(row, columns, builder.labels);
    }
    source_.empty_texts = builder.source().empty_texts;
    builder.source() = std::move(source_);
    return builder.finish();
  }

  Dataset as_bits() {
    const TableColumns columns = choose_columns(header_, /*is_header=*/true, options_, name_);
    BitsBuilder builder(name_, 1, std::ssize(columns.values), options_, columns.names);
    for (int64_t row = 0; row < rows_; ++row) {
      for (const size_t column : columns.values) builder.add_value(number_at(row, column), row + 1);
      builder.end_example(row + 1);
      finish_row(row, columns, builder.labels);
    }
    Dataset data = builder.finish();
    data.source = std::move(source_);
    return data;
  }

  Dataset as_columns() {
    const TableColumns columns = choose_columns(header_, /*is_header=*/true, options_, name_);
    ValuesBuilder builder(name_, 1, std::ssize(columns.values), options_);
    for (int64_t row = 0; row < rows_; ++row) {
      for (const size_t column : columns.values) {
        if (options_.modality->values == ValueKind::Class && !is_missing_at(row, column)) {
          builder.add_level(table_.columns[column].text(row));
        } else {
          builder.add_number(number_at(row, column), row + 1);
        }
      }
      const std::string sequence = columns.sequence ? table_.columns[*columns.sequence].text(row) : "";
      if (columns.sequence && sequence.empty()) refuse(name_, row + 1, "the cell in the sequence column is empty");
      finish_row(row, columns, builder.labels);
      builder.end_row(row + 1, sequence);
    }
    Dataset data = builder.finish(std::move(source_));
    data.column_names = columns.names;
    return data;
  }

 private:
  bool is_missing_at(int64_t row, size_t place) const {
    const DataColumn& column = table_.columns[place];
    if (column.is_missing(row)) return true;
    return column.kind == ValueKind::Class ? is_missing(column.text(row), options_.missing)
                                           : column.cells[row] == marker_;
  }

  double number_at(int64_t row, size_t place) const {
    const DataColumn& column = table_.columns[place];
    const auto refuse_cell = [&](const std::string& cause) {
      refuse(name_, row + 1, fmt::format("the cell in the column {} is {}", excerpt(table_.names[place]), cause));
    };
    if (is_missing_at(row, place)) {
      if (!options_.allows_missing) refuse_cell("missing" + std::string(kCannotSumOut));
      return NAN;
    }
    const auto number = column.kind == ValueKind::Class ? parse_number(column.text(row)) : column.cells[row];
    if (!number) refuse_cell(excerpt(column.text(row)) + ", which is not a number; choose the columns with --columns");
    return number.value();
  }

  void finish_row(int64_t row, const TableColumns& columns, LabelsBuilder& labels) {
    if (columns.label) labels.add(is_missing_at(row, *columns.label) ? "" : table_.columns[*columns.label].text(row));
    if (!options_.keeps_source) return;
    std::vector<std::string> cells(table_.columns.size());
    std::ranges::transform(table_.columns, cells.begin(), [&](const DataColumn& column) { return column.text(row); });
    keep_record(Row(row + 1, cells), columns.id, source_);
  }

  const std::string& name_;
  const DataTable& table_;
  const ReadOptions& options_;
  Row header_;
  int64_t rows_;
  std::optional<double> marker_;
  Source source_;
};

}  // namespace

Dataset read_held_table(const std::string& name, const DataTable& table, const ReadOptions& options) {
  const bool has_text = HeldTable(name, table, options).text_column().has_value();
  if (options.reads_typed_columns(/*is_table_without_text=*/!has_text))
    return HeldTable(name, table, options.as_typed_columns()).as_columns();
  const bool reads_bits =
      options.modality ? options.modality == Modality::Bits : !has_text && options.text_column.empty();
  HeldTable held(name, table, options);
  return reads_bits || !options.columns.empty() ? held.as_bits() : held.as_text();
}

Dataset read_held_sentences(const std::string& name, const std::vector<std::string>& sentences,
                            const ReadOptions& options) {
  if (!sentences.empty() && !has_vocabulary(options.modality.value_or(Modality::Text)))
    refuse(name, 1, options.modality == Modality::Bits ? kTextForBits : "this is text, but the model reads a table");
  TextBuilder builder(name, options);
  for (int64_t row = 1; const std::string& sentence : sentences) {
    if (sentence.find('\0') != std::string::npos) refuse(name, row, "the text holds a NUL character");
    builder.add_words(sentence, row);
    builder.end_sentence(row++);
  }
  return builder.finish();
}

}  // namespace lvzoo
