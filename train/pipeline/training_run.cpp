#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/inference/strategies.h>
#include <lvzoo/models/support/error.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/loop/trainer.h>
#include <lvzoo/train/optimization/fit_guide.h>
#include <lvzoo/train/pipeline/run_figures.h>
#include <lvzoo/train/pipeline/training_run.h>
#include <lvzoo/train/report/pages.h>
#include <lvzoo/train/run/stored_run.h>
#include <lvzoo/train/scoring/score.h>
#include <lvzoo/train/store/version.h>

#include <fmt/format.h>

namespace lvzoo {
namespace fs = std::filesystem;
namespace {

void fit_stand_in(const Run& run, const EncodedDataset& examples) {
  fit_guide(run, *run.guide, endless_batches(run, examples), run.recipe.options.integer("refit-steps"),
            run.random("stand-in, last"));
}

}  // namespace

Options with_inherited(const Registry& registry, const Options& given) {
  if (!given.has("init") || given.text("init").empty()) return given;
  const RunConfig start = read_config(given.text("init"));
  Options inherited = only(start.options, joined({registry.model(start.model).options, reading_options()}));
  inherited.erase("text-column");
  inherited.erase("label-column");
  if (given.has("model") && given.text("model") != start.model) {
    throw InputError(
        fmt::format("--init {} holds a {}, not a {}", given.text("init"), start.model, given.text("model")));
  }
  return inherited.with({{"model", start.model}}).with(given);
}

Splits splits_for(const Recipe& recipe, Observer& observer) {
  const std::string& start = recipe.options.text("init");
  return load_splits(recipe, start.empty() ? std::nullopt : std::optional(read_vocabulary(start, read_config(start))),
                     observer);
}

TrainingRun::TrainingRun(const Registry& registry, const Recipe& recipe, const Splits& splits, std::string command,
                         Observer& observer)
    : registry_(registry),
      splits_(splits),
      observer_(observer),
      run_(Run::build(recipe, splits.vocabulary, splits.shape)) {
  const Options& options = recipe.options;
  run_.image_width = splits.train.data().image_width;
  config_ = config_of(run_, splits.hash, std::move(command));
  if (!options.text("init").empty() && options.integer("restarts") > 1) {
    throw InputError("--restarts draws new weights, so it cannot be combined with --init");
  }
  if (recipe.frozen() && options.text("init").empty())
    throw InputError("--freeze model needs a model to freeze: give --init RUN");
  if (options.flag("gaps") || (options.text("evaluator") != "auto" && options.text("evaluator") != "exact")) {
    if (const auto reason = why_no_guide(*run_.model, options, recipe.guide_families))
      throw InputError("--gaps and --evaluator need a guide; " + *reason);
  }
  const double samples = options.has("samples") ? options.real("samples") : 1;
  splits.train.require_room(*run_.model, samples > 1 ? samples * std::min<double>(32, options.real("batch-size")) : 1);
  for (const auto* held_out : {&splits.valid, &splits.test}) {
    if (*held_out) (*held_out)->require_room(*run_.model, 1);
  }
  if (options.text("precision") == "bf16" && options.text("device") == "cpu" && !kernels::cpu_has_bfloat16()) {
    observer.note(
        "warning: this CPU has no bfloat16 arithmetic, so --precision bf16 rounds as it would but is no faster");
  }
}

void TrainingRun::initialize() {
  if (std::exchange(initialized_, true)) return;
  if (!run_.recipe.options.text("init-assignments").empty()) check_assignments();
  const std::string& start = run_.recipe.options.text("init");
  if (start.empty()) return;
  const fs::path path = fs::path(start) / kWeightsFile;
  const NamedTensors stored = read_tensors(path).tensors;
  copy_tensors(under_prefix(stored, "model."), named_tensors(*run_.model, "model."), path.string());
  const LatentSpace& latent = run_.model->latent();
  if (latent.kind == LatentKind::Bits) {
    const double activity = Run::open(registry_, start, {{"device", "cpu"}}).model->latent().activity;
    if (activity != latent.activity) {
      throw InputError(fmt::format("--init {}: its weights hold only for --activity {}", start, activity));
    }
  }
  // Guides that compete on a frozen model all start untrained.
  const NamedTensors stored_guide = under_prefix(stored, "guide.");
  if (run_.guide && !run_.recipe.frozen() && !stored_guide.empty()) {
    if (const auto problem = mismatch(stored_guide, named_tensors(*run_.guide, "guide."))) {
      observer_.note(fmt::format("the guide starts untrained, since that of {} does not fit: {}", start, *problem));
    } else {
      copy_tensors(stored_guide, named_tensors(*run_.guide, "guide."), path.string());
    }
  }
  run_.reset_strategy(splits_.shape);
}

Latents TrainingRun::assignments(const Batch& batch) {
  const torch::NoGradGuard no_gradient;
  if (!teacher_) {
    const Options& options = run_.recipe.options;
    teacher_ = Run::open(registry_, options.text("init-assignments"), {{"device", options.text("device")}});
    const Model& model = *teacher_->model;
    const LatentSpace& latent = run_.model->latent();
    if (model.latent().kind != latent.kind || model.latent().sizes != latent.sizes ||
        model.data().modality != splits_.shape.modality ||
        teacher_->vocabulary.end().has_value() != splits_.shape.end.has_value() ||
        (splits_.shape.modality == Modality::Bits && model.data().size != splits_.shape.size)) {
      throw InputError(fmt::format(
          "--init-assignments {}: its latent and its data must have the same kind and sizes as this model's",
          options.text("init-assignments")));
    }
    teacher_examples_.emplace(splits_.train.data(), teacher_->vocabulary);
  }
  const Model& model = *teacher_->model;
  const Batch own = teacher_examples_->batch({batch.rows.data_ptr<int64_t>(), static_cast<size_t>(batch.size())},
                                             model.tensor_options());
  Random random = teacher_->random("assignments");
  const auto q = model.exact_is_affordable() ? nullptr : teacher_->proposal(own, random);
  return as_latents(model.latent(), infer(model, own, q.get(), random).latent, run_.model->tensor_options());
}

void TrainingRun::check_assignments() {
  constexpr int64_t kExamplesTried = 32;
  if (run_.strategy->model_target().kind == Target::Kind::None) {
    throw InputError(fmt::format("--init-assignments takes gradient steps, and {} takes none here; use --init",
                                 run_.recipe.inference));
  }
  const torch::NoGradGuard no_gradient;
  const Batch batch = splits_.train.batch(splits_.train.spread(kExamplesTried), run_.model->tensor_options());
  if (!run_.model->log_joint(batch, assignments(batch)).isfinite().all().item<bool>()) {
    throw InputError(fmt::format("--init-assignments {}: it infers latents that are impossible under this model",
                                 run_.recipe.options.text("init-assignments")));
  }
}

Run TrainingRun::scored() const {
  const std::string& evaluator = run_.recipe.options.text("evaluator");
  Run run = run_;
  if (run.guide || (evaluator != "importance" && evaluator != "bound")) return run;
  run.guide = run.fresh_guide();
  fit_stand_in(run, splits_.train);
  return run;
}

Json TrainingRun::complete(const fs::path& folder, const Cluster& cluster) {
  const Options& options = run_.recipe.options;
  use_threads(options.integer("threads"));
  const fs::path checkpoint = folder / kCheckpointFile;
  const bool continues = cluster.agree(fs::exists(checkpoint) ? 1 : 0) > 0;
  if (!continues) initialize();
  const auto warm_start = options.text("init-assignments").empty()
                              ? nullptr
                              : strategies::imitation([this](const Batch& batch) { return assignments(batch); });
  Trainer trainer(run_, splits_, warm_start, observer_, cluster);
  if (continues) trainer.restore(read_tensors(checkpoint), checkpoint.string());
  if (cluster.leads()) {
    write_config(folder, config_);
    write_vocabulary(folder, run_.vocabulary);
  }

  const Progress& progress = trainer.progress();
  const std::string stopped = trainer.fit([&] {
    // The checkpoint holds all that the other two files do, so a crash between these writes loses nothing.
    write_tensors(checkpoint, trainer.checkpoint());
    write_tensors(folder / kWeightsFile, {trainer.best_weights()});
    std::string rows;
    for (const Json& row : progress.curve) rows += row.dump() + "\n";
    write_file(folder / kMetricsFile, rows);
  });
  if (!cluster.leads()) return {};

  copy_tensors(trainer.best_weights(), run_.weights(), "best weights");
  int64_t parameters = 0;
  for (const Tensor& parameter : run_.model->parameters()) parameters += parameter.numel();
  return finish(folder,
                {{"model", config_.model},
                 {"inference", config_.inference},
                 {"seed", options.integer("seed")},
                 {"lr", options.real("lr")},
                 {"status", progress.failure.empty() ? "ok" : "failed"},
                 {"stopped", stopped},
                 {"epochs", progress.total_epochs},
                 {"best_epoch", progress.best_epoch},
                 {"steps", progress.total_steps},
                 {"train_seconds", progress.seconds},
                 {"parameters", parameters},
                 {"vocabulary_size", run_.vocabulary.size()},
                 {"version", version()},
                 {"data_hash", splits_.hash},
                 {"valid", nullptr},
                 {"test", nullptr}},
                progress.curve);
}

Json TrainingRun::finish(const fs::path& folder, Json result, const std::vector<Json>& curve) {
  const EncodedDataset& shown = splits_.test ? *splits_.test : splits_.valid ? *splits_.valid : splits_.train;
  Json page{
      {"command", config_.command}, {"data", splits_.train.data().name}, {"curve", curve}, {"figures", Json::array()}};
  try {
    if (result["status"] == "ok") {
      if (run_.guide && !run_.recipe.uses_guide()) {
        fit_stand_in(run_, splits_.train);
        write_tensors(folder / kWeightsFile, {run_.weights()});
      }
      const Run run = scored();
      if (splits_.valid) result["valid"] = score(run, *splits_.valid);
      if (splits_.test) result["test"] = score(run, *splits_.test);
      if (!splits_.valid) result["train"] = score(run, splits_.train);
      page["figures"] = run_figures(run_, shown);
    }
  } catch (const Divergence& error) {
    result.update(
        {{"status", "failed"}, {"stopped", fmt::format("could not be scored: {}; try a lower --lr", error.what())}});
  }
  page["warnings"] = warnings(result[splits_.test ? "test" : splits_.valid ? "valid" : "train"]);
  for (const Json& warning : page["warnings"]) observer_.note("warning: " + warning.get<std::string>());
  if (shown.data().true_nll) page["true_nll"] = result["true_nll"] = *shown.data().true_nll;
  page["result"] = result;
  write_file(folder / kReportFile, run_page(page));
  write_json(folder / kResultFile, result);
  return result;
}

}  // namespace lvzoo
