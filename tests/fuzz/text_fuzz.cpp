// Lines of text, JSON Lines, CoNLL-U, trees and FASTA, and the guess among all formats when the name gives no hint.
#include "tests/fuzz/check.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  lvzoo::ReadOptions options;
  options.lowercase = size % 2 == 0;
  options.characters = size % 3 == 0;
  if (size % 7 == 0) options.plain_lines = ".mrg";
  options.split_words = size % 11 == 0;
  options.no_punctuation = size % 5 == 0;
  for (const char* name : {"data", "data.jsonl", "data.conllu", "data.mrg", "data.fa"})
    lvzoo::fuzzing::check_reading(name, bytes, options);
  return 0;
}
