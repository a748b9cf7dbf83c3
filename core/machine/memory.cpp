#include <lvzoo/core/error.h>
#include <lvzoo/core/machine/control_group.h>
#include <lvzoo/core/machine/memory.h>

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

namespace lvzoo {

double memory_limit() {
  constexpr double kMappedByLibraries = 1.5e9;
  rlimit address_space{};
  getrlimit(RLIMIT_AS, &address_space);
  const double physical = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGE_SIZE));
  return std::min({physical, ControlGroup::own().bytes,
                   std::max(1e8, static_cast<double>(address_space.rlim_cur) - kMappedByLibraries)});
}

void require_memory(double bytes, const std::string& what) {
  if (bytes <= memory_limit()) return;
  throw InputError(fmt::format("{} needs about {:.3g} GB of memory, and {:.3g} GB is available", what, bytes / 1e9,
                               memory_limit() / 1e9));
}

}  // namespace lvzoo
