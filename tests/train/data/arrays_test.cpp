#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/train/data/reading.h"

namespace lvzoo::testing {
namespace {

using Catch::Matchers::StartsWith;
using Levels = std::vector<uint8_t>;
using namespace std::string_literals;

std::string idx(const std::vector<uint32_t>& shape, const std::string& values, char type = 0x08) {
  std::string bytes{0, 0, type, static_cast<char>(shape.size())};
  for (const uint32_t extent : shape) {
    for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(extent >> shift);
  }
  return bytes + values;
}

std::string npy(const std::string& descr, const std::string& shape, const std::string& values,
                const std::string& fortran_order = "False") {
  const std::string header =
      "{'descr': '" + descr + "', 'fortran_order': " + fortran_order + ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY\x01\x00"s + static_cast<char>(header.size()) + '\0' + header + values;
}

TEST_CASE("Arrays of 0s and 1s read the same in every type", "[data]") {
  const std::string contents =
      GENERATE(idx({1, 2}, "\0\1"s), idx({1, 2}, "\0\0\0\1"s, 0x0B), idx({1, 2}, "\0\0\0\0\x3F\x80\0\0"s, 0x0D),
               npy("|b1", "(1, 2)", "\0\1"s), npy("|u1", "(1L, 2L)", "\0\xFF"s), npy(">u2", "(1, 2)", "\0\0\0\1"s),
               npy("<i4", "(1, 2)", "\0\0\0\0\1\0\0\0"s), npy("<f2", "(1, 2)", "\0\0\0\x3C"s),
               npy("<f4", "(1, 2)", "\0\0\0\0\0\0\x80\x3F"s), npy("<f8", "(1, 2)", std::string(14, '\0') + "\xF0\x3F"));
  const Dataset data = read_saved("a", contents);
  CHECK(data.levels == Levels{0, 255});
  CHECK(data.lines == std::vector<int64_t>{1});
  CHECK_FALSE(data.grey);
}

TEST_CASE("An array's shape gives the width of its pictures", "[data]") {
  const std::string pixels = "\0\1\2\x80\4\5"s;
  const Dataset data = read_saved("a", idx({1, 2, 3}, pixels));
  CHECK(data.width == 6);
  CHECK(data.image_width == 3);
  CHECK(data.grey);
  CHECK(data.levels == Levels{0, 1, 2, 128, 4, 5});
  CHECK(read_saved("a", npy("|u1", "(1, 2, 3, 1)", pixels)).image_width == 3);
  CHECK(read_saved("a", npy("|u1", "(1, 6)", pixels)).image_width == 0);
}

TEST_CASE("A column-major array is put in row order", "[data]") {
  std::string stored;
  for (int column = 0; column < 3; ++column) {
    for (int row = 0; row < 2; ++row) {
      for (int example = 0; example < 2; ++example) stored += static_cast<char>(200 + 6 * example + 3 * row + column);
    }
  }
  CHECK(read_saved("a", npy("|u1", "(2, 2, 3)", stored, "True")).levels ==
        Levels{200, 201, 202, 203, 204, 205, 206, 207, 208, 209, 210, 211});
}

TEST_CASE("A wrong array is refused with position and cause", "[data]") {
  const auto [contents, message] = GENERATE(table<std::string, std::string>({
      {idx({3}, "\7\2\1"), "1: the array has one number per example, as a label file does"},
      {idx({0, 4}, ""), "1: the file is empty"},
      {idx({3, 2}, "\1\1\1"), "2: the file is truncated"},
      {idx({1, 2}, "\1\1\1"), "1: the file goes on after"},
      {idx({1, 2}, "").substr(0, 6), "1: the file is truncated inside its header"},
      {idx({0xFFFFFFFF, 0xFFFFFFFF, 0xFFFFFFFF}, ""), "1: the header claims 4294967295 examples"},
      {npy("|u1", "(1099511627776, 784)", ""), "1: the header claims 1099511627776 examples of 784 values"},
      {npy("|i1", "(2, 1)", "\1\xFF"), "2: the value -1 is out of range"},
      {npy("|O", "(1, 1)", "x"), "1: the array must hold booleans, integers or floats"},
      {npy("|u1", "(-1, 1)", "x"), "1: the .npy header has a malformed shape"},
  }));
  CHECK_THAT(refusal_of("a", contents), StartsWith("a:" + message));
}

TEST_CASE("An array is refused by a model of text", "[data]") {
  CHECK_THAT(refusal_of("a", idx({1, 1}, "\1"), expecting(Modality::Text)), StartsWith("a:1: this is an array"));
}

}  // namespace
}  // namespace lvzoo::testing
