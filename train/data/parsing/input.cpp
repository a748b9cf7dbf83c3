#include <lvzoo/core/error.h>
#include <lvzoo/train/data/parsing/input.h>
#include <lvzoo/train/data/parsing/limits.h>
#include <lvzoo/train/data/parsing/messages.h>

#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace lvzoo {
namespace {

constexpr unsigned kChunkBytes = 1U << 16;

}  // namespace

void Input::Close::operator()(gzFile_s* file) const { gzclose(file); }

Input::Input(const std::string& source)
    : name_(source), file_(source == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(source.c_str(), "rb")) {
  if (!file_) throw InputError(source + ": cannot open it: " + std::generic_category().message(errno));
}

Input::Input(std::string name, std::string_view bytes) : name_(std::move(name)), buffer_(bytes) {}

std::string_view Input::peek(size_t count, int64_t line) {
  while (file_ && buffer_.size() - position_ < count) read_more(line);
  return std::string_view(buffer_).substr(position_);
}

void Input::read_more(int64_t line) {
  buffer_.erase(0, std::exchange(position_, 0));
  const size_t held = buffer_.size();
  buffer_.resize(held + kChunkBytes);
  const int count = gzread(file_.get(), buffer_.data() + held, kChunkBytes);
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) refuse(name_, line, "cannot read it: " + std::generic_category().message(errno));
  if (status != Z_OK) refuse(name_, line, "the gzip data is damaged or truncated");
  buffer_.resize(held + count);
  bytes_read_ += count;
  if (bytes_read_ > kMaxFileBytes) {
    refuse(name_, line, "the file is over the limit of " + std::to_string(kMaxFileBytes >> 30) + " GiB, decompressed");
  }
  if (count == 0) file_.reset();
}

}  // namespace lvzoo
