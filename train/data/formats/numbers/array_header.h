#pragma once

#include <lvzoo/train/data/parsing/input.h>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace lvzoo {

// What an IDX or .npy file says of the numbers that follow. The shape is as claimed, and not yet checked.
struct ArrayHeader {
  enum class Kind { Unsigned, Signed, Float };
  Kind kind = Kind::Unsigned;
  size_t item_bytes = 1;
  bool big_endian = false;
  bool column_major = false;
  std::vector<uint64_t> shape;
};

bool has_idx_magic(std::string_view start);
bool has_npy_magic(std::string_view start);

// Consumes the header of an input that has either magic.
ArrayHeader read_array_header(Input& input);

}  // namespace lvzoo
