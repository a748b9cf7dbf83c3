// The folder that --out names, and replacing what it holds without ever being left with neither the old nor the new.
#pragma once

#include <lvzoo/core/options.h>
#include <lvzoo/train/store/files.h>

namespace lvzoo {

enum class Stored { Run, Comparison };

// Throws an InputError unless `folder` may be written afresh: it is absent or empty, or else `force` is set and it is
// a run or a comparison that holds none of the files that `options` name, and nothing of the user's in the way.
void require_writable(const std::filesystem::path& folder, Stored kind, bool force, const Options& options);

// Where a replacement for the contents of `folder` is written until it is whole.
std::filesystem::path replacement_of(const std::filesystem::path& folder);
// That place if a replacement of this kind was begun there, and otherwise the folder itself.
std::filesystem::path work_in_progress(const std::filesystem::path& folder, Stored kind);

// A folder that is locked for writing.
class Destination {
 public:
  // For new contents. Checks as require_writable does, and creates the folder.
  Destination(const std::filesystem::path& folder, Stored kind, bool force, const Options& options);
  // To continue its work_in_progress.
  Destination(const std::filesystem::path& folder, Stored kind);
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  // Drops a replacement that has saved no training.
  ~Destination();

  // Where to write.
  const std::filesystem::path& path() const { return path_; }
  bool replaces() const { return path_ != folder_; }
  // Puts a finished replacement in the place of lvzoo's own files. Any others stay.
  void commit();

 private:
  std::filesystem::path folder_, path_;
  FolderLock lock_;
};

// The files in the folder of a run or a comparison that lvzoo wrote, relative to it.
std::vector<std::filesystem::path> own_files(const std::filesystem::path& folder);
// Those that an audit writes, whoever wrote them.
std::vector<std::filesystem::path> audit_files(const std::filesystem::path& folder);
bool holds_audit(const std::filesystem::path& folder);

// Has `write` fill an empty place, which then becomes the contents of `to`. If it fails, nothing is left of it.
void write_whole(const std::filesystem::path& to, Stored kind, bool force,
                 const std::function<void(const std::filesystem::path&)>& write);
// Copies a run or a comparison, with whatever else its folder holds.
void copy_folder(const std::filesystem::path& from, const std::filesystem::path& to, bool force);

}  // namespace lvzoo
