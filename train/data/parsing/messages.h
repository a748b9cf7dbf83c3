// The shape that every complaint about a file shares.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lvzoo {

// Throws an InputError that reads "file:line: cause".
[[noreturn]] void refuse(std::string_view file, int64_t line, std::string_view cause);

[[noreturn]] void refuse_width(std::string_view file, int64_t line, int64_t found, int64_t wanted);

// The user's text in quotes, cut short and with no control characters.
std::string excerpt(std::string_view text);

constexpr std::string_view kNoExamples = "the file is empty: it holds no examples";
constexpr std::string_view kTextForBits = "this is text, but the model reads vectors of 0s and 1s";
constexpr std::string_view kCannotSumOut =
    ", and only mixture, hmm, neural-hmm and linear-gaussian can sum out a missing value";
constexpr std::string_view kBitsForText = "this is an array of numbers, but the model reads text";

}  // namespace lvzoo
