#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's name

namespace lvzoo {

// A stream of bytes with look-ahead, so that no file is ever held whole and pipes work as files do.
class Input {
 public:
  // Opens a path, or standard input for "-", and decompresses it if it is gzipped.
  explicit Input(const std::string& source);
  // Serves `bytes` as they are.
  Input(std::string name, std::string_view bytes);

  const std::string& name() const { return name_; }

  // The bytes ahead, valid until the next call: at least `count`, unless the input ends first. `line` is blamed
  // if reading fails.
  std::string_view peek(size_t count, int64_t line);
  void skip(size_t count) { position_ += count; }

 private:
  struct Close {
    void operator()(gzFile_s* file) const;
  };
  void read_more(int64_t line);

  std::string name_;
  std::unique_ptr<gzFile_s, Close> file_;  // null once it is exhausted
  std::string buffer_;
  size_t position_ = 0;
  size_t bytes_read_ = 0;
};

}  // namespace lvzoo
