#include <lvzoo/models/support/error.h>
#include <lvzoo/train/data/parsing/json.h>
#include <lvzoo/train/store/files.h>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace lvzoo {
namespace {

namespace fs = std::filesystem;

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

// A wrong path is the user's to mend; a full or failing disk is another kind of failure.
[[noreturn]] void fail(const fs::path& path, const std::string& action, int error) {
  const std::string what = path.string() + ": cannot " + action;
  if (error == ENOENT || error == ENOTDIR || error == EISDIR || error == EACCES || error == EROFS ||
      error == ENAMETOOLONG || error == ELOOP) {
    throw InputError(what + ": " + std::generic_category().message(error));
  }
  throw std::system_error(error, std::generic_category(), what);
}

// These two leave the cause of a failure in errno.
bool sync_folder(const fs::path& folder) {
  const File file(std::fopen(folder.c_str(), "re"));
  // Some network file systems cannot sync a folder, and say so with EINVAL.
  return file && (fsync(fileno(file.get())) == 0 || errno == EINVAL);
}

}  // namespace

std::string read_file(const fs::path& path) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail(path, "read it", errno);
  std::string contents;
  std::array<char, 1 << 16> chunk{};
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    contents.append(chunk.data(), count);
  }
  if (std::ferror(file.get()) != 0) fail(path, "read it", errno);
  return contents;
}

Json read_json(const fs::path& path) { return JsonText{read_file(path), path.native()}.parse<Json>(); }

void write_file(const fs::path& path, std::string_view contents) {
  stream_to_file(path, [&](const Sink& sink) { sink(contents); });
}

void stream_to_file(const fs::path& path, const std::function<void(const Sink&)>& produce) {
  // Renaming would replace a link or a device, and not write to it.
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) fail(path, "write it", error.value());
  if (fs::exists(target) && !fs::is_regular_file(target)) {
    throw InputError(path.string() + ": cannot write it: it is not a regular file");
  }

  // The name is fixed, so that what a killed process leaves is cleared by the next write.
  const fs::path partial = target.parent_path() / ("." + target.filename().string() + ".partial");
  unlink(partial.c_str());
  const File file(std::fopen(partial.c_str(), "wbxe"));
  if (!file) fail(path, "write it", errno);
  try {
    produce([&](std::string_view bytes) {
      if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size())
        fail(path, "write it", errno);
    });
    if (std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0 ||
        std::rename(partial.c_str(), target.c_str()) != 0)
      fail(path, "write it", errno);
  } catch (...) {
    unlink(partial.c_str());
    throw;
  }
  if (!sync_folder(target.parent_path())) fail(path, "sync its folder", errno);
}

FolderLock::FolderLock(const fs::path& folder) : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (descriptor_ < 0) fail(folder, "open it", errno);
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return;
  const int cause = errno;
  close(descriptor_);
  if (cause == EWOULDBLOCK) throw InputError(folder.string() + ": another process is writing in this folder");
  fail(folder, "lock it", cause);
}

FolderLock::~FolderLock() { close(descriptor_); }

}  // namespace lvzoo
