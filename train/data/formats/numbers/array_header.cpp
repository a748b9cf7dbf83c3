#include <lvzoo/train/data/formats/numbers/array_header.h>
#include <lvzoo/train/data/parsing/limits.h>
#include <lvzoo/train/data/parsing/messages.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

namespace lvzoo {
namespace {

using Kind = ArrayHeader::Kind;

struct ItemType {
  std::string_view code;
  Kind kind;
  size_t bytes;
};

constexpr std::array<ItemType, 6> kIdxTypes{{{"\x08", Kind::Unsigned, 1},
                                             {"\x09", Kind::Signed, 1},
                                             {"\x0B", Kind::Signed, 2},
                                             {"\x0C", Kind::Signed, 4},
                                             {"\x0D", Kind::Float, 4},
                                             {"\x0E", Kind::Float, 8}}};

constexpr std::array<ItemType, 12> kNpyTypes{{{"b1", Kind::Unsigned, 1},
                                              {"u1", Kind::Unsigned, 1},
                                              {"u2", Kind::Unsigned, 2},
                                              {"u4", Kind::Unsigned, 4},
                                              {"u8", Kind::Unsigned, 8},
                                              {"i1", Kind::Signed, 1},
                                              {"i2", Kind::Signed, 2},
                                              {"i4", Kind::Signed, 4},
                                              {"i8", Kind::Signed, 8},
                                              {"f2", Kind::Float, 2},
                                              {"f4", Kind::Float, 4},
                                              {"f8", Kind::Float, 8}}};

std::string take(Input& input, size_t count) {
  std::string bytes(input.peek(count, 1).substr(0, count));
  if (bytes.size() < count) refuse(input.name(), 1, "the file is truncated inside its header");
  input.skip(count);
  return bytes;
}

uint64_t take_integer(Input& input, size_t count, bool big_endian) {
  std::string bytes = take(input, count);
  if (!big_endian) std::ranges::reverse(bytes);
  uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

ArrayHeader read_idx_header(Input& input) {
  const std::string magic = take(input, 3);
  const ItemType& type = *std::ranges::find(kIdxTypes, std::string_view(magic).substr(2), &ItemType::code);
  ArrayHeader header{type.kind, type.bytes, true, false, {}};
  header.shape.resize(take_integer(input, 1, true));
  for (uint64_t& extent : header.shape) extent = take_integer(input, 4, true);
  return header;
}

void skip_any(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

// The rest of a Python dictionary's text, from the value of `key` on.
std::string_view after_key(std::string_view dictionary, const std::string& key, const std::string& file) {
  const size_t at = std::min(dictionary.find("'" + key + "'"), dictionary.find('"' + key + '"'));
  if (at == std::string_view::npos) refuse(file, 1, "the .npy header has no " + key);
  dictionary.remove_prefix(at + key.size() + 2);
  skip_any(dictionary, ": ");
  return dictionary;
}

std::vector<uint64_t> parse_shape(std::string_view tuple, const std::string& file) {
  if (!tuple.starts_with('(')) refuse(file, 1, "the .npy header has a malformed shape");
  tuple.remove_prefix(1);
  std::vector<uint64_t> shape;
  // Python 2 wrote an L after each number.
  for (skip_any(tuple, " "); !tuple.starts_with(')'); skip_any(tuple, "L, ")) {
    const auto [end, error] = std::from_chars(tuple.data(), tuple.data() + tuple.size(), shape.emplace_back());
    if (error != std::errc{}) refuse(file, 1, "the .npy header has a malformed shape");
    tuple.remove_prefix(end - tuple.data());
  }
  return shape;
}

ArrayHeader read_npy_header(Input& input) {
  const std::string& file = input.name();
  const char version = take(input, 8)[6];
  if (version < 1 || version > 3) refuse(file, 1, "the .npy version is not 1, 2 or 3");
  const uint64_t length = take_integer(input, version == 1 ? 2 : 4, false);
  if (length > kMaxLineBytes) refuse(file, 1, "the .npy header claims to be " + std::to_string(length) + " bytes long");
  const std::string dictionary = take(input, length);

  // As in '<f4': a quote, the byte order, the type and a quote.
  const std::string_view descr = after_key(dictionary, "descr", file);
  const bool is_plain = descr.size() >= 5 && descr[4] == descr[0];
  const auto type = std::ranges::find(kNpyTypes, is_plain ? descr.substr(2, 2) : "", &ItemType::code);
  if (type == kNpyTypes.end()) {
    refuse(file, 1, "the array must hold booleans, integers or floats; save it with .astype(\"float32\")");
  }
  return {type->kind, type->bytes, descr[1] == '>', after_key(dictionary, "fortran_order", file).starts_with("True"),
          parse_shape(after_key(dictionary, "shape", file), file)};
}

}  // namespace

bool has_idx_magic(std::string_view start) {
  return start.size() >= 3 && start[0] == 0 && start[1] == 0 &&
         std::ranges::find(kIdxTypes, start.substr(2, 1), &ItemType::code) != kIdxTypes.end();
}

bool has_npy_magic(std::string_view start) { return start.starts_with("\x93NUMPY"); }

ArrayHeader read_array_header(Input& input) {
  return has_idx_magic(input.peek(3, 1)) ? read_idx_header(input) : read_npy_header(input);
}

}  // namespace lvzoo
