#include <lvzoo/train/data/formats/builders.h>
#include <lvzoo/train/data/formats/held.h>
#include <lvzoo/train/data/formats/source.h>
#include <lvzoo/train/data/formats/text/text_table.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/tables/columns.h>
#include <lvzoo/train/data/tables/table.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

Dataset sentences_in_column(const RawTable& table, size_t text, const ReadOptions& options) {
  const Row header = header_of(table);
  const std::optional<size_t> label = find_label_column(header, options.label_column, table.name);
  const std::optional<size_t> id = find_chosen_column(header, "--id-column", options.id_column, table.name);
  TextBuilder builder(table.name, options);
  builder.source() = table_source(header, /*is_header=*/true, options);
  std::vector<std::string> cells(table.columns.size());
  for (int64_t row = 0; row < table.rows(); ++row) {
    std::ranges::transform(table.columns, cells.begin(), [&](const RawColumn& column) { return column.text(row); });
    builder.add_words(cells[text], row + 1);
    builder.end_sentence(row + 1);
    if (label) builder.labels.add(cells[*label] == options.missing ? "" : cells[*label]);
    keep_record(Row(row + 1, cells), id, builder.source());
  }
  return builder.finish();
}

}  // namespace

Dataset read_held_table(const RawTable& table, const ReadOptions& options) {
  const bool may_be_text = has_vocabulary(options.modality.value_or(Modality::Text));
  for (const std::string& name : text_column_names(options)) {
    const auto column = find_column(header_of(table), name, table.name);
    if (column && may_be_text && !options.chooses_columns()) return sentences_in_column(table, *column, options);
  }
  ReadOptions typed = options.for_table();
  if (typed.modality == Modality::Text || (may_be_text && !options.text_column.empty())) {
    refuse(table.name, 1,
           fmt::format("no text column named {} among {}; choose one with --text-column",
                       excerpt(text_column_names(options).front()), list_cells(header_of(table))));
  }
  ValueRange range;
  for (const RawColumn& column : table.columns) {
    if (column.is_text()) range.add(-1);
    for (const double value : column.numbers) range.add(value);
  }
  const int64_t width = std::ssize(table.columns) - std::ssize(header_of(table).find("label"));
  if (!typed.modality || (options.may_find_bits() && !options.chooses_columns() && (!range.whole || range.most > 1) &&
                          range.suits_packed_bits(width, options)))
    typed.modality = Modality::Bits;
  return dataset_of_table(table, typed);
}

Dataset read_held_sentences(const std::string& name, const std::vector<std::string>& sentences,
                            const ReadOptions& options) {
  if (!sentences.empty() && !has_vocabulary(options.modality.value_or(Modality::Text)))
    refuse(name, 1,
           options.modality == Modality::Bits || options.may_find_bits() ? kTextForBits
                                                                         : "this is text, but the model reads a table");
  TextBuilder builder(name, options);
  for (int64_t row = 1; const std::string& sentence : sentences) {
    if (sentence.find('\0') != std::string::npos) refuse(name, row, "the text holds a NUL character");
    builder.add_words(sentence, row);
    builder.end_sentence(row++);
  }
  return builder.finish();
}

}  // namespace lvzoo
