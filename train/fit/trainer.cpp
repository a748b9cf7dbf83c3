#include <lvzoo/core/device.h>
#include <lvzoo/core/error.h>
#include <lvzoo/train/fit/patience.h>
#include <lvzoo/train/fit/trainer.h>
#include <lvzoo/train/fit/validation_pace.h>
#include <lvzoo/train/fit/warm_start/seed_from_labels.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/scoring/fit_guide.h>
#include <lvzoo/train/scoring/gradient_audit.h>
#include <lvzoo/train/scoring/score.h>
#include <lvzoo/train/scoring/warnings.h>
#include <lvzoo/train/store/folder.h>

#include <fmt/format.h>

#include <numbers>

namespace lvzoo {

Trainer::Trainer(Run& run, const Splits& splits, std::shared_ptr<Strategy> warm_start, Observer& observer,
                 const Cluster& cluster, std::vector<Setup> audited_setups)
    : run_(run),
      settings_(run.settings->training),
      uses_guide_(run.setup.uses_guide()),
      streams_(run.settings->machine.seed),
      splits_(splits),
      warm_start_(std::move(warm_start)),
      observer_(observer),
      cluster_(cluster),
      tensor_options_(run.model->tensor_options()),
      stepper_(std::make_unique<Stepper>(run, cluster)),
      audited_setups_(std::move(audited_setups)),
      audited_(std::make_unique<AuditedStrategies>(run, audited_setups_, splits.shape, 0)),
      best_weights_(cloned(run.weights())) {}

void Trainer::follow(const SearchRecord& search, double seconds) {
  progress_.search = search;
  if (has_raced()) progress_.seconds = seconds;
}

std::string Trainer::fit(const std::function<void()>& save) {
  // Syncing files takes longer than an epoch of a small model, so epochs this brief share a checkpoint.
  constexpr double kBriefSeconds = 2;
  const auto save_now = [&] {
    if (cluster_.leads()) save();
    saved_ = Clock::now();
  };
  while (progress_.failure.empty()) {
    if (!reason_to_stop().empty()) {
      if (progress_.restart + 1 >= restarts()) break;
      record_last_steps();
      if (progress_.failure.empty()) restart();
      continue;
    }
    unless_diverged([&] { advance(save_now); });
    if (seconds_since_saved() >= kBriefSeconds) save_now();
  }
  save_now();
  return progress_.failure.empty() ? reason_to_stop() : progress_.failure;
}

bool Trainer::train_to_next_row() {
  const size_t rows = progress_.curve.size();
  while (progress_.curve.size() == rows && progress_.failure.empty() && reason_to_stop().empty())
    unless_diverged([&] { advance([] {}); });
  record_last_steps();
  return progress_.failure.empty() && reason_to_stop().empty();
}

void Trainer::record_last_steps() {
  if (progress_.failure.empty() && progress_.examples_since_record > 0) unless_diverged([&] { add_record(); });
}

void Trainer::unless_diverged(const std::function<void()>& work) {
  try {
    work();
  } catch (const Divergence& error) {
    progress_.failure =
        fmt::format("diverged at step {}: {}; {}", progress_.step, error.what(), advice_on_divergence(run_));
  }
}

std::string Trainer::reason_to_stop() const {
  if (out_of_steps() && progress_.batch != std::ssize(plan_) && !row_is_due()) return "steps";
  if (progress_.batch > 0) return "";
  if (progress_.converged) return "converged";
  if (patience_is_out(settings_, progress_, splits_.valid.has_value())) return "patience";
  if (out_of_time() && progress_.step > 0) return "max-seconds";
  return progress_.epoch >= settings_.epochs ? "epochs" : "";
}

bool Trainer::out_of_time() const {
  const double budget = settings_.max_seconds / static_cast<double>(restarts());
  return budget > 0 && progress_.seconds >= budget * static_cast<double>(progress_.restart + 1);
}

double Trainer::epochs_done() const {
  return static_cast<double>(progress_.epoch) +
         (progress_.batch > 0 ? static_cast<double>(progress_.batch) / static_cast<double>(plan_.size()) : 0);
}

double Trainer::budget_used() const {
  const double budget = settings_.max_seconds / static_cast<double>(restarts());
  const double by_time = budget > 0 ? progress_.seconds / budget - static_cast<double>(progress_.restart) : 0;
  const double by_steps =
      settings_.steps > 0 ? static_cast<double>(progress_.step) / static_cast<double>(settings_.steps) : 0;
  return std::min(1.0, std::max({by_time, by_steps, epochs_done() / static_cast<double>(settings_.epochs)}));
}

// The default budgets are far longer than any run, so a forecast from them would be absurd.
bool Trainer::expects_to_use_budget() const {
  return settings_.max_seconds > 0 || settings_.steps > 0 || settings_.epochs <= kUsualEpochs ||
         (settings_.patience == 0 && !run_.strategy->is_closed_form());
}

// Patience usually ends a run long before its budget, and warm-ups must be over by then.
double Trainer::warm_up_progress() const {
  const double by_patience = settings_.patience > 0 ? epochs_done() / kUsualEpochs : 0;
  return std::min(1.0, std::max(budget_used(), by_patience));
}

// A warm start that nobody asked for must leave most of a short budget to the strategy.
bool Trainer::warms_up_in(int64_t epoch) const {
  constexpr double kMostOfBudget = 0.2;
  return warm_start_ && epoch <= settings_.init_epochs &&
         (settings_.init_assignments != kAuto || budget_used() < kMostOfBudget);
}

void Trainer::restart() {
  Progress& p = progress_;
  p = {.restart = p.restart + 1,
       .total_epochs = p.epochs_begun(),
       .total_steps = p.total_steps,
       .seconds = p.seconds,
       .best = p.best,
       .best_epoch = p.best_epoch,
       .curve = p.curve,
       .best_step = p.best_step,
       .search = p.search};
  Run fresh = Run::build(run_.setup, run_.vocabulary, splits_.shape, p.restart);
  seed_from_labels(fresh, splits_, p.restart);
  copy_tensors(fresh.weights(), run_.weights(), "restart");
  copy_tensors(named_tensors(*fresh.strategy, ""), named_tensors(*run_.strategy, ""), "restart");
  stepper_ = std::make_unique<Stepper>(run_, cluster_);
  audited_ = std::make_unique<AuditedStrategies>(run_, audited_setups_, splits_.shape, p.restart);
}

void Trainer::plan_epoch() {
  // When one batch takes everything, order does not matter and that batch is built only once.
  const bool in_order = run_.strategy->ignores_order();
  if (only_batch_ || (in_order && planned_epoch_) || std::exchange(planned_epoch_, progress_.epoch) == progress_.epoch)
    return;
  const EncodedDataset& examples = splits_.train;
  const int64_t batch_size = settings_.batch_size;
  Random order = streams_.fork("order", batch_size >= examples.size() ? 0 : progress_.epoch);
  plan_ = examples.epoch(batch_size, *run_.model, uses_guide_, in_order ? nullptr : &order);
  if (plan_.size() == 1 && !splits_.train.data().grey)
    only_batch_ = splits_.train.batch(plan_.front(), tensor_options_);
}

void Trainer::advance(const std::function<void()>& save) {
  plan_epoch();
  if (!row_is_due()) take_steps(save);
  const bool epoch_is_over = progress_.batch == std::ssize(plan_) || out_of_time();
  if (epoch_is_over) finish_epoch();
  const auto is_due = [&] { return !splits_.valid || validation_is_due(run_, *splits_.valid, progress_); };
  if (settings_.log_every > 0 ? at_logged_step() : epoch_is_over && is_due()) add_record();
}

// Up to the end of the epoch, the next logged step, or the end of the budget.
void Trainer::take_steps(const std::function<void()>& save) {
  // Reading a value back from a GPU waits for it, so there it is done only now and then.
  const int64_t stride = tensor_options_.device().is_cpu() ? 1 : 32;
  auto last = time_when_done(tensor_options_.device());
  const auto batches = std::ssize(plan_);
  Terms pending;
  while (progress_.batch < batches) {
    pending.push_back(take_step());
    progress_.examples += std::ssize(plan_[progress_.batch]);
    progress_.examples_since_record += std::ssize(plan_[progress_.batch++]);
    ++progress_.step;
    ++progress_.total_steps;
    const bool returns = at_logged_step() || out_of_steps();
    if (progress_.batch % stride != 0 && progress_.batch < batches && !returns) continue;
    last += std::exchange(audit_time_, {});

    // Every rank must take the same turn, so the leader's clock counts, and any rank's wish to pause.
    std::array<double, 3> message{total(std::exchange(pending, {})).item<double>(),
                                  cluster_.leads() ? std::chrono::duration<double>(Clock::now() - last).count() : 0,
                                  observer_.should_pause() ? 1.0 : 0.0};
    last = Clock::now();
    cluster_.sum(message);
    const auto [objective_sum, seconds, ranks_pausing] = message;
    if (!std::isfinite(objective_sum)) throw Divergence("the loss is not finite");
    progress_.objective_sum += objective_sum;
    progress_.objective_since_record += objective_sum;
    progress_.seconds += seconds;
    if (expects_to_use_budget())
      observer_.progress((static_cast<double>(progress_.restart) + budget_used()) / static_cast<double>(restarts()));
    if (ranks_pausing > 0 || seconds_since_saved() >= settings_.checkpoint_seconds) {
      save();
      last = Clock::now();
    }
    if (ranks_pausing > 0) {
      cluster_.wait_for_all();  // no rank may leave before the checkpoint is written
      throw Paused(fmt::format("stopped after step {}, and saved a checkpoint", progress_.total_steps));
    }
    if (returns || out_of_time()) return;
  }
}

Tensor Trainer::take_step() {
  const Remedies& remedies = stepper_->remedies();
  Stepper::Position position{
      .index = progress_.step, .kl_weight = remedies.kl_weight(epochs_done()), .progress = warm_up_progress()};
  if (settings_.schedule == Schedule::Cosine) position.rate = (1 + std::cos(std::numbers::pi * budget_used())) / 2;

  Random data = streams_.fork("data", progress_.total_steps);
  Random noise = streams_.fork("step", progress_.total_steps).fork("rank", cluster_.rank());
  const auto step_on = [&](const Rows& rows, Strategy& strategy) {
    Random* resampling = run_.settings->reading.binarize == Binarization::Dynamic ? &data : nullptr;
    const Batch batch = only_batch_ ? *only_batch_ : splits_.train.batch(rows, tensor_options_, resampling);
    if (!audited_->empty() && !position.guide_only) {
      const auto start = time_when_done(tensor_options_.device());
      audited_->learn(batch, position, streams_.fork("shadows", progress_.total_steps));
      audit_time_ += time_when_done(tensor_options_.device()) - start;
    }
    try {
      return stepper_->step(strategy, batch, position, noise);
    } catch (const Divergence& error) {
      if (cluster_.size() == 1) throw;
      // The other ranks know nothing of this and would wait for ever, so the whole job must end.
      throw std::runtime_error(fmt::format("rank {} at step {}: {}", cluster_.rank(), progress_.step, error.what()));
    }
  };
  Tensor objective = step_on(plan_[progress_.batch], warming_up() ? *warm_start_ : *run_.strategy);
  position.guide_only = true;
  const int64_t extra = uses_guide_ && !warming_up() ? remedies.encoder_updates(progress_.epoch) : 0;
  for (int64_t update = 0; update < extra; ++update) step_on(plan_[data.next() % plan_.size()], *run_.strategy);
  return objective;
}

void Trainer::finish_epoch() {
  Progress& p = progress_;
  const auto start = Clock::now();
  if (!warming_up()) run_.strategy->finish_epoch();
  p.seconds +=
      cluster_.leaders_value(std::chrono::duration<double>(time_when_done(tensor_options_.device()) - start).count());

  p.objectives.push_back(p.objective_sum / static_cast<double>(p.examples));
  // The objective of a pass that ran out of time is of other examples.
  p.converged = !warming_up() && p.batch == std::ssize(plan_) && run_.strategy->converged(p.objectives);
  ++p.epoch;
  ++p.total_epochs;
  p.batch = p.examples = 0;
  p.objective_sum = 0;
}

EpochRecord Trainer::new_record() const {
  const Progress& p = progress_;
  const auto examples = static_cast<double>(p.examples_since_record);
  EpochRecord record{p.restart, p.epoch + (p.batch > 0 ? 1 : 0), p.step, p.seconds,
                     p.objective_since_record / examples};
  if (out_of_time() && settings_.log_every == 0 && p.examples_since_record < splits_.train.size())
    record.share_of_pass = examples / static_cast<double>(splits_.train.size());
  if (settings_.audit) {
    const GradientVariances own = gradient_variances(run_, splits_.train, p.step, warm_up_progress());
    record.model_variance = own.model_variance;
    record.guide_variance = own.guide_variance;
  }
  if (!audited_->empty()) record.along = audited_->measure(splits_.train, p.step, warm_up_progress());
  return record;
}

void Trainer::add_record() {
  Progress& p = progress_;
  EpochRecord record = new_record();
  stepper_->swap_averages();
  const NamedTensors weights = run_.weights();
  for (const auto& [name, tensor] : weights) {
    if (std::isnan(tensor.sum().item<double>())) throw Divergence(fmt::format("'{}' is not finite", name));
  }
  const double value = splits_.valid ? cluster_.leaders_value(validate(record)) : -record.train_objective;
  p.best = cluster_.leaders_value(p.best);  // validation may have revised these two
  p.restart_best = cluster_.leaders_value(p.restart_best);
  // With no validation, a restart is judged by its last row, as training objectives from different epochs do not
  // compare.
  const bool last_of_restart = out_of_steps() || !reason_to_stop().empty();
  const bool counts = !warms_up_in(record.epoch) || last_of_restart;
  const bool improves = value < p.best || p.best == Progress::kNone;
  const bool chooses_epoch = splits_.valid && !has_raced();
  if (counts && (chooses_epoch ? improves : p.restart == 0 || (last_of_restart && improves))) {
    p.best = std::min(value, Progress::kNone);
    p.best_epoch = record.epoch;
    p.best_step = record.step;
    best_weights_ = cloned(weights);
  }
  stepper_->swap_averages();

  const bool annealing = stepper_->remedies().kl_weight(static_cast<double>(record.epoch) - 0.5) < 1;
  if (counts && std::isfinite(value)) {
    const int64_t new_epochs = record.epoch - (p.has_record_of_restart() ? p.curve.back().epoch : 0);
    const double size = size_in_no_units(value, (splits_.valid ? *splits_.valid : splits_.train).reals_in_an_example());
    const bool gains = value < p.restart_best - least_gain(settings_, p.curve, record, size);
    p.stale_epochs = gains ? 0 : p.stale_epochs + (annealing ? 0 : new_epochs);
    if (gains) p.restart_best = value;
  }
  p.objective_since_record = 0;
  p.examples_since_record = 0;
  p.curve.push_back(record);
  observer_.epoch(record);
}

// Once it is fitted, the guide only has to keep up, so its steps follow those of the model.
void Trainer::fit_scoring_guide() {
  constexpr int64_t kFewestSteps = 8, kMostSteps = 200, kExamplesForAStep = 150;
  const bool fitted = progress_.has_record_of_restart();
  const int64_t steps =
      fitted ? std::clamp(progress_.examples_since_record / kExamplesForAStep, kFewestSteps, kMostSteps) : kMostSteps;
  fit_guide(run_, *run_.guide, fitted ? GuideState::Trained : GuideState::Untrained,
            endless_batches(run_, splits_.train), std::min(steps, run_.settings->scoring.refit_steps),
            streams_.fork("stand-in", progress_.curve.size()));
}

double Trainer::validate(EpochRecord& record) {
  if (run_.guide && !uses_guide_) fit_scoring_guide();
  const std::optional<NllKind> earlier =
      progress_.curve.empty() ? std::nullopt
                              : std::optional(progress_.curve.back().valid_nll_kind.value_or(NllKind::Exact));
  const auto [score, importance_nll] =
      validation_score(run_, *splits_.valid, {splits_.train.size(), earlier, check_is_due(progress_)});
  if (score.nll_kind == NllKind::Ais && earlier != NllKind::Ais && progress_.best != Progress::kNone)
    anneal_best_score();
  record.valid_nll = score.nll;
  record.valid_importance_nll = importance_nll;
  record.valid_elbo = score.elbo;
  record.valid_kl = score.kl;
  record.valid_nll_kind = score.nll_kind;
  record.valid_samples = score.samples;
  const double value = value_of(settings_.criterion(), score);
  if (!splits_.chooses_by_accuracy() || settings_.frozen) return value;
  constexpr double kTieBreak = 1e-9;
  record.valid_accuracy = label_accuracy(run_, *splits_.valid);
  return kTieBreak * value - *record.valid_accuracy;
}

// Annealed scores are lower than those of importance sampling, so the best epoch so far must be scored anew to compete.
void Trainer::anneal_best_score() {
  const NamedTensors present = cloned(run_.weights());
  copy_tensors(best_weights_, run_.weights(), "best weights");
  const Score score = validation_score(run_, *splits_.valid, {splits_.train.size(), NllKind::Ais}).score;
  const double best = std::min(value_of(Criterion::Nll, score), Progress::kNone);
  copy_tensors(present, run_.weights(), "present weights");
  progress_.restart_best = progress_.restart_best == progress_.best ? best : Progress::kNone;
  progress_.best = best;
}

NamedTensors Trainer::state() const {
  NamedTensors state = run_.weights();
  state.merge(named_tensors(*run_.strategy, "strategy."));
  state.merge(stepper_->state());
  state.merge(audited_->state());
  state.merge(with_prefix(best_weights_, "best."));
  return state;
}

TensorFile Trainer::checkpoint(double total_seconds) const {
  Progress progress = progress_;
  progress.total_seconds = total_seconds;
  NamedTensors tensors = state();
  for (const auto& [name, unused] : stepper_->unused_state(tensors)) tensors.erase(name);
  return {tensors, {{"progress", serialized(progress).dump()}}};
}

void Trainer::restore(const TensorFile& checkpoint, const std::string& source) {
  const NamedTensors present = state();
  NamedTensors stored = checkpoint.tensors;
  stored.merge(stepper_->unused_state(stored));
  drop_obsolete_tensors(stored, present);
  copy_tensors(stored, present, source);
  progress_ = progress_in(checkpoint, source);
  plan_epoch();
  // Batches are cut to fit memory, and another build may cut them elsewhere.
  int64_t examples = 0;
  for (int64_t i = 0; i < std::min(progress_.batch, std::ssize(plan_)); ++i) examples += std::ssize(plan_[i]);
  if (examples != progress_.examples || progress_.batch > std::ssize(plan_)) {
    throw InputError(fmt::format(
        "{} was saved partway through an epoch of other batches; continue from its weights with train --init", source));
  }
}

}  // namespace lvzoo
