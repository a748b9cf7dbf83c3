#include <lvzoo/core/error.h>
#include <lvzoo/core/option_sets.h>
#include <lvzoo/core/version.h>
#include <lvzoo/train/cli/arguments.h>
#include <lvzoo/train/cli/config_file.h>
#include <lvzoo/train/comparison/grid.h>

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>

namespace lvzoo {
namespace {

using VaryFlags = std::vector<std::vector<std::string>>;  // each an option and then its values

// The grid of the configuration file, with the flags on top: an option that a flag sets no longer varies.
void merge_grids(const VaryFlags& varied, const Options& from_flags, Options& options) {
  const std::string name = vary_option().name;
  Grid grid = parse_grid(options.has(name) ? options.text(name) : "");
  std::erase_if(grid, [&](const Variation& variation) {
    return from_flags.has(variation.option) ||
           std::ranges::any_of(varied, [&](const auto& words) { return words.front() == variation.option; });
  });
  for (const std::vector<std::string>& words : varied) {
    if (std::ranges::count(grid, words.front(), &Variation::option) > 0 || from_flags.has(words.front()))
      throw InputError(fmt::format("--vary {0}: give --{0} or one --vary for it, with all its values", words.front()));
    grid.push_back({words.front(), {words.begin() + 1, words.end()}});
  }
  options.erase(name);
  if (!grid.empty()) options.set(name, grid_text(grid));
}

// An option that several models or strategies declare is one flag, in the group of the first.
std::map<std::string, CLI::Option*> add_flags(CLI::App& app, const Command& command, VaryFlags& varied) {
  std::map<std::string, CLI::Option*> flags;
  for (const OptionGroup& group : command.groups) {
    for (const Option& option : group.options) {
      if (flags.contains(option.name)) continue;
      std::string help = option.help;
      if (option.name == vary_option().name) {
        flags[option.name] = app.add_option("--vary", varied, help)->type_name("OPTION VALUE")->group(group.title);
        continue;
      }
      if (option.type == OptionType::Choice) help += "; " + option.expects;
      if (option.type != OptionType::Flag && !option.fallback.empty()) help += fmt::format(" [{}]", option.fallback);
      CLI::Option* flag = option.type == OptionType::Flag
                              ? app.add_flag("--" + option.name)->description(help)
                              : app.add_option("--" + option.name)->description(help)->type_name("VALUE");
      flags[option.name] = flag->group(group.title)->take_last();
    }
  }
  return flags;
}

template <typename Value>
std::vector<std::string> keys(const std::map<std::string, Value>& map) {
  std::vector<std::string> names;
  names.reserve(map.size());
  for (const auto& item : map) names.push_back(item.first);
  return names;
}

[[noreturn]] void refuse_flag(const Command& command, const std::string& flag) {
  std::vector<std::string> known;
  for (const OptionGroup& group : command.groups) {
    for (const Option& option : group.options) known.push_back("--" + option.name);
  }
  throw InputError(fmt::format("{} has no option {}{}", command.name, flag, suggestion(flag, known)));
}

void describe(CLI::App& app, const Command& command, Invocation& invocation) {
  app.allow_extras();
  app.footer("Example:\n  " + command.example);
  app.get_formatter()->enable_footer_formatting(false);
  app.usage(
      fmt::format("Usage: lvzoo {} {}{}[OPTIONS]", command.name, command.operand, command.operand.empty() ? "" : " "));
  app.add_option("--config", invocation.config, "a TOML file of options; flags override it")->type_name("FILE");
  app.add_flag("--json", invocation.json, "print one JSON document");
}

std::string help_text(Command command, const Options& given) {
  if (command.groups_given) command.groups = command.groups_given(given);
  CLI::App app(command.summary, "lvzoo " + command.name);
  Invocation unused;
  VaryFlags none;
  describe(app, command, unused);
  add_flags(app, command, none);
  return app.help();
}

Options given_in(const std::map<std::string, CLI::Option*>& flags) {
  Options given;
  for (const auto& [name, flag] : flags) {
    if (flag->count() > 0 && name != vary_option().name) given.set(name, flag->as<std::string>());
  }
  return given;
}

int run_command(const Command& command, int argc, const char* const* argv, Invocation invocation) {
  CLI::App app(command.summary, "lvzoo " + command.name);
  describe(app, command, invocation);
  VaryFlags varied;
  const auto flags = add_flags(app, command, varied);
  try {
    app.parse(argc, argv);
    if (!invocation.config.empty()) invocation.options = read_config_file(invocation.config, keys(flags));
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", help_text(command, given_in(flags)));
    return 0;
  } catch (const CLI::Error& error) {
    throw InputError(error.what());
  }

  const Options from_flags = given_in(flags);
  merge_grids(varied, from_flags, invocation.options);
  invocation.options = invocation.options.with(from_flags);
  for (const std::string& word : app.remaining()) {
    if (word == "--") continue;
    if (word.starts_with("-")) {
      refuse_flag(command, word.substr(0, word.find('=')));
    }
    invocation.operands.push_back(word);
  }
  const size_t expected = command.operand.empty() ? 0 : 1;
  if (!command.operand.ends_with("...") && invocation.operands.size() != expected) {
    throw InputError(fmt::format("{}\nExample: {}",
                                 invocation.operands.size() < expected
                                     ? fmt::format("{} needs {}", command.name, command.operand)
                                     : fmt::format("unexpected argument '{}'", invocation.operands.back()),
                                 command.example));
  }
  return command.run(invocation);
}

std::string overview(const std::vector<Command>& commands) {
  std::string text =
      "lvzoo: latent-variable models with interchangeable inference\n\nUsage: lvzoo COMMAND [OPTIONS]\n\n";
  for (const Command& command : commands) text += fmt::format("  {:<9}{}\n", command.name, command.summary);
  return text + "\nEach command has its own --help.\n\nExample:\n  " + commands.front().example + "\n";
}

}  // namespace

bool Command::declares(const std::string& option) const {
  return std::ranges::any_of(groups, [&](const OptionGroup& each) { return find_option(each.options, option); });
}

void require_option(const Command& command, const std::string& name) {
  if (!command.declares(name)) refuse_flag(command, "--" + name);
}

int dispatch(int argc, const char* const* argv, const std::vector<Command>& commands) {
  if (argc < 2) throw InputError("a command is needed\n\n" + overview(commands));
  const std::string name = argv[1];
  if (name == "--help" || name == "-h" || name == "help" || name == "--version") {
    fmt::print("{}", name == "--version" ? fmt::format("lvzoo {}\n", version()) : overview(commands));
    return 0;
  }
  Invocation invocation{.command_line = std::filesystem::path(argv[0]).filename().string()};
  for (int i = 1; i < argc; ++i) invocation.command_line += " " + shell_quoted(argv[i]);
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (command.name == name) return run_command(command, argc - 1, argv + 1, invocation);
    names.push_back(command.name);
  }
  throw InputError(fmt::format("unknown command '{}'{}\nThe choices are: {}", name, suggestion(name, names),
                               fmt::join(names, ", ")));
}

std::string shell_quoted(const std::string& word) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-.,/:=+@%").find(static_cast<char>(letter)) != std::string::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return word;
  return fmt::format("'{}'", fmt::join(split(word, '\''), "'\\''"));
}

}  // namespace lvzoo
