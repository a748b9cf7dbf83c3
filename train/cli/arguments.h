// The command line, parsed from the declarations of options.
#pragma once

#include <lvzoo/core/options.h>

#include <optional>

namespace lvzoo {

struct OptionGroup {
  std::string title;
  std::vector<Option> options;
};

struct Invocation {
  Options options;  // only those given
  std::vector<std::string> operands;
  bool json = false;
  std::string command_line;  // quoted for a shell
  std::string config;        // the TOML file, if any
};

struct Command {
  std::string name;
  std::string summary;
  std::string example;
  std::string operand;  // its name in the help, ending in "..." if there may be any number; empty for none
  std::vector<OptionGroup> groups;
  std::function<int(const Invocation&)> run;
  // The groups for --help, if the options given beside it change their defaults.
  std::function<std::vector<OptionGroup>(const Options&)> groups_given;

  bool declares(const std::string& option) const;
};

class Registry;
// They refer to `registry`, which must outlive them.
std::vector<Command> commands(const Registry& registry);

// Throws the InputError of an unknown flag, unless `command` has this option.
void require_option(const Command& command, const std::string& name);

// Runs the command that the arguments name, or prints help. Bad usage throws an InputError.
int dispatch(int argc, const char* const* argv, const std::vector<Command>& commands);

std::string shell_quoted(const std::string& word);

}  // namespace lvzoo
