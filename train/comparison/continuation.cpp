#include <lvzoo/models/support/error.h>
#include <lvzoo/train/comparison/continuation.h>
#include <lvzoo/train/store/folder.h>
#include <lvzoo/train/store/version.h>

#include <fmt/format.h>

#include <charconv>

namespace lvzoo {
namespace fs = std::filesystem;
namespace {

constexpr const char* kDataHash = "data-hash";

// 1e-3 and 0.001 are one value.
bool same_value(const std::string& a, const std::string& b) {
  const auto number = [](const std::string& text) -> double {
    double value = NAN;
    return std::from_chars(text.data(), text.data() + text.size(), value).ptr == text.data() + text.size() ? value
                                                                                                           : NAN;
  };
  return a == b || number(a) == number(b);
}

}  // namespace

Options shared_settings(const ComparisonPlan& plan, const Splits& splits) {
  const Recipe& recipe = plan.any_recipe();
  return only(recipe.options, joined({source_options(), reading_options(), scoring_options(), recipe.model.options}))
      .with(plan.limits)
      .with({{"model", recipe.model.name},
             {kDataHash, splits.hash + (splits.test ? "-" + splits.test->data().hash() : "")}});
}

void write_shared_settings(const fs::path& folder, const Options& settings) {
  write_json(folder / kComparisonFile,
             {{"format_version", kFormatVersion}, {"lvzoo_version", version()}, {"settings", settings.values()}});
}

std::optional<Options> read_shared_settings(const fs::path& folder) {
  if (!fs::exists(folder / kComparisonFile)) return std::nullopt;
  const Json stored = read_json(folder / kComparisonFile);
  Options settings;
  naming_file_in_errors(folder / kComparisonFile, [&] {
    for (const auto& [name, value] : stored.at("settings").items()) settings.set(name, value.get<std::string>());
  });
  return settings;
}

void require_same(const Options& stored, const Options& wanted, const fs::path& folder) {
  // Files may move, since their hash stands for them.
  const std::vector<std::string> harmless{"data", "valid", "test", "threads", "checkpoint-seconds"};
  for (const auto& [name, value] : wanted.values()) {
    if (std::ranges::count(harmless, name) > 0 || !stored.has(name) || same_value(stored.text(name), value)) continue;
    throw InputError(fmt::format("{} exists, and was run with {}; choose another --out, or replace it with --force",
                                 folder.string(),
                                 name == kDataHash ? "other data" : fmt::format("--{} {}", name, stored.text(name))));
  }
}

}  // namespace lvzoo
