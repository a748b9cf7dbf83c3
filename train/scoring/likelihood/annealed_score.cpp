#include <lvzoo/core/error.h>
#include <lvzoo/inference/likelihood/annealing.h>
#include <lvzoo/train/scoring/likelihood/annealed_score.h>

namespace lvzoo {
namespace {

constexpr int64_t kSandwichedExamples = 32;
constexpr int64_t kBriefSteps = 32;
constexpr int64_t kMostGrowth = 4;  // of the steps, and of the examples

// Of the lower bounds among `both`, [examples, 2]. The way back starts from no exact sample, so the width falls short.
double bias_in(const Tensor& both) {
  constexpr double kShortfall = 1.5;
  return kShortfall * mean_width(both.select(1, 1) - both.select(1, 0));
}

double error_in(const Tensor& both) {
  const double noise = standard_error(both.select(1, 1) - both.select(1, 0));
  return bias_in(both) + (std::isfinite(noise) ? 2 * noise : 0);
}

// With fewer, the noise of a validation ends runs too early.
int64_t examples_to_anneal_briefly(int64_t examples, double move_cost) {
  constexpr double kWork = 1e5;  // in evaluations of log p(x, z)
  return std::min(examples, std::max<int64_t>(kSandwichedExamples, std::llround(kWork / (kBriefSteps * move_cost))));
}

struct Extrapolation {
  double mean;
  double standard_error;
};

// The mean over all examples of `precise`, which is known for the first few, by its regression on `rough`, which is
// known for all (Cochran 1977, chapter 7).
Extrapolation extrapolate(const Tensor& precise, const Tensor& rough) {
  if (precise.isnan().any().item<bool>()) throw Divergence("an annealed score is not a number");
  const int64_t known = precise.size(0);
  if (known == rough.size(0)) return {mean_of(precise), 0};
  const Tensor beside = rough.narrow(0, 0, known);
  const Tensor centred = beside - beside.mean();
  const double slope = (centred.dot(precise) / centred.dot(centred).clamp_min(1e-30)).clamp(0, 1).item<double>();
  const double unseen = 1 - static_cast<double>(known) / static_cast<double>(rough.size(0));
  return {mean_of(precise) + slope * (mean_of(rough) - mean_of(beside)),
          standard_error(precise - slope * beside) * std::sqrt(unseen)};
}

class AnnealedScorer {
 public:
  AnnealedScorer(const ShuffledEstimates& estimates, const Random& random)
      : estimates_(estimates),
        run_(estimates.evaluator().run()),
        model_(*run_.model),
        observer_(estimates.observer()),
        random_(random),
        move_cost_(move_cost(model_).value_or(1)) {}

  void check_annealing(CheckedLikelihood& found) {
    const ScoringSettings& settings = run_.settings->scoring;
    const int64_t count = estimates_.examples_for(kShareOfTimeForChecks / 2, kFewestChecked, kSandwichedExamples);
    found.ais_steps = settings.ais_steps;
    found.error = error_in(sandwich(0, count, {settings.ais_steps, settings.ais_chains}, /*from_guide=*/false));
    found.reliable = *found.error <= estimates_.tolerance(found.mean);
  }

  void anneal_briefly(CheckedLikelihood& found) {
    const AnnealingSettings brief{.steps = kBriefSteps, .chains = 1};
    const int64_t count = examples_to_anneal_briefly(estimates_.size(), move_cost_);
    take_annealed(annealed(0, count, brief), found);
    record_annealing(count, brief, found);
  }

  // The bias falls about as 1 / steps. Longer chains are chosen from a sandwich that is then thrown away, because one
  // that was drawn until it looked narrow would understate the error.
  void anneal_thoroughly(Purpose purpose, CheckedLikelihood& found) {
    constexpr double kShareOfExamples = 0.04;
    const int64_t count = purpose == Purpose::Mean
                              ? estimates_.examples_for(kShareOfExamples, kExamplesForAMean, INT64_MAX)
                              : estimates_.size();
    AnnealingSettings settings = first_effort(count);
    const int64_t most_steps = kMostGrowth * settings.steps;
    Tensor both = draw_sandwich(found, count, settings);
    if (const double error = error_in(both), room = room_for(both, found); error > room) {
      settings.steps = error <= 2 * room ? 2 * settings.steps : most_steps;
      both = draw_sandwich(found, count, settings);
    }
    CheckedLikelihood result = anneal_the_rest(found, both, count, settings);
    if (!result.reliable && settings.steps < most_steps) {
      settings.steps = most_steps;
      result = anneal_the_rest(found, draw_sandwich(found, count, settings), count, settings);
    }
    found = result;
  }

 private:
  // `walks` is how many times an example goes along the path in this stage, over all its batches.
  AnnealingSettings with_progress(AnnealingSettings settings, const Batch& batch, int64_t walks) {
    settings.after_step = [this,
                           share = static_cast<double>(batch.size()) / static_cast<double>(walks * settings.steps)] {
      observer_.check_interrupt();
      observer_.progress(done_ += share);
    };
    return settings;
  }

  // The lower and upper bounds of these shuffled examples, [end - begin, 2].
  Tensor sandwich(int64_t begin, int64_t end, const AnnealingSettings& settings, bool from_guide) {
    return estimates_.measured(begin, end, settings.chains, [&](const Batch& batch, const Tensor& /*places*/) {
      const auto q = from_guide ? run_.proposal(batch, random_) : nullptr;
      const auto [lower, upper] =
          annealed_sandwich(model_, batch, with_progress(settings, batch, 2 * (end - begin)), random_, q.get());
      return torch::stack({lower, upper}, 1);
    });
  }

  Tensor annealed(int64_t begin, int64_t end, const AnnealingSettings& settings) {
    return estimates_.measured(begin, end, settings.chains, [&](const Batch& batch, const Tensor& /*places*/) {
      return annealed_estimate(model_, batch, with_progress(settings, batch, end - begin), random_,
                               run_.proposal(batch, random_).get());
    });
  }

  void take_annealed(const Tensor& log_prob, CheckedLikelihood& found) const {
    const Extrapolation all = extrapolate(log_prob, estimates_.log_prob());
    found.log_prob = found.log_prob + (all.mean - mean_of(estimates_.log_prob()));
    found.log_prob.index_put_({estimates_.order().narrow(0, 0, log_prob.size(0))}, log_prob);
    found.mean = all.mean;
    const double share = static_cast<double>(log_prob.size(0)) / static_cast<double>(estimates_.size());
    found.mean_stderr = std::hypot(standard_error(log_prob) * std::sqrt(share), all.standard_error);
  }

  static void record_annealing(int64_t examples, const AnnealingSettings& settings, CheckedLikelihood& found) {
    found.kind = NllKind::Ais;
    found.samples = settings.chains;
    found.ais_steps = settings.steps;
    found.annealed_examples = examples;
  }

  AnnealingSettings first_effort(int64_t count) const {
    constexpr int64_t kChains = 4;
    constexpr double kCostOfACheapMove = 10;
    const ScoringSettings& scoring = run_.settings->scoring;
    double share_of_steps = std::min(1.0, kCostOfACheapMove / move_cost_);
    // A gradient through the decoder of a sentence is so dear that annealing starts with only about twice the work of
    // sampling.
    if (model_.latent().is_continuous() && is_sequence(model_.data().modality)) {
      constexpr double kSamplesForAllSteps = 22'500, kLeastShare = 0.016;
      const double samples =
          static_cast<double>(estimates_.evaluator().samples() * estimates_.size()) / static_cast<double>(count);
      share_of_steps = std::min(share_of_steps, std::max(kLeastShare, samples / kSamplesForAllSteps));
    }
    const double steps = static_cast<double>(scoring.ais_steps) * share_of_steps;
    return {std::max<int64_t>(1, std::llround(steps)), std::min(kChains, scoring.ais_chains)};
  }

  // Of the better of the first estimate and the annealed one.
  double tolerance(const CheckedLikelihood& found, const Tensor& annealed) const {
    return estimates_.tolerance(std::max(found.mean, extrapolate(annealed, estimates_.log_prob()).mean));
  }

  // The share of the tolerance that a sandwich may use up. The rest is for the noise of the extrapolation.
  double room_for(const Tensor& both, const CheckedLikelihood& found) const {
    constexpr double kShare = 0.75;
    return kShare * tolerance(found, both.select(1, 0));
  }

  // Where the noise of a few examples is what makes the bar too wide, more of them cost less than more steps.
  Tensor draw_sandwich(const CheckedLikelihood& found, int64_t count, const AnnealingSettings& settings) {
    const int64_t few = std::min(count, kSandwichedExamples), more = std::min(count, kExamplesForAMean);
    begin_stage("annealing a few examples both ways");
    Tensor both = sandwich(0, few, settings, /*from_guide=*/true);
    const double room = room_for(both, found);
    if (more == few || error_in(both) <= room || bias_in(both) > room) return both;
    begin_stage("annealing more examples both ways");
    return torch::cat({both, sandwich(few, more, settings, /*from_guide=*/true)});
  }

  // Goes on from the sandwich to `count` examples, or to more where the noise of the extrapolation alone fails the
  // check.
  CheckedLikelihood anneal_the_rest(CheckedLikelihood found, const Tensor& both, int64_t count,
                                    const AnnealingSettings& settings) {
    const int64_t most = std::min(estimates_.size(), kMostGrowth * count);
    const auto relative_noise = [&](int64_t known) {
      return std::sqrt(1 / static_cast<double>(known) - 1 / static_cast<double>(estimates_.size()));
    };
    const double error = error_in(both);
    Tensor log_prob = both.select(1, 0);
    Extrapolation all{};
    for (;; count = std::min(2 * count, most)) {
      begin_stage("annealing");
      if (count > log_prob.size(0)) log_prob = torch::cat({log_prob, annealed(log_prob.size(0), count, settings)});
      all = extrapolate(log_prob, estimates_.log_prob());
      const double room = tolerance(found, log_prob) - error, noise = 2 * all.standard_error;
      if (count == most || noise <= room || noise * relative_noise(most) > room * relative_noise(count)) break;
    }
    // Both are lower bounds, and with a good guide the first may be the higher.
    if (all.mean > found.mean) take_annealed(log_prob, found);
    record_annealing(count, settings, found);
    found.error = error + 2 * all.standard_error;
    found.reliable = *found.error <= estimates_.tolerance(found.mean);
    return found;
  }

  void begin_stage(const std::string& name) {
    observer_.stage(name);
    done_ = 0;
  }

  const ShuffledEstimates& estimates_;
  const Run& run_;
  const Model& model_;
  Observer& observer_;
  Random random_;
  double move_cost_;
  double done_ = 0;  // the share of the present stage
};

}  // namespace

double work_of_annealed_validation(const Model& model, int64_t examples) {
  constexpr double kOverhead = 2;  // of many small calls
  const double each_move = move_cost(model).value_or(1);
  return kOverhead * static_cast<double>(examples_to_anneal_briefly(examples, each_move) * kBriefSteps) * each_move;
}

// Each has a stream of its own, so that its noise is the same whether or not a check came first.
void anneal_briefly(const ShuffledEstimates& estimates, CheckedLikelihood& found) {
  AnnealedScorer(estimates, estimates.evaluator().run().random("annealed validation")).anneal_briefly(found);
}

void anneal_thoroughly(const ShuffledEstimates& estimates, Purpose purpose, CheckedLikelihood& found) {
  AnnealedScorer(estimates, estimates.evaluator().run().random("annealed score")).anneal_thoroughly(purpose, found);
}

void check_annealing(const ShuffledEstimates& estimates, const Random& random, CheckedLikelihood& found) {
  AnnealedScorer(estimates, random).check_annealing(found);
}

}  // namespace lvzoo
