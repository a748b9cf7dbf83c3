#include <lvzoo/core/error.h>
#include <lvzoo/train/store/safetensors.h>

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/train/data/property.h"

namespace lvzoo::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;

Safetensors example() { return {{{"a", {"U8", {3}, "xyz"}}, {"b", {"F32", {1, 2}, "12345678"}}}, {{"model", "hmm"}}}; }

std::string framed(const std::string& header, const std::string& data) {
  return static_cast<char>(header.size()) + std::string(7, '\0') + header + data;
}

std::string entry(const std::string& dtype, const std::string& shape, const std::string& offsets) {
  return R"({"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}";
}

TEST_CASE("Any tensors and metadata survive saving", "[store]") {
  const std::map<std::string, size_t> item_bytes{{"F32", 4}, {"F64", 8}, {"I64", 8}, {"U8", 1}};
  const auto text = rc::gen::container<std::string>(rc::gen::inRange<char>(0, 127));
  check_property([&] {
    Safetensors contents;
    for (int count = *rc::gen::inRange(0, 6); count > 0; --count) {
      auto [dtype, size] = *rc::gen::elementOf(item_bytes);
      const auto shape =
          *rc::gen::container<std::vector<int64_t>>(*rc::gen::inRange(0, 4), rc::gen::inRange<int64_t>(0, 5));
      for (const int64_t extent : shape) size *= extent;
      contents.tensors[*text] = {dtype, shape, *rc::gen::container<std::string>(size, rc::gen::arbitrary<char>())};
      contents.metadata[*text] = *text;
    }
    RC_ASSERT(parse_safetensors(serialize_safetensors(contents), "weights") == contents);
  });
}

TEST_CASE("Saved tensors are aligned, and their bytes never change", "[store]") {
  const std::string bytes = serialize_safetensors(example());
  CHECK(bytes.find("12345678xyz") % 8 == 0);
  CHECK_THAT(bytes, ContainsSubstring(R"("lvzoo_checksum":"lvzoo-crc32:83f09b6d")"));
}

TEST_CASE("Every truncation and every flipped bit is refused by name", "[store]") {
  const std::string bytes = serialize_safetensors(example());
  for (size_t at = 0; at < bytes.size(); ++at) {
    CAPTURE(at);
    REQUIRE_THROWS_WITH(parse_safetensors(bytes.substr(0, at), "weights"),
                        StartsWith("weights: the file is truncated"));
    for (int bit = 0; bit < 8; ++bit) {
      CAPTURE(bit);
      std::string altered = bytes;
      altered[at] = static_cast<char>(altered[at] ^ 1 << bit);
      REQUIRE_THROWS_WITH(parse_safetensors(altered, "weights"), StartsWith("weights:"));
    }
  }
}

TEST_CASE("A file from another tool needs no checksum", "[store]") {
  const std::string header =
      "{\"b\":" + entry("F32", "[1,2]", "[3,11]") + ",\"a\":" + entry("U8", "[3]", "[0,3]") + "}";
  const Safetensors contents = parse_safetensors(framed(header, "xyz12345678"), "weights");
  CHECK((contents.tensors == example().tensors));
  CHECK(contents.metadata.empty());
}

TEST_CASE("A malformed header is refused with its cause", "[store]") {
  const auto [tensor, cause] = GENERATE(table<std::string, std::string>({
      {entry("BF16", "[2]", "[0,4]"), "has type \"BF16\""},
      {entry("U8", "[-4]", "[0,4]"), "malformed shape"},
      {entry("U8", "[4611686018427387905,4]", "[0,4]"), "its shape and its size disagree"},
      {entry("U8", "[4]", "[4]"), "its shape and its size disagree"},
      {entry("U8", "[1099511627776]", "[0,1099511627776]"), "truncated inside tensor \"a\""},
      {entry("U8", "[3]", "[1,4]"), "leaves a gap"},
      {entry("U8", "[3]", "[0,3]"), "bytes follow its last tensor"},
      {std::string(70, '['), "JSON nesting"},
  }));
  CHECK_THROWS_WITH(parse_safetensors(framed("{\"a\":" + tensor + "}", "1234"), "weights"), ContainsSubstring(cause));
}

TEST_CASE("A tensor whose bytes do not fit its shape is never saved", "[store]") {
  CHECK_THROWS_AS(serialize_safetensors({{{"a", {"F32", {2}, "1234"}}}, {}}), std::invalid_argument);
}

}  // namespace
}  // namespace lvzoo::testing
