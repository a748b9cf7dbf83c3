#include <lvzoo/core/error.h>
#include <lvzoo/train/store/files.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <sys/resource.h>

#include <csignal>

#include "tests/train/data/scratch.h"

namespace lvzoo::testing {
namespace {

namespace fs = std::filesystem;
using Catch::Matchers::ContainsSubstring;

// Makes writes fail past a size, as on a full disk, while it lives.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &original_);
    const rlimit lowered{bytes, original_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &lowered);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &original_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit original_{};
};

auto count_entries(const Scratch& scratch) { return std::distance(fs::directory_iterator(scratch.path()), {}); }

TEST_CASE("A write replaces a file and leaves nothing else", "[store]") {
  const Scratch scratch;
  const std::string large(200000, '\0');
  write_file(scratch / "a", large);
  CHECK(read_file(scratch / "a") == large);
  write_file(scratch / "a", "");
  CHECK(read_file(scratch / "a").empty());
  CHECK(count_entries(scratch) == 1);
}

TEST_CASE("Two writes of one file at once each stay whole", "[store]") {
  const Scratch scratch;
  stream_to_file(scratch / "a", [&](const Sink& sink) {
    sink("outer");
    write_file(scratch / "a", "inner");
    CHECK(read_file(scratch / "a") == "inner");
  });
  CHECK(read_file(scratch / "a") == "outer");
}

TEST_CASE("A write that runs out of room keeps the old contents", "[store]") {
  const Scratch scratch;
  write_file(scratch / "a", "old");
  const auto write_too_much = [&] {
    const FileSizeLimit limit(100);
    write_file(scratch / "a", std::string(1000, 'x'));
  };
  CHECK_THROWS_AS(write_too_much(), std::system_error);
  CHECK(read_file(scratch / "a") == "old");
  CHECK(count_entries(scratch) == 1);
}

TEST_CASE("A write follows a symbolic link", "[store]") {
  const Scratch scratch;
  fs::create_symlink(scratch.write("real", "old"), scratch / "link");
  write_file(scratch / "link", "new");
  CHECK(read_file(scratch / "real") == "new");
}

TEST_CASE("A wrong path is bad input", "[store]") {
  const Scratch scratch;
  CHECK_THROWS_WITH(read_file(scratch / "gone"), ContainsSubstring("gone: cannot read it"));
  CHECK_THROWS_AS(read_file(scratch.path()), InputError);
  CHECK_THROWS_AS(write_file(scratch / "gone/a", "x"), InputError);
  CHECK_THROWS_AS(write_file(scratch.path(), "x"), InputError);
}

TEST_CASE("JSON keeps its order, and errors give the line", "[store]") {
  const Scratch scratch;
  CHECK(read_json(scratch.write("a", "\xEF\xBB\xBF{\"b\": 1,\r\n\"a\": [2]}")).dump() == R"({"b":1,"a":[2]})");
  CHECK_THROWS_WITH(read_json(scratch.write("a", "{\n\"b\": 1,\n}\n")), ContainsSubstring("a:3: not valid JSON"));
  CHECK_THROWS_WITH(read_json(scratch.write("a", "")), ContainsSubstring("a:1: not valid JSON"));
}

TEST_CASE("JSON nests 64 deep, and brackets in strings do not count", "[store]") {
  const Scratch scratch;
  const std::string deepest = std::string(64, '[') + R"("\"[[")" + std::string(64, ']');
  CHECK(read_json(scratch.write("a", deepest)).dump() == deepest);
  CHECK_THROWS_WITH(read_json(scratch.write("a", "[\n" + deepest + "]")), ContainsSubstring("a:2: JSON nesting"));
}

TEST_CASE("A folder has one lock at a time, which clears what a killed process left, and leaves no file", "[store]") {
  const Scratch scratch;
  scratch.write(".0123456789abcdef.partial", "");
  scratch.write(".lock", "");
  {
    const FolderLock lock(scratch.path());
    CHECK_THROWS_AS(FolderLock(scratch.path()), InputError);
    CHECK(fs::is_regular_file(scratch / ".lock"));
  }
  CHECK(count_entries(scratch) == 0);
  CHECK_NOTHROW(FolderLock(scratch.path()));
}

}  // namespace
}  // namespace lvzoo::testing
