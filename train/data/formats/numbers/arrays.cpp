#include <lvzoo/train/data/formats/builders.h>
#include <lvzoo/train/data/formats/numbers/array_header.h>
#include <lvzoo/train/data/formats/numbers/arrays.h>
#include <lvzoo/train/data/parsing/cells.h>
#include <lvzoo/train/data/parsing/limits.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/tables/table.h>

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <utility>

namespace lvzoo {
namespace {

// A header is believed up to the size of MNIST; past that, memory grows only as values really arrive.
constexpr size_t kMostReserved = size_t{64} << 20;
constexpr size_t kValuesPerStep = 4096;

double half_to_double(uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  if (exponent == 31) return fraction == 0 ? INFINITY : NAN;
  const double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  return bits >> 15 ? -size : size;
}

double decode(const uint8_t* item, const ArrayHeader& header) {
  const size_t size = header.item_bytes;
  uint64_t bits = 0;
  for (size_t i = 0; i < size; ++i) bits = bits << 8 | item[header.big_endian ? i : size - 1 - i];
  if (header.kind == ArrayHeader::Kind::Unsigned) return static_cast<double>(bits);
  if (header.kind == ArrayHeader::Kind::Signed) {
    const size_t spare_bits = 64 - 8 * size;
    return static_cast<double>(static_cast<int64_t>(bits << spare_bits) >> spare_bits);
  }
  if (size == 2) return half_to_double(bits);
  return size == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits)) : std::bit_cast<double>(bits);
}

// Values per example, once the shape is known to be one that fits.
size_t checked_width(const std::vector<uint64_t>& shape, const std::string& file, double value_bytes = 1) {
  if (shape.size() < 2) {
    refuse(file, 1, "the array has one number per example, as a label file does; give the file of images instead");
  }
  if (std::ranges::count(shape, 0U) > 0) refuse(file, 1, kNoExamples);
  double width = 1;
  for (size_t axis = 1; axis < shape.size(); ++axis) width *= static_cast<double>(shape[axis]);
  if (static_cast<double>(shape[0]) * (width * value_bytes + sizeof(int64_t)) > kMaxHeldBytes) {
    refuse(file, 1,
           fmt::format("the header claims {} examples of {} values, which is over the limit of {} GiB in memory",
                       shape[0], width, kMaxHeldBytes >> 30));
  }
  return static_cast<size_t>(width);
}

// Gets the bytes of `count` values of one example.
using AddValues = std::function<void(const uint8_t* items, size_t count, int64_t example)>;
// Gives it all the values, in the order in which they are stored, for examples of this width.
using ValueSource = std::function<void(size_t width, const AddValues& add)>;

void read_values(Input& input, const ArrayHeader& header, size_t width, const AddValues& add) {
  const size_t rows = header.shape[0];
  const size_t total = rows * width;
  for (size_t done = 0; done < total;) {
    // A run of values from one example, which errors can then name.
    const auto row = static_cast<int64_t>((header.column_major ? done % rows : done / width) + 1);
    const size_t count = header.column_major ? 1 : std::min(width - done % width, kValuesPerStep);
    const std::string_view bytes = input.peek(count * header.item_bytes, row);
    if (bytes.size() < count * header.item_bytes) {
      refuse(input.name(), row, fmt::format("the file is truncated: its header promises {} examples", rows));
    }
    add(reinterpret_cast<const uint8_t*>(bytes.data()), count, row);
    input.skip(count * header.item_bytes);
    done += count;
  }
  const auto last = static_cast<int64_t>(rows);
  if (!input.peek(1, last).empty()) {
    refuse(input.name(), last, fmt::format("the file goes on after the {} examples that its header promises", rows));
  }
}

template <typename Value>
std::vector<Value> to_row_major(const std::vector<Value>& levels, const std::vector<uint64_t>& shape) {
  const size_t rows = shape[0];
  const size_t width = levels.size() / rows;
  std::vector<Value> ordered(levels.size());
  for (size_t stored = 0; stored < width; ++stored) {
    size_t column = 0;
    for (size_t axis = 1, rest = stored; axis < shape.size(); rest /= shape[axis++]) {
      column = column * shape[axis] + rest % shape[axis];
    }
    for (size_t row = 0; row < rows; ++row) ordered[row * width + column] = levels[stored * rows + row];
  }
  return ordered;
}

double unless_marked(double value, std::optional<double> marker) { return value == marker ? NAN : value; }

ValueSource rows_in_memory(const ArrayHeader& header, const void* values) {
  return [header, values](size_t width, const AddValues& add) {
    for (size_t row = 0; row < header.shape[0]; ++row)
      add(static_cast<const uint8_t*>(values) + row * width * header.item_bytes, width, static_cast<int64_t>(row + 1));
  };
}

Dataset read_bit_array(const std::string& name, ArrayHeader header, const ValueSource& source,
                       const ReadOptions& options) {
  const size_t width = checked_width(header.shape, name);
  BitsBuilder builder(name, 1, static_cast<int64_t>(width), options);
  builder.reserve(std::min(header.shape[0] * width, kMostReserved));
  const std::optional<double> marker = parse_number(options.missing);
  const bool plain_bytes = header.kind == ArrayHeader::Kind::Unsigned && header.item_bytes == 1 && !marker;
  source(width, [&](const uint8_t* items, size_t count, int64_t example) {
    if (plain_bytes) builder.add_bytes({items, count}, example);
    for (size_t i = 0; i < count && !plain_bytes; ++i)
      builder.add_value(unless_marked(decode(items + i * header.item_bytes, header), marker), example);
  });
  for (int64_t example = 1; std::cmp_less_equal(example, header.shape[0]); ++example) builder.end_example(example);
  Dataset data = builder.finish();

  // An axis of one, such as a single colour channel, changes neither the order nor the picture.
  std::vector<uint64_t>& shape = header.shape;
  shape.erase(std::remove(shape.begin() + 1, shape.end(), 1U), shape.end());
  if (header.column_major) data.levels = to_row_major(data.levels, shape);
  if (header.column_major && !data.missing_bits.empty()) data.missing_bits = to_row_major(data.missing_bits, shape);
  if (shape.size() > 2) data.image_width = shape.size() == 3 ? static_cast<int64_t>(shape[2]) : 0;
  return data;
}

// [rows], [rows, values] or [sequences, steps, values]. For a model of vectors, all later axes are one vector.
Dataset read_column_array(const std::string& name, ArrayHeader header, const ValueSource& source,
                          const ReadOptions& options) {
  std::vector<uint64_t>& shape = header.shape;
  if (shape.size() == 1) shape.push_back(1);
  const size_t per_example = checked_width(shape, name, sizeof(double));
  std::vector<double> values;
  source(per_example, [&](const uint8_t* items, size_t count, int64_t /*example*/) {
    for (size_t i = 0; i < count; ++i) values.push_back(decode(items + i * header.item_bytes, header));
  });
  if (header.column_major) values = to_row_major(values, shape);
  if (options.may_find_bits() && options.inputs.empty()) {
    ValueRange range;
    const std::optional<double> marker = parse_number(options.missing);
    for (const double value : values) range.add(unless_marked(value, marker));
    ReadOptions as_bits = options;
    as_bits.are_pictures = options.are_pictures || shape.size() > 2;
    const ArrayHeader doubles{ArrayHeader::Kind::Float, sizeof(double), std::endian::native == std::endian::big, false,
                              shape};
    if (range.suits_packed_bits(static_cast<int64_t>(per_example), as_bits))
      return read_bit_array(name, doubles, rows_in_memory(doubles, values.data()), options);
  }
  const size_t steps = is_sequence(options.modality.value()) && shape.size() > 2 ? shape[1] : 0;
  return dataset_of_table(table_of_array(name, values, per_example / std::max<size_t>(1, steps), steps), options);
}

Dataset read_any_array(const std::string& name, const ArrayHeader& header, const ValueSource& source,
                       const ReadOptions& options) {
  if (options.modality == Modality::Text) refuse(name, 1, kBitsForText);
  const std::vector<uint64_t>& shape = header.shape;
  if (shape.empty()) refuse(name, 1, kNoExamples);
  // Bytes in the shape of pictures are too many to be held as numbers first.
  const bool are_pictures =
      options.may_find_bits() && header.item_bytes == 1 &&
      (shape.size() > 2 || (shape.size() == 2 && is_picture_width(static_cast<int64_t>(shape[1] & 0xFFFFFFFF))));
  const bool are_bits = options.modality.value_or(Modality::Bits) == Modality::Bits || are_pictures;
  if (are_bits && !options.chooses_columns()) return read_bit_array(name, header, source, options);
  ReadOptions typed = options;
  typed.modality = options.modality.value_or(Modality::Bits);
  return read_column_array(name, header, source, typed);
}

}  // namespace

bool is_array(Input& input) {
  const std::string_view start = input.peek(6, 1);
  return has_idx_magic(start) || has_npy_magic(start);
}

Dataset read_array(Input& input, const ReadOptions& options) {
  const ArrayHeader header = read_array_header(input);
  return read_any_array(
      input.name(), header, [&](size_t width, const AddValues& add) { read_values(input, header, width, add); },
      options);
}

Dataset read_held_array(const std::string& name, const ArrayHeader& header, const void* values,
                        const ReadOptions& options) {
  return read_any_array(name, header, rows_in_memory(header, values), options.for_table());
}

}  // namespace lvzoo
