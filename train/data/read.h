// The one way in for data. docs/data.md describes the formats and the limits.
#pragma once

#include <lvzoo/train/data/vocabulary.h>

#include <optional>
#include <string>

namespace lvzoo {

// Whether " quotes a cell. Auto is On, except that it refuses a file that reads as well with Off.
enum class Quotes { Auto, On, Off };

enum class Decimal { Auto, Point, Comma };
// Auto takes Yes and YES for one level, and refuses Aa beside AA.
enum class LevelCase { Auto, Keep, Ignore };

struct ReadOptions {
  std::optional<Modality> modality;  // what the model needs; when unset, the file decides
  std::optional<int64_t> width;      // values in a vector, when a model or an earlier file has fixed it
  bool lowercase = false;
  bool characters = false;  // split into characters instead of words
  bool terms = false;       // lower-case the words, and split marks off them
  std::string text_column;  // empty for the default
  std::string label_column;
  std::string columns;  // names or ranges FIRST:LAST, between commas; empty for all that hold values
  std::string sequence_column, id_column;
  std::string missing;  // a word or a cell that stands for a missing value
  bool allows_missing = false;
  Names known;                             // what a model or an earlier file has fixed
  std::optional<Modality> table_modality;  // how to read a table with no column of text, in place of `modality`
  bool keeps_source = false;
  bool only_inputs = false;  // the modelled columns are not read, and may be absent
  bool no_punctuation = false;
  Quotes quotes = Quotes::Auto;
  bool split_words = false;  // of CoNLL-U
  std::string plain_lines;   // the extension of files that are never trees or FASTA
  bool allows_grey = false;  // beside columns of 0s and 1s
  std::string column_types, inputs, time_column;
  Decimal decimal = Decimal::Auto;
  LevelCase level_case = LevelCase::Auto;
  std::optional<bool> has_header;
  bool are_pictures = false;   // whether a table that could hold grey levels does
  bool takes_tensors = false;  // whether examples in memory may stay as they are, in either layout
  bool tensors_have_inputs = false;
  bool order_of_words_matters = false;

  bool chooses_columns() const;
  // With `table_modality` as the modality.
  ReadOptions for_table() const;
  // Whether each column's cells decide its type, and may all turn out to be bits.
  bool may_find_bits() const;
};

enum class Split { Train, Valid, Test };

// Whether `source` is `digits`, `bars` or `sentences`.
bool is_built_in(const std::string& source);

// Reads a path, "-" for standard input, the name of an InMemory, or the given split of a built-in set. Bad input throws
// an InputError that begins "file:line: ".
Dataset read_dataset(const std::string& source, const ReadOptions& options, Split split = Split::Train);

}  // namespace lvzoo
