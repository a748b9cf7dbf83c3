// The limits that Linux's control groups put on this process, as containers and batch systems set them.
#pragma once

#include <filesystem>

namespace lvzoo {

// Each is infinite where there is none.
struct ControlGroup {
  double cpus, bytes;

  // The least along the groups that `membership` lists, in versions 1 and 2 of the hierarchy.
  static ControlGroup read(const std::filesystem::path& membership, const std::filesystem::path& hierarchy);
  static const ControlGroup& own();
};

}  // namespace lvzoo
