// Examples as read from one file, stored compactly. Nothing in this folder depends on LibTorch.
#pragma once

#include <lvzoo/train/data/column.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace lvzoo {

// Class labels. They score a clustering or a tagging, and under --supervised they are observed values of the latent.
struct Labels {
  std::vector<int32_t> ids;  // indices into `names`; empty when there are no labels, -1 where one is missing
  std::vector<std::string> names;
};

// What the input held beside the examples, so that answers can be written next to it. A record is a row of a table,
// or a sentence.
struct Source {
  enum class Format { Other, Table, Conllu };
  Format format = Format::Other;
  std::vector<std::string> header;
  std::vector<std::string> records;    // a table's rows as CSV, or the lines of each sentence of CoNLL-U
  std::vector<std::string> ids;        // per record, under --id-column
  std::vector<std::string> texts;      // per example, as written, where its terms do not show that
  std::vector<std::string> sequences;  // per example, under --sequence-column
  std::vector<int64_t> record_of;      // per step of those sequences
  std::vector<int64_t> unanswered;     // in order, the examples that only keep a place, as an empty text does

  bool is_unanswered(int64_t example) const { return std::ranges::binary_search(unanswered, example); }
};

// Of one example that is a tensor, and of its inputs if it has any. A first size of -1 stands for a sequence's steps.
struct TensorShapes {
  std::vector<int64_t> x;
  std::optional<std::vector<int64_t>> inputs;
  bool are_reals = false;  // whether some values of x are not whole numbers, so that its density has units
};

struct HeldTensors;

struct Dataset {
  std::string name;  // the path as typed or a built-in name, for messages
  Modality modality = Modality::Bits;
  std::vector<int64_t> lines;  // per example: the line where it starts, from 1 (its position, in a binary file)
  Labels labels;               // per example
  // Mean -log p(x) under the model that generated a built-in set.
  std::optional<double> true_nll;

  // Bits.
  int64_t width = 0;
  int64_t image_width = 0;      // pixels per row when the examples are pictures, else 0
  std::vector<uint8_t> levels;  // [examples, width]: 0 is off, 255 is on, and anything between is grey
  bool grey = false;            // whether any level lies between

  // Text. Sentence i is tokens[offsets[i]] up to tokens[offsets[i + 1]]: never empty, and with no end symbol.
  std::vector<std::string> words;  // the distinct words of this file
  std::vector<int32_t> tokens;     // indices into `words`
  std::vector<int64_t> offsets{0};
  Labels tags;  // per token
  // Per sentence, where the true trees are known: the [start, end) spans of two words or more.
  std::vector<std::vector<std::pair<int32_t, int32_t>>> brackets;

  std::vector<std::string> column_names;  // if the file has a header that tells the columns apart

  // Typed columns. `offsets` marks off the steps of each sequence, and `tags` labels them.
  std::vector<DataColumn> columns;
  DataTable inputs;  // conditioned on and never scored; none is missing
  // Tensors, which all parts of a data set share.
  std::shared_ptr<const HeldTensors> tensors;
  std::optional<TensorShapes> tensor_shapes;
  std::vector<uint64_t> tensor_digests;  // per example; its place among the tensors is its line, less one

  std::vector<bool> missing_bits;       // beside `levels`; empty if none is missing
  std::optional<int32_t> missing_word;  // the index in `words` that stands for a missing one
  Source source;                        // under ReadOptions::keeps_source; `select` leaves it behind
  std::string format;                   // of the file, for messages
  std::vector<std::string> notes;       // what the reader has to say of it

  int64_t missing_values() const;
  // Examples, or the steps of sequences.
  int64_t rows() const { return is_sequence(modality) ? offsets.back() : size(); }
  int64_t size() const { return static_cast<int64_t>(lines.size()); }
  int64_t length(int64_t example) const { return offsets[example + 1] - offsets[example]; }

  // Writes the levels of the given examples, [examples, width], as 0 below one half and 1 from there on.
  void write_thresholded(std::span<const int64_t> examples, float* out) const;

  // The given examples, in the given order.
  Dataset select(std::span<const int64_t> examples) const;

  // The steps from `begin` up to `end` of a single sequence of typed columns.
  Dataset steps(int64_t begin, int64_t end) const;

  // The same steps, as sequences that begin at these offsets. The last offset is the end of the last sequence.
  Dataset cut_at(std::vector<int64_t> new_offsets) const;

  // A digest of the examples alone, in hex: the same for every way of saving them, on every machine.
  std::string hash() const;
};

}  // namespace lvzoo
