#include <lvzoo/train/data/formats/array_header.h>
#include <lvzoo/train/data/formats/arrays.h>
#include <lvzoo/train/data/formats/builders.h>
#include <lvzoo/train/data/parsing/limits.h>
#include <lvzoo/train/data/parsing/messages.h>

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

namespace lvzoo {
namespace {

// A header is believed up to the size of MNIST; past that, memory grows only as values really arrive.
constexpr size_t kMostReserved = size_t{64} << 20;
constexpr size_t kValuesPerStep = 4096;

double half_to_double(uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  if (exponent == 31) return std::numeric_limits<double>::quiet_NaN();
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
size_t checked_width(const std::vector<uint64_t>& shape, const std::string& file) {
  if (shape.size() < 2) {
    refuse(file, 1, "the array has one number per example, as a label file does; give the file of images instead");
  }
  if (std::ranges::count(shape, 0U) > 0) refuse(file, 1, kNoExamples);
  double width = 1;
  for (size_t axis = 1; axis < shape.size(); ++axis) width *= static_cast<double>(shape[axis]);
  if (static_cast<double>(shape[0]) * (width + sizeof(int64_t)) > kMaxHeldBytes) {
    refuse(file, 1,
           fmt::format("the header claims {} examples of {} values, which is over the limit of {} GiB in memory",
                       shape[0], width, kMaxHeldBytes >> 30));
  }
  return static_cast<size_t>(width);
}

void read_values(Input& input, const ArrayHeader& header, size_t width, BitsBuilder& builder) {
  const size_t rows = header.shape[0];
  const size_t total = rows * width;
  const bool plain_bytes = header.kind == ArrayHeader::Kind::Unsigned && header.item_bytes == 1;
  builder.reserve(std::min(total, kMostReserved));
  for (size_t done = 0; done < total;) {
    // A run of values from one example, which errors can then name.
    const auto row = static_cast<int64_t>((header.column_major ? done % rows : done / width) + 1);
    const size_t count = header.column_major ? 1 : std::min(width - done % width, kValuesPerStep);
    const std::string_view bytes = input.peek(count * header.item_bytes, row);
    if (bytes.size() < count * header.item_bytes) {
      refuse(input.name(), row, fmt::format("the file is truncated: its header promises {} examples", rows));
    }
    const auto* items = reinterpret_cast<const uint8_t*>(bytes.data());
    if (plain_bytes) {
      builder.add_bytes({items, count}, row);
    } else {
      for (size_t i = 0; i < count; ++i) builder.add_value(decode(items + i * header.item_bytes, header), row);
    }
    input.skip(count * header.item_bytes);
    done += count;
  }
  const auto last = static_cast<int64_t>(rows);
  if (!input.peek(1, last).empty()) {
    refuse(input.name(), last, fmt::format("the file goes on after the {} examples that its header promises", rows));
  }
  for (int64_t row = 1; row <= last; ++row) builder.end_example(row);
}

std::vector<uint8_t> to_row_major(const std::vector<uint8_t>& levels, const std::vector<uint64_t>& shape) {
  const size_t rows = shape[0];
  const size_t width = levels.size() / rows;
  std::vector<uint8_t> ordered(levels.size());
  for (size_t stored = 0; stored < width; ++stored) {
    size_t column = 0;
    for (size_t axis = 1, rest = stored; axis < shape.size(); rest /= shape[axis++]) {
      column = column * shape[axis] + rest % shape[axis];
    }
    for (size_t row = 0; row < rows; ++row) ordered[row * width + column] = levels[stored * rows + row];
  }
  return ordered;
}

}  // namespace

bool is_array(Input& input) {
  const std::string_view start = input.peek(6, 1);
  return has_idx_magic(start) || has_npy_magic(start);
}

Dataset read_array(Input& input, const ReadOptions& options) {
  if (options.modality == Modality::Text) refuse(input.name(), 1, kBitsForText);
  ArrayHeader header = read_array_header(input);
  const size_t width = checked_width(header.shape, input.name());
  BitsBuilder builder(input.name(), 1, static_cast<int64_t>(width), options);
  read_values(input, header, width, builder);
  Dataset data = builder.finish();

  // An axis of one, such as a single colour channel, changes neither the order nor the picture.
  std::vector<uint64_t>& shape = header.shape;
  shape.erase(std::remove(shape.begin() + 1, shape.end(), 1U), shape.end());
  if (header.column_major) data.levels = to_row_major(data.levels, shape);
  if (shape.size() > 2) data.image_width = shape.size() == 3 ? static_cast<int64_t>(shape[2]) : 0;
  return data;
}

}  // namespace lvzoo
