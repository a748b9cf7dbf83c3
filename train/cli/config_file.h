#pragma once

#include <lvzoo/core/options.h>

namespace lvzoo {

// The options in the TOML file of --config. Tables only group keys, so a key may stand in one of them at most.
// Bad syntax, and a key that repeats or is not `known`, throw an InputError that begins "file:line: ".
Options read_config_file(const std::string& path, const std::vector<std::string>& known);

}  // namespace lvzoo
