#include <lvzoo/core/error.h>
#include <lvzoo/train/data/parsing/json.h>
#include <lvzoo/train/store/files.h>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <regex>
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

std::atomic<int> open_writes = 0;

struct Writing {
  Writing() { ++open_writes; }
  Writing(const Writing&) = delete;
  Writing& operator=(const Writing&) = delete;
  ~Writing() { --open_writes; }
};

constexpr const char* kLockFile = ".lock";

// Ours is always empty.
bool is_own_lock(const fs::path& path) {
  std::error_code gone;
  return path.filename() == kLockFile && (fs::is_empty(path, gone) || gone);
}

bool is_partial(const fs::path& path) {
  static const std::regex pattern(R"(\.[0-9a-f]{16}\.partial)");
  return std::regex_match(path.filename().string(), pattern);
}

}  // namespace

int writes_in_progress() { return open_writes; }

bool is_scratch_file(const fs::path& path) { return is_partial(path) || is_own_lock(path); }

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

  std::random_device chance;
  const fs::path partial = target.parent_path() / fmt::format(".{:08x}{:08x}.partial", chance(), chance());
  const Writing writing;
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

// Network file systems pass on the locks of regular files, and not those of folders.
FolderLock::FolderLock(const fs::path& folder) : path_(folder / kLockFile) {
  struct stat held{}, named{};
  // The last holder may have removed the file between our opening and our locking it.
  do {
    if (descriptor_ >= 0) close(descriptor_);
    descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    // A folder that cannot be written needs no lock, and any write says why it fails.
    if (descriptor_ < 0 && (errno == EACCES || errno == EROFS) && access(folder.c_str(), W_OK) != 0) return;
    if (descriptor_ < 0) fail(folder, "lock it", errno);
    if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0) {
      const int cause = errno;
      close(descriptor_);
      if (cause == EWOULDBLOCK) throw InputError(folder.string() + ": another process is writing in this folder");
      fail(folder, "lock it", cause);
    }
  } while (fstat(descriptor_, &held) != 0 || stat(path_.c_str(), &named) != 0 || held.st_ino != named.st_ino);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (is_partial(entry.path())) unlink(entry.path().c_str());
  }
}

FolderLock::~FolderLock() {
  if (descriptor_ < 0) return;
  if (is_own_lock(path_)) unlink(path_.c_str());
  close(descriptor_);
}

}  // namespace lvzoo
