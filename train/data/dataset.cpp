#include <lvzoo/train/data/dataset.h>

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace lvzoo {
namespace {

// 64-bit FNV-1a.
class Digest {
 public:
  void add_byte(uint8_t byte) { state_ = (state_ ^ byte) * 0x100000001B3; }
  void add_count(uint64_t count) {
    for (int shift = 0; shift < 64; shift += 8) add_byte(static_cast<uint8_t>(count >> shift));
  }
  void add_word(const std::string& word) {
    for (const char byte : word) add_byte(byte);
    add_byte(' ');
  }
  std::string hex() const { return fmt::format("{:016x}", state_); }

 private:
  uint64_t state_ = 0xCBF29CE484222325;
};

// What a file lacks, such as labels, stays empty.
template <class Item>
void append_range(std::vector<Item>& to, const std::vector<Item>& from, int64_t start, int64_t end) {
  if (!from.empty()) to.insert(to.end(), from.begin() + start, from.begin() + end);
}

std::vector<DataColumn> without_cells(const std::vector<DataColumn>& columns) {
  std::vector<DataColumn> empty(columns.size());
  std::ranges::transform(columns, empty.begin(),
                         [](const DataColumn& column) { return DataColumn{column.kind, {}, column.levels}; });
  return empty;
}

void append_rows(Dataset& to, const Dataset& from, int64_t begin, int64_t end) {
  for (size_t i = 0; i < from.columns.size(); ++i) append_range(to.columns[i].cells, from.columns[i].cells, begin, end);
  for (size_t i = 0; i < from.inputs.columns.size(); ++i)
    append_range(to.inputs.columns[i].cells, from.inputs.columns[i].cells, begin, end);
}

void add_columns(Digest& digest, const std::vector<DataColumn>& columns, int64_t rows) {
  for (int64_t row = 0; row < rows; ++row) {
    for (const DataColumn& column : columns) {
      if (column.is_missing(row) || column.kind == ValueKind::Class) {
        digest.add_word(column.text(row));
      } else {
        digest.add_count(std::bit_cast<uint64_t>(column.cells[row] + 0.0));  // -0 is 0
      }
    }
  }
}

}  // namespace

void Dataset::write_thresholded(std::span<const int64_t> examples, float* out) const {
  constexpr int kHalfGrey = 128, kCacheLine = 64;
  // Shuffled examples lie far apart, so ask for them all before waiting for the first.
  for (const int64_t example : examples) {
    for (int64_t column = 0; column < width; column += kCacheLine)
      __builtin_prefetch(&levels[example * width + column]);
  }
  for (const int64_t example : examples) {
    const uint8_t* own = &levels[example * width];
    out = std::transform(own, own + width, out, [](uint8_t level) { return level >= kHalfGrey ? 1.0F : 0.0F; });
  }
}

Dataset Dataset::select(std::span<const int64_t> examples) const {
  Dataset chosen;
  chosen.name = name;
  chosen.modality = modality;
  chosen.labels.names = labels.names;
  chosen.width = width;
  chosen.image_width = image_width;
  chosen.grey = grey;
  chosen.words = words;
  chosen.tags.names = tags.names;
  chosen.column_names = column_names;
  chosen.columns = without_cells(columns);
  chosen.inputs = {inputs.names, without_cells(inputs.columns)};
  chosen.missing_word = missing_word;
  chosen.tensors = tensors;
  chosen.tensor_shapes = tensor_shapes;
  if (!levels.empty()) chosen.levels.reserve(examples.size() * width);
  for (const int64_t i : examples) {
    chosen.lines.push_back(lines.at(i));
    append_range(chosen.labels.ids, labels.ids, i, i + 1);
    append_range(chosen.tensor_digests, tensor_digests, i, i + 1);
    append_range(chosen.levels, levels, i * width, (i + 1) * width);
    append_range(chosen.missing_bits, missing_bits, i * width, (i + 1) * width);
    if (!is_sequence(modality)) {
      append_rows(chosen, *this, i, i + 1);
      continue;
    }
    append_rows(chosen, *this, offsets[i], offsets[i + 1]);
    append_range(chosen.tokens, tokens, offsets[i], offsets[i + 1]);
    append_range(chosen.tags.ids, tags.ids, offsets[i], offsets[i + 1]);
    append_range(chosen.brackets, brackets, i, i + 1);
    chosen.offsets.push_back(chosen.offsets.back() + length(i));
  }
  return chosen;
}

Dataset Dataset::steps(int64_t begin, int64_t end) const {
  Dataset part = select({});
  part.lines = {lines.front()};
  part.offsets = {0, end - begin};
  part.labels = labels;
  append_rows(part, *this, begin, end);
  append_range(part.tags.ids, tags.ids, begin, end);
  return part;
}

Dataset Dataset::cut_at(std::vector<int64_t> new_offsets) const {
  Dataset cut = *this;
  cut.offsets = std::move(new_offsets);
  cut.lines.assign(cut.offsets.size() - 1, 0);
  cut.labels = {};
  cut.brackets.clear();
  return cut;
}

int64_t Dataset::missing_values() const {
  int64_t cells = 0;
  for (const DataColumn& column : columns)
    cells += std::ranges::count_if(column.cells, [](double cell) { return std::isnan(cell); });
  return cells + std::count(missing_bits.begin(), missing_bits.end(), true) +
         std::ranges::count(tokens, missing_word.value_or(-1));
}

std::string Dataset::hash() const {
  Digest digest;
  digest.add_count(size());
  digest.add_count(width);
  for (const uint8_t level : levels) digest.add_byte(level);
  for (const int64_t offset : offsets) digest.add_count(offset);
  for (const int32_t token : tokens) digest.add_word(token == missing_word ? "" : words[token]);
  for (const bool missing : missing_bits) digest.add_byte(missing ? 1 : 0);
  for (const uint64_t each : tensor_digests) digest.add_count(each);
  add_columns(digest, columns, rows());
  add_columns(digest, inputs.columns, rows());
  return digest.hex();
}

}  // namespace lvzoo
