#include <lvzoo/train/run/stored_run.h>
#include <lvzoo/train/store/code_identity.h>
#include <lvzoo/train/store/tensors.h>

namespace lvzoo {

RunConfig config_of(const Run& run, std::string data_hash, std::string command) {
  const DataShape& shape = run.model->data();
  return {run.recipe.model.name, run.recipe.inference, with_absolute_paths(run.recipe.options),
          shape.modality,        shape.size,           run.image_width,
          std::move(data_hash),  std::move(command),   code_identity()};
}

void write_baseline(const std::filesystem::path& folder, const Run& run) {
  write_tensors(folder / kBaselineFile, {{{"frequency", run.baseline}}});
}

Run Run::open(const Registry& registry, const std::filesystem::path& folder, const Options& overrides) {
  const RunConfig config = read_config(folder);
  const Options options = config.options.with({{"device", "cpu"}}).with(overrides);
  const Vocabulary vocabulary = read_vocabulary(folder, config);
  const DataShape shape = DataShape::of(config.modality, config.size, vocabulary.end());
  Run run = build(resolve(registry, config.model, config.inference, options), vocabulary, shape);
  run.image_width = config.image_width;
  const auto path = folder / kWeightsFile;
  copy_tensors(read_tensors(path).tensors, run.weights(), path.string());
  if (const auto stored = folder / kBaselineFile; std::filesystem::exists(stored)) {
    run.baseline = torch::empty_like(shape.frequency);
    copy_tensors(read_tensors(stored).tensors, {{"frequency", run.baseline}}, stored.string());
  }
  return run;
}

}  // namespace lvzoo
