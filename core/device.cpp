#include <lvzoo/core/device.h>
#include <lvzoo/core/error.h>
#include <lvzoo/core/machine/memory.h>

#include <ATen/DeviceAccelerator.h>
#include <fmt/format.h>

namespace lvzoo {

void require_memory_on(torch::Device device, double bytes, const std::string& what) {
  if (device.is_cpu()) return require_memory(bytes, what);
  const auto total = static_cast<double>(at::accelerator::getMemoryInfo(device.index()).second);
  if (bytes <= total) return;
  throw InputError(fmt::format("{} needs about {:.3g} GB of memory, and {} has {:.3g} GB", what, bytes / 1e9,
                               device.str(), total / 1e9));
}

}  // namespace lvzoo
