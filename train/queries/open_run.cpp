#include <lvzoo/core/error.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/fit/mpi/cluster.h>
#include <lvzoo/train/queries/open_run.h>
#include <lvzoo/train/run/stored_run.h>
#include <lvzoo/train/store/folder.h>

#include <fmt/format.h>

namespace lvzoo {

Run open_with_options(const Registry& registry, const RunSource& source, const Options& given, bool needs_labels,
                      Observer& observer) {
  use_threads(RunSettings::parse(only(given, machine_options())).machine.threads);
  // How the run was scored when it was trained says nothing about this use of it.
  Options afresh{{"evaluator", "auto"}, {"gaps", "false"}};
  // New examples seldom come with labels. Where the columns are not known, the name is what keeps that one out.
  const RunConfig config = config_of(source);
  if (!needs_labels && (has_vocabulary(config.modality) || !config.names.columns.empty()))
    afresh.set("label-column", "");
  warn_of_bad_fit(source, observer);
  return open_run(registry, source,
                  afresh.with(only(given, joined({reading_options(), scoring_options(), machine_options()}))));
}

void warn_of_bad_fit(const RunSource& source, Observer& observer) {
  if (config_of(source).was_imported()) return;
  const auto* folder = std::get_if<std::filesystem::path>(&source);
  const auto warn = [&](const std::string& message) {
    observer.note(fmt::format("warning: {}: {}", name_of(source), message));
  };
  if (folder != nullptr && !std::filesystem::exists(*folder / kResultFile)) {
    warn("the run is not finished; these are its best weights so far");
    return;
  }
  try {
    const RunResult result = folder != nullptr ? read_result(*folder) : std::get<TrainedRun>(source).result;
    if (!result.ok) warn("the run failed, and these are its best weights from before that (" + result.stopped + ")");
    for (const Warning& warning : result.warnings) {
      if (warning.kind == WarningKind::WorseThanBaseline) warn("when it was trained, " + warning.message);
    }
  } catch (const InputError&) {
    warn(fmt::format("{} is damaged, so how training went is unknown; `lvzoo resume` rebuilds it", kResultFile));
  }
}

}  // namespace lvzoo
