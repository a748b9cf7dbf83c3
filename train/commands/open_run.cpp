#include <lvzoo/train/commands/open_run.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/loop/cluster.h>
#include <lvzoo/train/store/folder.h>

namespace lvzoo {

Run open_with_options(const Registry& registry, const std::filesystem::path& folder, const Options& given,
                      bool needs_labels) {
  use_threads(RunSettings::parse(only(given, machine_options())).machine.threads);
  // How the run was scored when it was trained says nothing about this use of it.
  Options afresh{{"evaluator", "auto"}, {"gaps", "false"}};
  // New sentences seldom come with labels. In a table of bits, the name is what keeps that column out of the example.
  if (!needs_labels && has_vocabulary(read_config(folder).modality)) afresh.set("label-column", "");
  return Run::open(registry, folder,
                   afresh.with(only(given, joined({reading_options(), scoring_options(), machine_options()}))));
}

}  // namespace lvzoo
