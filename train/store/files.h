// Reading and writing whole files so that a crash never leaves half of one.
#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace lvzoo {

using Json = nlohmann::ordered_json;

// Throws an InputError that names the file if it cannot be read.
std::string read_file(const std::filesystem::path& path);

// Throws an InputError with file, line and cause on bad syntax or excessive nesting.
Json read_json(const std::filesystem::path& path);

// Atomic and synced: after a crash or a full disk, `path` holds either its old contents or the new ones.
void write_file(const std::filesystem::path& path, std::string_view contents);
// The same for contents that `produce` gives piece by piece.
using Sink = std::function<void(std::string_view)>;
void stream_to_file(const std::filesystem::path& path, const std::function<void(const Sink&)>& produce);

int writes_in_progress();
// Whether it is a lock or an unfinished copy, as a killed process leaves them.
bool is_scratch_file(const std::filesystem::path& path);

// Keeps other processes from writing in an existing folder while it lives, and clears what a killed one left there. A
// killed process releases it. Throws an InputError if the folder is taken.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
};

}  // namespace lvzoo
