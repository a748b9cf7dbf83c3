#include <lvzoo/core/error.h>
#include <lvzoo/models/trivial_model.h>
#include <lvzoo/train/run/encoded_dataset.h>
#include <lvzoo/train/run/stored_run.h>
#include <lvzoo/train/store/code_identity.h>
#include <lvzoo/train/store/tensors.h>

namespace lvzoo {

namespace {

struct AbsentStrategy : Strategy {
  explicit AbsentStrategy(const Options& /*options*/) {}
  Objective objective(const Step& /*step*/) override { throw InputError("the run's strategy is not in this program"); }
};

// A model that someone's own estimator trained can be used without that estimator.
Setup stored_setup(Registry registry, const RunConfig& config, const Options& options, bool has_guide) {
  const std::string name = split(config.inference, ':').front();
  if (std::ranges::count(registry.strategies(), name, &StrategySpec::name) > 0)
    return resolve(registry, config.model, config.inference, options);
  registry.add(StrategySpec{.name = name,
                            .make = from_options<AbsentStrategy>,
                            .uses_guide = [has_guide](const Options&) { return has_guide; }});
  return resolve(registry, config.model, name, options);
}

}  // namespace

RunConfig config_of(const Run& run, std::string data_hash, std::string command) {
  const DataShape& shape = run.model->data();
  return {run.setup.model.name,     run.setup.inference, with_absolute_paths(run.setup.options),
          shape.modality,           shape.size,          run.image_width,
          std::move(data_hash),     std::move(command),  code_identity(),
          run.setup.outside_code(), run.vocabulary.names};
}

void write_baseline(const std::filesystem::path& folder, const Run& run) {
  write_tensors(folder / kBaselineFile, {{{"frequency", run.baseline}}});
}

void write_score_parts(const std::filesystem::path& run, const ScoreParts& parts) {
  NamedTensors tensors{{"nll", torch::tensor(parts.nll)}};
  if (!parts.negative_elbo.empty()) tensors["negative_elbo"] = torch::tensor(parts.negative_elbo);
  write_tensors(run / kScoresFile, {tensors});
}

ScoreParts read_score_parts(const std::filesystem::path& run) {
  try {
    const NamedTensors tensors = read_tensors(run / kScoresFile).tensors;
    const auto values = [&](const std::string& name) -> std::vector<float> {
      if (!tensors.contains(name)) return {};
      const Tensor floats = tensors.at(name).to(torch::kFloat).contiguous();
      return {floats.data_ptr<float>(), floats.data_ptr<float>() + floats.numel()};
    };
    return {values("nll"), values("negative_elbo")};
  } catch (const InputError&) {
    return {};
  }
}

Run Run::open(const Registry& registry, const std::filesystem::path& folder, const Options& overrides) {
  const RunConfig config = read_config(folder);
  // The names that --columns chose are stored, and stand for it.
  const Options options = config.options.with({{"device", "cpu"}, {"columns", ""}}).with(overrides);
  const Vocabulary vocabulary = read_vocabulary(folder, config);
  const DataShape shape = known_shape(config.modality, config.size, vocabulary);
  const auto path = folder / kWeightsFile;
  const NamedTensors weights = read_tensors(path).tensors;
  Run run = build(stored_setup(registry, config, options, !under_prefix(weights, "guide.").empty()), vocabulary, shape);
  run.image_width = config.image_width;
  copy_tensors(weights, run.weights(), path.string());
  if (const auto stored = folder / kBaselineFile; std::filesystem::exists(stored)) {
    run.baseline = torch::empty_like(trivial_parameters(shape));
    copy_tensors(read_tensors(stored).tensors, {{"frequency", run.baseline}}, stored.string());
  }
  return run;
}

}  // namespace lvzoo
