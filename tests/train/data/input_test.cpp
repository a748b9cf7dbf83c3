#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <unistd.h>

#include <array>

#include "tests/train/data/reading.h"

namespace lvzoo::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using namespace std::string_literals;

// "text\na b\nc\n"
const std::string kGzipped =
    "\x1F\x8B\x08\x00\x00\x00\x00\x00\x02\x03\x2B\x49\xAD\x28\xE1\x4A"
    "\x54\x48\xE2\x4A\xE6\x02\x00\x9F\x66\x77\xE5\x0B\x00\x00\x00"s;

// Makes standard input a pipe that holds `contents`, while it lives.
class PipedInput {
 public:
  explicit PipedInput(const std::string& contents) : original_(dup(STDIN_FILENO)) {
    std::array<int, 2> ends{};
    REQUIRE(pipe(ends.data()) == 0);
    REQUIRE(write(ends[1], contents.data(), contents.size()) == std::ssize(contents));
    close(ends[1]);
    dup2(ends[0], STDIN_FILENO);
    close(ends[0]);
  }
  ~PipedInput() {
    dup2(original_, STDIN_FILENO);
    close(original_);
  }

 private:
  int original_;
};

Dataset read_piped(const std::string& contents, Modality modality) {
  const PipedInput input(contents);
  return read_dataset("-", expecting(modality));
}

TEST_CASE("A gzipped file reads as the format under its .gz", "[data]") {
  CHECK(sentences_of(read_saved("a.CSV.GZ", kGzipped)) == std::vector<std::string>{"a|b", "c"});
  CHECK(read_saved("a.txt.gz", kGzipped).size() == 3);
}

TEST_CASE("A truncated or damaged gzip file is refused", "[data]") {
  CHECK(refusal_of("a.gz", kGzipped.substr(0, kGzipped.size() - 3)) == "a.gz:1: the gzip data is damaged or truncated");
  std::string damaged = kGzipped;
  damaged[damaged.size() - 6] ^= 1;
  CHECK(refusal_of("a.gz", damaged) == "a.gz:1: the gzip data is damaged or truncated");
}

TEST_CASE("Samples read back from standard input", "[data]") {
  CHECK(read_piped("0 1\n1 1\n", Modality::Bits).levels == std::vector<uint8_t>{0, 255, 255, 255});
  CHECK(sentences_of(read_piped("a <unk>\n\n0 1\n", Modality::Text)) == std::vector<std::string>{"a|<unk>", "0|1"});
  CHECK(read_piped(kGzipped, Modality::Text).size() == 3);
}

TEST_CASE("Lines are counted across the reads of a long file", "[data]") {
  std::string contents;
  for (int i = 0; i < 70000; ++i) contents += "a\r\n";
  const Dataset data = read_saved("a.txt", contents);
  CHECK(data.size() == 70000);
  CHECK(data.lines.back() == 70000);
}

TEST_CASE("A missing file or a folder is refused by name", "[data]") {
  const Scratch scratch;
  CHECK_THROWS_WITH(read_dataset(scratch / "gone.csv", {}), ContainsSubstring("gone.csv: cannot open it"));
  CHECK_THROWS_AS(read_dataset(scratch.path(), {}), InputError);
}

}  // namespace
}  // namespace lvzoo::testing
