// What the readers refuse, so that a damaged file cannot exhaust memory. docs/data.md repeats these limits.
#pragma once

#include <cstddef>

namespace lvzoo {

constexpr size_t kMaxLineBytes = size_t{16} << 20;  // also of a table row that spans lines
constexpr size_t kMaxFileBytes = size_t{2} << 30;   // after decompression
constexpr size_t kMaxHeldBytes = size_t{1} << 30;   // one file's examples in memory
constexpr int kMaxJsonDepth = 64;

}  // namespace lvzoo
