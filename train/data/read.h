// The one way in for data. docs/data.md describes the formats and the limits.
#pragma once

#include <lvzoo/train/data/dataset.h>

#include <optional>
#include <string>

namespace lvzoo {

// Whether " quotes a cell. Auto is On, except that it refuses a file that reads as well with Off.
enum class Quotes { Auto, On, Off };

struct ReadOptions {
  std::optional<Modality> modality;  // what the model needs; when unset, the file decides
  std::optional<int64_t> width;      // values in a vector, when a model or an earlier file has fixed it
  bool lowercase = false;
  bool characters = false;  // split into characters instead of words
  std::string text_column;  // empty for the default
  std::string label_column;
  std::string columns;  // names or ranges FIRST:LAST, between commas; empty for all that hold values
  std::string sequence_column, id_column;
  std::string missing;  // a word or a cell that stands for a missing value
  bool allows_missing = false;
  std::vector<std::string> known_columns;  // the names that a model or an earlier file has fixed
  std::optional<Modality> table_modality;  // how to read a table with no column of text, if `modality` is unset
  bool keeps_source = false;
  bool no_punctuation = false;
  Quotes quotes = Quotes::Auto;
  bool split_words = false;  // of CoNLL-U
  std::string plain_lines;   // the extension of files that are never trees or FASTA
  bool allows_grey = false;  // beside columns of 0s and 1s

  // Throws an InputError if the options choose columns of a table that the model would not read as one.
  bool reads_typed_columns(bool is_table_without_text) const;
  ReadOptions as_typed_columns() const;
};

enum class Split { Train, Valid, Test };

// Whether `source` is `digits`, `bars` or `sentences`.
bool is_built_in(const std::string& source);

// Reads a path, "-" for standard input, the name of an InMemory, or the given split of a built-in set. Bad input throws
// an InputError that begins "file:line: ".
Dataset read_dataset(const std::string& source, const ReadOptions& options, Split split = Split::Train);

}  // namespace lvzoo
