#include <lvzoo/core/error.h>
#include <lvzoo/train/fit/warm_start/initial_run.h>
#include <lvzoo/train/store/folder.h>
#include <lvzoo/train/store/tensors.h>

#include <fmt/ranges.h>

namespace lvzoo {

Options with_inherited(const Registry& registry, const Options& given) {
  const std::string folder = given.has("init") ? given.text("init") : "";
  if (folder.empty()) return given;
  const RunConfig start = read_config(folder);
  Options inherited = only(start.options, joined({registry.model(start.model).options, reading_options()}));
  if (!under_prefix(read_tensors(std::filesystem::path(folder) / kWeightsFile).tensors, "guide.").empty())
    inherited = inherited.with(guide_shape(start.options, registry.guide_families()));
  inherited.erase("text-column");
  inherited.erase("label-column");
  const Options all = inherited.with({{"model", start.model}}).with(given);
  if (const std::string& model = required(all, "model"); model != start.model) {
    throw InputError(fmt::format("--init {} holds a {}, not a {}", folder, start.model, model));
  }
  return all;
}

Splits splits_for(const Setup& setup, Observer& observer) {
  const std::string& start = setup.options.text("init");
  return load_splits(setup, start.empty() ? std::nullopt : std::optional(read_vocabulary(start, read_config(start))),
                     observer);
}

void load_initial_weights(const Registry& registry, Run& run, const DataShape& shape, Observer& observer) {
  const std::string& start = run.settings->training.init;
  if (start.empty()) return;
  const std::filesystem::path path = std::filesystem::path(start) / kWeightsFile;
  const NamedTensors stored = read_tensors(path).tensors;
  NamedTensors wanted = named_tensors(*run.model, "model.");
  std::vector<std::string> added;
  for (const auto& [name, tensor] : wanted) {
    if (!stored.contains(name)) added.push_back(name);
  }
  for (const std::string& name : added) wanted.erase(name);
  copy_tensors(under_prefix(stored, "model."), wanted, path.string());
  if (!added.empty() || run.model->latent().is_binary()) {
    // Opening the run also refuses a file that lacks tensors of its own model.
    const double activity = Run::open(registry, start).model->latent().activity;
    if (activity != run.model->latent().activity) {
      throw InputError(fmt::format("--init {}: its weights hold only for --activity {}", start, activity));
    }
  }
  if (!added.empty()) {
    observer.note(fmt::format("these start untrained, since {} has none: {}", start, fmt::join(added, ", ")));
  }
  // Guides that compete on a frozen model all start untrained.
  const NamedTensors stored_guide = under_prefix(stored, "guide.");
  if (run.guide && !run.settings->training.frozen && !stored_guide.empty()) {
    if (const auto problem = mismatch(stored_guide, named_tensors(*run.guide, "guide."))) {
      observer.note(fmt::format("the guide starts untrained, since that of {} does not fit: {}", start, *problem));
    } else {
      copy_tensors(stored_guide, named_tensors(*run.guide, "guide."), path.string());
    }
  }
  run.reset_strategy(shape);
}

}  // namespace lvzoo
