#include <lvzoo/core/error.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/train/fit/feasibility.h>
#include <lvzoo/train/scoring/likelihood/evaluator.h>
#include <lvzoo/train/store/folder.h>

namespace lvzoo {

void require_feasible(const Run& run, const Splits& splits, Observer& observer) {
  const RunSettings& settings = *run.settings;
  const TrainingSettings& training = settings.training;
  if (!training.init.empty() && training.restarts > 1) {
    throw InputError("--restarts draws new weights, so it cannot be combined with --init");
  }
  if (const auto undecided = run.setup.undecided(); !undecided.empty() && !training.init.empty())
    throw InputError("--" + undecided.front() + " auto draws new weights, so it cannot be combined with --init");
  if (training.frozen && training.init.empty())
    throw InputError("--freeze model needs a model to freeze: give --init RUN");
  const EvaluatorChoice evaluator = settings.scoring.evaluator;
  if (settings.scoring.gaps || (evaluator != EvaluatorChoice::Auto && evaluator != EvaluatorChoice::Exact &&
                                evaluator != EvaluatorChoice::Particles)) {
    if (const auto reason = why_no_guide(*run.model, run.setup.options, run.setup.guide_families)) {
      throw InputError("--gaps and --evaluator need a guide; " + *reason);
    }
  }
  if (evaluator == EvaluatorChoice::Ais && (!run.model->can_simulate() || run.setup.model.conditional))
    throw InputError(
        "--evaluator ais starts from the prior, so it needs a model with `simulate` and no inputs; auto anneals from "
        "the guide");
  const auto samples = static_cast<double>(settings.samples.value_or(1));
  splits.train.require_room(*run.model, samples > 1 ? samples * std::min<double>(32, training.batch_size) : 1);
  for (const auto* held_out : {&splits.valid, &splits.test}) {
    if (*held_out) require_room_to_score(run, **held_out, evaluator);
  }
  if (!splits.valid) require_room_to_score(run, splits.train, evaluator);
  if (settings.machine.precision == Precision::Bfloat16 && run.model->tensor_options().device().is_cpu() &&
      !kernels::cpu_has_bfloat16()) {
    observer.note(
        "warning: this CPU has no bfloat16 arithmetic, so --precision bf16 rounds as it would but is no faster");
  }
}

void require_some_order(const Model& model, const Dataset& data) {
  if (!model.latent().grows_with_length() || data.size() < 2 || data.offsets.back() != data.size()) return;
  throw InputError(
      fmt::format("{}: every sequence has one step, so nothing can be learned of their order. {}", data.name,
                  has_vocabulary(data.modality)
                      ? "Put each sequence on one line, with spaces between its tokens, or give --tokens char. To "
                        "read a column as one series, give --emission categorical, poisson or gaussian"
                      : "To read the rows as one series, give them as one array, or with no --sequence-column"));
}

void require_one_job(const Cluster& cluster, const Options& given) {
  if (cluster.size() == 1) return;
  Options shared = given;
  // A file may lie elsewhere on each machine; its contents are compared once it is read.
  for (const char* name : {"command", "config", "threads", "device", "data", "valid", "test", "out"})
    shared.erase(name);
  cluster.require_same("options", options_json(shared).dump());
  cluster.require_same(
      "folders",
      given.has("out") ? std::filesystem::weakly_canonical(std::filesystem::absolute(given.text("out"))).string() : "");
  for (const char* name : {"data", "valid", "test"}) {
    if (given.has(name) && given.text(name) == "-")
      throw InputError(fmt::format("--{} -: only one rank gets standard input; give a file that all can read", name));
  }
}

}  // namespace lvzoo
