#include <lvzoo/core/machine/control_group.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <fstream>
#include <string>

namespace lvzoo {
namespace {

// The number in this place of a file's first line. An absent file, "max" and -1 all mean no limit.
double limit_in(const std::filesystem::path& file, int place = 0) {
  std::ifstream stream(file);
  std::string word;
  for (int i = 0; i <= place; ++i) stream >> word;
  double value = 0;
  std::from_chars(word.data(), word.data() + word.size(), value);
  return value > 0 ? value : INFINITY;
}

}  // namespace

ControlGroup ControlGroup::read(const std::filesystem::path& membership, const std::filesystem::path& hierarchy) {
  ControlGroup least{INFINITY, INFINITY};
  std::ifstream lines(membership);
  // Each line is id:controllers:path. A container may see only the top of that path.
  for (std::string line; std::getline(lines, line);) {
    const size_t first = line.find(':'), second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    for (std::filesystem::path group = line.substr(second + 1);; group = group.parent_path()) {
      const auto folder = hierarchy / line.substr(first + 1, second - first - 1) / group.relative_path();
      least.bytes =
          std::min({least.bytes, limit_in(folder / "memory.max"), limit_in(folder / "memory.limit_in_bytes")});
      // With no limit each ratio is infinite or NaN, and fmin passes over both.
      least.cpus = std::fmin(least.cpus, limit_in(folder / "cpu.max") / limit_in(folder / "cpu.max", 1));
      least.cpus =
          std::fmin(least.cpus, limit_in(folder / "cpu.cfs_quota_us") / limit_in(folder / "cpu.cfs_period_us"));
      if (!group.has_relative_path()) break;
    }
  }
  return least;
}

const ControlGroup& ControlGroup::own() {
  static const ControlGroup limits = read("/proc/self/cgroup", "/sys/fs/cgroup");
  return limits;
}

}  // namespace lvzoo
