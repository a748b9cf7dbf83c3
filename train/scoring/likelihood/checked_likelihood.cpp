#include <lvzoo/core/error.h>
#include <lvzoo/inference/likelihood/annealing.h>
#include <lvzoo/inference/likelihood/weight_tails.h>
#include <lvzoo/inference/particles/filter.h>
#include <lvzoo/train/scoring/likelihood/checked_likelihood.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

constexpr int64_t kFewestChecked = 8;
constexpr int64_t kSandwichedExamples = 32;
// Errors come from a few examples, so a smaller sample would often miss them.
constexpr int64_t kExamplesForAMean = 128;
constexpr double kShareOfTimeForChecks = 0.1;
constexpr int64_t kBriefSteps = 32;  // of annealed validation
constexpr int64_t kMostGrowth = 4;   // of the steps, and of the examples, of an annealed score

double mean_of(const Tensor& values) { return values.mean().item<double>(); }

// A check that gave no number has found no bound.
double mean_width(const Tensor& widths) {
  return std::isfinite(mean_of(widths)) ? std::max(0.0, mean_of(widths)) : INFINITY;
}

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

class Checker {
 public:
  Checker(const Evaluator& evaluator, const FirstEstimates& first, Purpose purpose, Observer& observer)
      : evaluator_(evaluator),
        run_(evaluator.run()),
        model_(*run_.model),
        first_(first),
        purpose_(purpose),
        observer_(observer),
        random_(run_.random("check")),
        order_(random_.permutation(std::ssize(first.rows))),
        shuffled_(first.log_prob.all().index({torch::tensor(order_)})),
        move_cost_(move_cost(model_)) {}

  void check_importance(CheckedLikelihood& found) {
    if (const auto k = first_.pareto_k.all().nanmedian().item<double>(); std::isfinite(k)) found.pareto_k = k;
    const bool may_anneal = evaluator_.may_anneal() && move_cost_;
    if (!may_anneal || !run_.settings->scoring.always_anneal) {
      found.error = importance_error(found.pareto_k);
      found.reliable = *found.error <= tolerance(found.mean);
      if (found.reliable || !may_anneal) return;
      observer_.note(
          fmt::format("{}: the nll is {:.2f} by importance sampling, which may be {:.3g} too high, so it is annealed",
                      evaluator_.examples().data().name, -found.mean, *found.error));
    }
    anneal_thoroughly(found);
  }

  void check_validation(CheckedLikelihood& found) {
    if (!evaluator_.may_anneal() || !move_cost_) return;
    const double limit = validation_tolerance(found.mean);
    // Among the hundreds of checks in a long run, one of few examples would fail by chance.
    if (purpose_ == Purpose::Validation && -std::log1p(-relative_variance()) <= limit &&
        (missed_by_q(kFewestChecked) <= limit || missed_by_q(kExamplesForAMean) <= limit))
      return;
    anneal_briefly(found);
  }

  void check_annealing(CheckedLikelihood& found) {
    const ScoringSettings& settings = run_.settings->scoring;
    const int64_t count = examples_for(kShareOfTimeForChecks / 2, kFewestChecked, kSandwichedExamples);
    found.ais_steps = settings.ais_steps;
    found.error = error_in(sandwich(0, count, {settings.ais_steps, settings.ais_chains}, /*from_guide=*/false));
    found.reliable = *found.error <= tolerance(found.mean);
  }

  // The bias of a filter usually falls by half or more for ten times the particles, so the bar is what the last tenfold
  // gained.
  // Both filters can miss a step that is much rarer than they have particles; an exact score shows that, where there is
  // one.
  void check_particles(CheckedLikelihood& found) {
    constexpr int64_t kFewestRuns = 16, kMostExamples = 2000;
    const int64_t count = std::min(size(), kMostExamples), particles = std::max<int64_t>(1, evaluator_.samples() / 10);
    const auto gain = [&](const Batch& batch, const Tensor& places) {
      const auto q = has_topics(model_) ? nullptr : run_.proposal(batch, random_);
      return shuffled_.index({places}) - particle_estimate(model_, batch, q.get(), particles, random_).cpu();
    };
    std::vector<Tensor> runs;
    for (int64_t done = 0; done < kFewestRuns; done += count)
      runs.push_back(measured(0, count, (particles + 31) / 32, gain));
    const Tensor gains = torch::cat(runs);
    const double noise = standard_error(gains);
    found.error = evaluator_.samples() > 1 && std::isfinite(noise) ? mean_width(gains) + 2 * noise : INFINITY;
    if (model_.exact_is_affordable()) {
      const auto shortfall = [&](const Batch& batch, const Tensor& places) {
        return model_.posterior(batch)->log_partition().cpu() - shuffled_.index({places});
      };
      found.error = std::max(*found.error, mean_width(measured(0, size(), 1, shortfall)));
    }
    found.reliable = *found.error <= tolerance(found.mean);
  }

 private:
  int64_t size() const { return std::ssize(order_); }

  double tolerance(double log_prob) const {
    constexpr double kSmallestScale = 20;  // a share of a very small nll would be lost in the check's own noise
    return run_.settings->scoring.score_tolerance *
           std::max(kSmallestScale, size_in_no_units(log_prob, evaluator_.examples().reals_in_an_example()));
  }

  // A guide of many discrete units soon falls several nats behind, and by more under some strategies than others.
  // Annealing those runs from the start makes their curves compare. A continuous latent is dearer to anneal.
  double validation_tolerance(double log_prob) const {
    constexpr double kGrossError = 10, kErrorOfManyUnits = 2;
    if (model_.latent().is_continuous()) return kGrossError * tolerance(log_prob);
    return std::max(kGrossError * tolerance(0), kErrorOfManyUnits * tolerance(log_prob));
  }

  int64_t examples_for(double share, int64_t fewest, int64_t most) const {
    return std::min(size(), std::clamp<int64_t>(std::llround(share * static_cast<double>(size())), fewest, most));
  }

  // `measure` of the shuffled examples from `begin` up to `end`, in that order. It also gets their places.
  Tensor measured(int64_t begin, int64_t end, int64_t chains,
                  const std::function<Tensor(const Batch&, const Tensor& places)>& measure) const {
    constexpr int64_t kRowsAtOnce = 256;
    std::map<int64_t, int64_t> place_of;
    Rows rows;
    for (int64_t place = begin; place < end; ++place) place_of[rows.emplace_back(first_.rows[order_[place]])] = place;
    PerExample values;
    std::vector<Tensor> all_places;
    for (Rows& part :
         evaluator_.examples().in_batches(rows, std::max<int64_t>(1, kRowsAtOnce / chains), model_, /*guided=*/true)) {
      observer_.check_interrupt();
      const Batch batch = evaluator_.examples().batch(part, model_.tensor_options());
      for (int64_t& row : part) row = place_of[row];
      values.add(measure(batch, all_places.emplace_back(torch::tensor(part))));
    }
    return values.all().index({torch::cat(all_places).argsort()});
  }

  // Of an example's mean weight, on average. It is also about the variance of the example's estimate.
  double relative_variance() const {
    return std::max(
        0.0, mean_of(first_.effective_samples.all().reciprocal()) - 1 / static_cast<double>(evaluator_.samples()));
  }

  // A q that is sure and wrong has weights that look perfect, so MCMC looks for what it missed.
  double missed_by_q(int64_t fewest_examples) {
    constexpr int64_t kMostChecked = 256;
    const int64_t samples = evaluator_.samples();
    const int64_t moves = moves_to_settle(model_);
    const double share =
        kShareOfTimeForChecks * static_cast<double>(samples) / (static_cast<double>(moves) * *move_cost_);
    const auto gaps = [&](const Batch& batch, const Tensor& places) {
      const auto q = run_.proposal(batch, random_);
      const Latents z = moved_towards_posterior(model_, batch, *q, moves, random_);
      return importance_gap(model_, batch, *q, z, shuffled_.index({places}), samples);
    };
    return mean_width(measured(0, examples_for(share, fewest_examples, kMostChecked), 1, gaps));
  }

  double importance_error(std::optional<double> pareto_k) {
    // With no moves to look further, weights that rest on about one sample say nothing of how much is missed.
    if (!move_cost_ && mean_of(first_.effective_samples.all().reciprocal()) > 0.5) return INFINITY;
    // The heavier the tail, the more slowly the bias falls, and the more multiples of its last fall are still to come.
    // The range is from runs whose exact scores are known.
    const double multiples = std::clamp(4 * pareto_k.value_or(1) - 1, 1.0, 3.0);
    const double noise = std::sqrt(relative_variance() / static_cast<double>(size()));
    return multiples * std::max(0.0, first_.growth.mean()) + (move_cost_ ? missed_by_q(kExamplesForAMean) : 0) +
           2 * noise;
  }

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
    return measured(begin, end, settings.chains, [&](const Batch& batch, const Tensor& /*places*/) {
      const auto q = from_guide ? run_.proposal(batch, random_) : nullptr;
      const auto [lower, upper] =
          annealed_sandwich(model_, batch, with_progress(settings, batch, 2 * (end - begin)), random_, q.get());
      return torch::stack({lower, upper}, 1);
    });
  }

  Tensor annealed(int64_t begin, int64_t end, const AnnealingSettings& settings) {
    return measured(begin, end, settings.chains, [&](const Batch& batch, const Tensor& /*places*/) {
      return annealed_estimate(model_, batch, with_progress(settings, batch, end - begin), random_,
                               run_.proposal(batch, random_).get());
    });
  }

  void take_annealed(const Tensor& log_prob, CheckedLikelihood& found) const {
    const Extrapolation all = extrapolate(log_prob, shuffled_);
    found.log_prob = found.log_prob + (all.mean - mean_of(shuffled_));
    found.log_prob.index_put_({torch::tensor(order_).narrow(0, 0, log_prob.size(0))}, log_prob);
    found.mean = all.mean;
    const double share = static_cast<double>(log_prob.size(0)) / static_cast<double>(size());
    found.mean_stderr = std::hypot(standard_error(log_prob) * std::sqrt(share), all.standard_error);
  }

  static void record_annealing(int64_t examples, const AnnealingSettings& settings, CheckedLikelihood& found) {
    found.kind = NllKind::Ais;
    found.samples = settings.chains;
    found.ais_steps = settings.steps;
    found.annealed_examples = examples;
  }

  void anneal_briefly(CheckedLikelihood& found) {
    const AnnealingSettings brief{.steps = kBriefSteps, .chains = 1};
    random_ = run_.random("annealed validation");  // the same noise, whether or not a check came first
    const int64_t count = examples_to_anneal_briefly(size(), *move_cost_);
    take_annealed(annealed(0, count, brief), found);
    record_annealing(count, brief, found);
  }

  AnnealingSettings first_effort(int64_t count) const {
    constexpr int64_t kChains = 4;
    constexpr double kCostOfACheapMove = 10;
    const ScoringSettings& scoring = run_.settings->scoring;
    double share_of_steps = std::min(1.0, kCostOfACheapMove / *move_cost_);
    // A gradient through the decoder of a sentence is so dear that annealing starts with only about twice the work of
    // sampling.
    if (model_.latent().is_continuous() && is_sequence(model_.data().modality)) {
      constexpr double kSamplesForAllSteps = 22'500, kLeastShare = 0.016;
      const double samples = static_cast<double>(evaluator_.samples() * size()) / static_cast<double>(count);
      share_of_steps = std::min(share_of_steps, std::max(kLeastShare, samples / kSamplesForAllSteps));
    }
    const double steps = static_cast<double>(scoring.ais_steps) * share_of_steps;
    return {std::max<int64_t>(1, std::llround(steps)), std::min(kChains, scoring.ais_chains)};
  }

  // The bias falls about as 1 / steps. Longer chains are chosen from a sandwich that is then thrown away, because one
  // that was drawn until it looked narrow would understate the error.
  void anneal_thoroughly(CheckedLikelihood& found) {
    constexpr double kShareOfExamples = 0.04, kShareOfToleranceForBias = 0.75;
    random_ = run_.random("annealed score");  // the same noise, whether or not a check came first
    const int64_t count =
        purpose_ == Purpose::Mean ? examples_for(kShareOfExamples, kExamplesForAMean, INT64_MAX) : size();
    AnnealingSettings settings = first_effort(count);
    const int64_t most_steps = kMostGrowth * settings.steps;
    double room = 0;
    const auto draw_sandwich = [&] {
      begin_stage("annealing a few examples both ways");
      const int64_t few = std::min(count, kSandwichedExamples), more = std::min(count, kExamplesForAMean);
      const Tensor first = sandwich(0, few, settings, /*from_guide=*/true);
      room =
          kShareOfToleranceForBias * tolerance(std::max(found.mean, extrapolate(first.select(1, 0), shuffled_).mean));
      // Where the noise of so few examples is what makes the bar too wide, more of them cost less than more steps.
      if (more == few || error_in(first) <= room || bias_in(first) > room) return first;
      begin_stage("annealing more examples both ways");
      return torch::cat({first, sandwich(few, more, settings, /*from_guide=*/true)});
    };
    Tensor both = draw_sandwich();
    if (const double bias = error_in(both); bias > room) {
      settings.steps = bias <= 2 * room ? 2 * settings.steps : most_steps;
      both = draw_sandwich();
    }
    CheckedLikelihood result = anneal_the_rest(found, both, count, settings);
    if (!result.reliable && settings.steps < most_steps) {
      settings.steps = most_steps;
      result = anneal_the_rest(found, draw_sandwich(), count, settings);
    }
    found = result;
  }

  // Goes on from the sandwich to `count` examples, or to more where the noise of the extrapolation alone fails the
  // check.
  CheckedLikelihood anneal_the_rest(CheckedLikelihood found, const Tensor& both, int64_t count,
                                    const AnnealingSettings& settings) {
    const int64_t most = std::min(size(), kMostGrowth * count);
    const auto relative_noise = [&](int64_t known) {
      return std::sqrt(1 / static_cast<double>(known) - 1 / static_cast<double>(size()));
    };
    const double bias = error_in(both);
    Tensor log_prob = both.select(1, 0);
    Extrapolation all{};
    for (;; count = std::min(2 * count, most)) {
      begin_stage("annealing");
      if (count > log_prob.size(0)) log_prob = torch::cat({log_prob, annealed(log_prob.size(0), count, settings)});
      all = extrapolate(log_prob, shuffled_);
      const double room = tolerance(std::max(found.mean, all.mean)) - bias, noise = 2 * all.standard_error;
      if (count == most || noise <= room || noise * relative_noise(most) > room * relative_noise(count)) break;
    }
    // Both are lower bounds, and with a good guide the first may be the higher.
    if (all.mean > found.mean) take_annealed(log_prob, found);
    record_annealing(count, settings, found);
    found.error = bias + 2 * all.standard_error;
    found.reliable = *found.error <= tolerance(found.mean);
    return found;
  }

  void begin_stage(const std::string& name) {
    observer_.stage(name);
    done_ = 0;
  }

  const Evaluator& evaluator_;
  const Run& run_;
  const Model& model_;
  const FirstEstimates& first_;
  Purpose purpose_;
  Observer& observer_;
  Random random_;
  std::vector<int64_t> order_;  // a shuffle of the first estimates, so that any prefix is a random sample
  Tensor shuffled_;             // those estimates in that order
  std::optional<double> move_cost_;
  double done_ = 0;  // the share of the present stage
};

}  // namespace

void FirstEstimates::add(const Rows& batch_rows, const Evaluator::Estimate& estimate) {
  rows.insert(rows.end(), batch_rows.begin(), batch_rows.end());
  log_prob.add(estimate.log_prob);
  effective_samples.add(estimate.under_q.effective_samples);
  if (!estimate.log_prob.is_same(estimate.under_q.log_likelihood)) return;
  pareto_k.add(lvzoo::pareto_k(estimate.under_q.log_weights));
  growth.add(growth_from_a_tenth(estimate.under_q.log_weights));
}

double work_of_annealed_validation(const Model& model, int64_t examples) {
  constexpr double kOverhead = 2;  // of many small calls
  const double each_move = move_cost(model).value_or(1);
  return kOverhead * static_cast<double>(examples_to_anneal_briefly(examples, each_move) * kBriefSteps) * each_move;
}

CheckedLikelihood check_likelihood(const Evaluator& evaluator, const FirstEstimates& first, Purpose purpose,
                                   Observer& observer) {
  const torch::NoGradGuard no_gradient;
  const Tensor log_prob = first.log_prob.all();
  if (log_prob.isnan().any().item<bool>()) throw Divergence("a held-out score is not a number");
  CheckedLikelihood found{log_prob, mean_of(log_prob), standard_error(log_prob), evaluator.kind(), evaluator.samples()};
  if (purpose == Purpose::Unchecked) return found;
  if (!std::isfinite(found.mean)) return found;  // some example is impossible, and there is no mean to check
  switch (evaluator.kind()) {
    case NllKind::Importance:
      if (purpose == Purpose::Validation || purpose == Purpose::AnnealedValidation) {
        Checker(evaluator, first, purpose, observer).check_validation(found);
      } else {
        Checker(evaluator, first, purpose, observer).check_importance(found);
      }
      break;
    case NllKind::Ais:
      Checker(evaluator, first, purpose, observer).check_annealing(found);
      break;
    case NllKind::Particles:
      if (purpose == Purpose::Mean || purpose == Purpose::EveryExample)
        Checker(evaluator, first, purpose, observer).check_particles(found);
      break;
    case NllKind::Exact:
    case NllKind::Bound:
      break;
  }
  return found;
}

}  // namespace lvzoo
