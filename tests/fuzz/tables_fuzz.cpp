// CSV, TSV and rows separated by spaces, of numbers or of text.
#include "tests/fuzz/check.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  lvzoo::ReadOptions options;
  if (size % 4 == 0) options.label_column = "class";
  if (size % 5 == 0) options.quotes = lvzoo::Quotes::Off;
  options.keeps_source = size % 7 == 0;
  lvzoo::fuzzing::check_reading("data.csv", bytes, options);
  options.modality = lvzoo::Modality::Bits;
  lvzoo::fuzzing::check_reading("data.amat", bytes, options);
  options.modality =
      lvzoo::Modality{static_cast<lvzoo::ValueKind>(1 + size % 4), static_cast<lvzoo::DataLayout>(size / 4 % 2)};
  options.allows_missing = true;
  if (size % 3 == 0 && lvzoo::is_sequence(*options.modality)) options.sequence_column = "label";
  lvzoo::fuzzing::check_reading("data.csv", bytes, options);
  options.modality->values = lvzoo::ValueKind::Mixed;
  if (size % 11 < 2) options.inputs = "text";
  if (size % 11 == 2 && lvzoo::is_sequence(*options.modality)) options.time_column = "text";
  lvzoo::fuzzing::check_reading("data.csv", bytes, options);
  return 0;
}
