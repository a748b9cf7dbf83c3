#include <lvzoo/core/error.h>
#include <lvzoo/core/modality.h>

#include <fmt/format.h>

#include <algorithm>

namespace lvzoo {

Modality modality_named(const std::string& name) {
  const auto* found = std::ranges::find(kModalities, name, [](Modality modality) { return traits_of(modality).name; });
  if (found == kModalities.end()) throw InputError(fmt::format("unknown kind of data '{}'", name));
  return *found;
}

}  // namespace lvzoo
