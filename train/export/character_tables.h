// What an exported tokenizer must know of Unicode, as tables by character, since TorchScript knows only bytes.
#pragma once

#include <ATen/core/ivalue.h>

#include <string>
#include <vector>

namespace lvzoo {

// Every character that the tokenizer reads as another: spaces as " ", and capitals as lower case if asked.
c10::Dict<std::string, std::string> folding(bool lowercase);

c10::Dict<std::string, bool> marks(bool are_split_off);

// For NFC (Unicode Standard Annex 15).
struct NormalForm {
  c10::Dict<std::string, std::string> decompositions;
  c10::Dict<std::string, int64_t> combining_classes;  // those above 0
  c10::Dict<std::string, std::string> compositions;   // of two characters, written side by side
};
// Hangul would make every file larger, so it is composed only if one of the words has any.
NormalForm normal_form(const std::vector<std::string>& words);

}  // namespace lvzoo
