// An entry is a strategy with options of its own, as in "vimco:samples=5".
#pragma once

#include <lvzoo/core/options.h>

namespace lvzoo {

// The options that an entry carries itself. Its `name`, as in "vimco:name=Ours", is a label and not one of them.
Options entry_options(const std::string& entry);
std::string without_name(const std::string& entry);
// That label, or else the entry itself.
std::string name_of_entry(const std::string& entry);

// Spaces mean nothing in an entry, except inside its name.
std::string without_spaces(const std::string& entry);

}  // namespace lvzoo
