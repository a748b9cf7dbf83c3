// IDX and .npy.
#include <lvzoo/train/data/formats/numbers/array_header.h>

#include "tests/fuzz/check.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (!lvzoo::has_idx_magic(bytes) && !lvzoo::has_npy_magic(bytes)) return -1;
  lvzoo::fuzzing::check_reading("data", bytes, {});
  return 0;
}
