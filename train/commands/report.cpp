#include <lvzoo/core/error.h>
#include <lvzoo/train/commands/own_options.h>
#include <lvzoo/train/comparison/continuation.h>
#include <lvzoo/train/comparison/outputs.h>
#include <lvzoo/train/comparison/tuning/tuning.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/store/folder.h>

#include <fmt/format.h>

#include <ranges>

namespace lvzoo {
namespace {

// The runs know their settings better than a command that is read again, and how many seeds --seeds auto gave them.
void adopt_stored_runs(const ComparisonPlan& plan, Candidate& candidate) {
  const int64_t most_seeds = plan.settings.seeds.value_or(plan.settings.max_seeds);
  for (int64_t index = 0; index < most_seeds; ++index) {
    const std::filesystem::path folder = plan.run(candidate, index).folder;
    if (!std::filesystem::exists(folder / kConfigFile)) continue;
    Options options = read_config(folder).options;
    options.erase("seed");
    candidate.setup.set(options);
    candidate.seeds = std::max(candidate.seeds, index + 1);
  }
}

}  // namespace

ComparisonResult write_report(const Registry& registry, const std::filesystem::path& folder, const Options& given,
                              Observer& observer) {
  const auto stored = read_comparison(folder, observer);
  if (!stored) throw InputError(fmt::format("{} is not a comparison: it has no {}", folder.string(), kComparisonFile));
  const FolderLock lock(folder);
  const Options options =
      (stored->options.values().empty() ? options_from_runs(folder, stored->settings) : stored->options)
          .with(only(given, report_options()))
          .with({{"out", folder.string()}});
  ComparisonPlan plan = plan_comparison(registry, stored->kept.with(options), stored->settings);
  plan.settings.reference_is_fixed = plan.settings.reference == stored->first_reference;
  adopt_rates(plan);
  for (Candidate& candidate : plan.entries | std::views::join) {
    adopt_stored_runs(plan, candidate);
    if (const auto known = stored->scored_data.find(candidate.folder_name()); known != stored->scored_data.end())
      candidate.scored_data = known->second;
  }

  ComparisonData data;
  bool has_data = true;
  const auto shown = [&](const Candidate& row) -> const EncodedDataset* {
    Observer silent;
    try {
      if (!has_data || row.setup.options.text("data") == "-") return nullptr;
      const Splits& splits = data.splits_of(row.setup, silent);
      if (splits.hash != row.results.front().data_hash) throw InputError("the data has changed");
      return &splits.shown();
    } catch (const InputError& error) {
      observer.note(fmt::format("the page leaves out what each model learned: {}", error.what()));
      has_data = false;
      return nullptr;
    }
  };
  return Reporter(registry, plan, output_table().parse(options).command).write_all(shown);
}

std::vector<Option> report_options() {
  std::vector<Option> options = compare_options();
  std::erase_if(options, [](const Option& option) { return option.name != "margin" && option.name != "reference"; });
  return options;
}

}  // namespace lvzoo
