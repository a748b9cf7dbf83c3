// A budget in seconds is fair only among runs on one kind of processor.
#pragma once

#include <filesystem>
#include <string>

namespace lvzoo {

// The name and the model numbers of this machine's processor. A virtual machine may give one name to many models.
std::string processor_kind();

// Throws an InputError if the runs in `folder` were timed on another kind. An empty `stored` allows any.
void require_same_processor(const std::string& stored, const std::filesystem::path& folder);

}  // namespace lvzoo
