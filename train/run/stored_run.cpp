#include <lvzoo/core/error.h>
#include <lvzoo/models/trivial_model.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>
#include <lvzoo/train/run/stored_run.h>
#include <lvzoo/train/store/code_identity.h>
#include <lvzoo/train/store/destination.h>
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
  if (registry.has_strategy(name)) return resolve(registry, config.model, config.inference, options, config.modality);
  registry.add(StrategySpec{.name = name,
                            .make = from_options<AbsentStrategy>,
                            .uses_guide = [has_guide](const Options&) { return has_guide; }});
  return resolve(registry, config.model, name, options, config.modality);
}

void write_score_parts(const std::filesystem::path& run, const ScoreParts& parts) {
  NamedTensors tensors{{"nll", torch::tensor(parts.nll)}};
  if (!parts.negative_elbo.empty()) tensors["negative_elbo"] = torch::tensor(parts.negative_elbo);
  write_tensors(run / kScoresFile, {tensors});
}

// With fresh weights, in the shapes of `weights`.
Run rebuilt(const Registry& registry, const RunConfig& config, const Vocabulary& vocabulary,
            const NamedTensors& weights, const Options& overrides) {
  // The names that --columns chose are stored, and stand for it.
  const Options options = config.options.with({{"device", "cpu"}, {"columns", ""}}).with(overrides);
  Run run = Run::build(stored_setup(registry, config, options, !under_prefix(weights, "guide.").empty()), vocabulary,
                       known_shape(config.modality, config.size, vocabulary));
  run.image_width = config.image_width;
  return run;
}

}  // namespace

RunConfig config_of(const Run& run, std::string data_hash, std::string command) {
  const DataShape& shape = run.model->data();
  return {run.setup.model.name,     run.setup.inference, with_absolute_paths(run.setup.options),
          shape.modality,           shape.size,          run.image_width,
          std::move(data_hash),     std::move(command),  code_identity(),
          run.setup.outside_code(), run.vocabulary.names};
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
  const Vocabulary vocabulary = read_vocabulary(folder, config);
  const auto path = folder / kWeightsFile;
  const NamedTensors weights = read_tensors(path).tensors;
  Run run = rebuilt(registry, config, vocabulary, weights, overrides);
  copy_tensors(weights, run.weights(), path.string());
  if (const auto stored = folder / kBaselineFile; std::filesystem::exists(stored)) {
    run.baseline = torch::empty_like(trivial_parameters(run.model->data()));
    copy_tensors(read_tensors(stored).tensors, {{"frequency", run.baseline}}, stored.string());
  }
  return run;
}

Run open_run(const Registry& registry, const RunSource& source, const Options& overrides) {
  const auto* held = std::get_if<TrainedRun>(&source);
  if (held == nullptr) return Run::open(registry, std::get<std::filesystem::path>(source), overrides);
  Run run = rebuilt(registry, held->config, held->vocabulary, held->weights(), overrides);
  copy_tensors(held->weights(), run.weights(), name_of(source));
  run.baseline = held->baseline;
  return run;
}

RunConfig config_of(const RunSource& source) {
  const auto* held = std::get_if<TrainedRun>(&source);
  return held != nullptr ? held->config : read_config(std::get<std::filesystem::path>(source));
}

std::string name_of(const RunSource& source) {
  const auto* folder = std::get_if<std::filesystem::path>(&source);
  return folder != nullptr ? folder->string() : "the run";
}

TrainedRun read_finished_run(const Registry& registry, const std::filesystem::path& folder) {
  return {Run::open(registry, folder), read_config(folder), read_result(folder), metrics_if_intact(folder), folder};
}

void write_first_files(const std::filesystem::path& folder, const Run& run, const RunConfig& config) {
  write_config(folder, config);
  write_vocabulary(folder, run.vocabulary);
  if (run.baseline.defined()) write_tensors(folder / kBaselineFile, {{{"frequency", run.baseline}}});
}

void write_last_files(const std::filesystem::path& folder, const TrainedRun& run) {
  if (const auto& score = run.result.on(run.result.reported_split())) write_score_parts(folder, score->parts);
  if (!run.report.empty()) write_file(folder / kReportFile, run.report);
  for (size_t i = 0; i < kProfileFiles.size(); ++i) {
    if (!run.profiles[i].empty() && !kProfileFiles[i].is_foreign_in(folder))
      write_file(folder / kProfileFiles[i].name, run.profiles[i]);
  }
  write_json(folder / kResultFile, serialized(run.result));
}

void write_run(const std::filesystem::path& folder, const TrainedRun& run) {
  write_first_files(folder, run, run.config);
  write_tensors(folder / kWeightsFile, {run.weights()});
  if (!run.config.was_imported()) {
    write_tensors(folder / kCheckpointFile, run.checkpoint);
    write_metrics(folder, run.curve);
  }
  write_last_files(folder, run);
}

Json TrainedRun::operator[](const std::string& key) const { return serialized(result).value(key, Json()); }

TrainedRun TrainedRun::written_up(Observer& observer) const {
  TrainedRun whole = *this;
  if (write_up) std::exchange(whole.write_up, {})(whole, observer);
  return whole;
}

void TrainedRun::save(const std::filesystem::path& to, bool force) const {
  if (!folder.empty()) return copy_folder(folder, to, force);
  Observer silent;
  if (write_up) return written_up(silent).save(to, force);
  write_whole(to, Stored::Run, force, [&](const std::filesystem::path& place) { write_run(place, *this); });
}

}  // namespace lvzoo
