#include <lvzoo/core/error.h>
#include <lvzoo/inference/likelihood/annealing.h>
#include <lvzoo/inference/likelihood/weight_tails.h>
#include <lvzoo/inference/particles/filter.h>
#include <lvzoo/train/scoring/likelihood/annealed_score.h>
#include <lvzoo/train/scoring/likelihood/checked_likelihood.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

class Checker {
 public:
  Checker(const Evaluator& evaluator, const FirstEstimates& first, Purpose purpose, Observer& observer)
      : evaluator_(evaluator),
        run_(evaluator.run()),
        model_(*run_.model),
        first_(first),
        purpose_(purpose),
        random_(run_.random("check")),
        estimates_(evaluator, first, random_, observer),
        move_cost_(move_cost(model_)) {}

  void check_importance(CheckedLikelihood& found) {
    if (const auto k = first_.pareto_k.all().nanmedian().item<double>(); std::isfinite(k)) found.pareto_k = k;
    const bool may_anneal = evaluator_.may_anneal() && move_cost_;
    if (!may_anneal || !run_.settings->scoring.always_anneal) {
      found.error = importance_error(found.pareto_k);
      found.reliable = *found.error <= estimates_.tolerance(found.mean);
      if (found.reliable || !may_anneal) return;
      estimates_.observer().note(
          fmt::format("{}: the nll is {:.2f} by importance sampling, which may be {:.3g} too high, so it is annealed",
                      evaluator_.examples().data().name, -found.mean, *found.error));
    }
    anneal_thoroughly(estimates_, purpose_, found);
  }

  void check_validation(CheckedLikelihood& found) {
    if (!evaluator_.may_anneal() || !move_cost_) return;
    const double limit = validation_tolerance(found.mean);
    // Among the hundreds of checks in a long run, one of few examples would fail by chance.
    if (purpose_ == Purpose::Validation && -std::log1p(-relative_variance()) <= limit &&
        (missed_by_q(kFewestChecked) <= limit || missed_by_q(kExamplesForAMean) <= limit))
      return;
    anneal_briefly(estimates_, found);
  }

  void check_annealing(CheckedLikelihood& found) const { lvzoo::check_annealing(estimates_, random_, found); }

  // The bias of a filter usually falls by half or more for ten times the particles, so the bar is what the last tenfold
  // gained. Both filters can miss a step that is much rarer than they have particles; an exact score shows that, where
  // there is one.
  void check_particles(CheckedLikelihood& found) {
    constexpr int64_t kFewestRuns = 16, kMostExamples = 2000;
    const int64_t count = std::min(estimates_.size(), kMostExamples),
                  particles = std::max<int64_t>(1, evaluator_.samples() / 10);
    const auto gain = [&](const Batch& batch, const Tensor& places) {
      const auto q = has_topics(model_) ? nullptr : run_.proposal(batch, random_);
      return estimates_.log_prob().index({places}) -
             particle_estimate(model_, batch, q.get(), particles, random_).cpu();
    };
    std::vector<Tensor> runs;
    for (int64_t done = 0; done < kFewestRuns; done += count)
      runs.push_back(estimates_.measured(0, count, (particles + 31) / 32, gain));
    const Tensor gains = torch::cat(runs);
    const double noise = standard_error(gains);
    found.error = evaluator_.samples() > 1 && std::isfinite(noise) ? mean_width(gains) + 2 * noise : INFINITY;
    if (model_.exact_is_affordable()) {
      const auto shortfall = [&](const Batch& batch, const Tensor& places) {
        return model_.posterior(batch)->log_partition().cpu() - estimates_.log_prob().index({places});
      };
      found.error = std::max(*found.error, mean_width(estimates_.measured(0, estimates_.size(), 1, shortfall)));
    }
    found.reliable = *found.error <= estimates_.tolerance(found.mean);
  }

 private:
  // A guide of many discrete units soon falls several nats behind, and by more under some strategies than others.
  // Annealing those runs from the start makes their curves compare. A continuous latent is dearer to anneal.
  double validation_tolerance(double log_prob) const {
    constexpr double kGrossError = 10, kErrorOfManyUnits = 2;
    if (model_.latent().is_continuous()) return kGrossError * estimates_.tolerance(log_prob);
    return std::max(kGrossError * estimates_.tolerance(0), kErrorOfManyUnits * estimates_.tolerance(log_prob));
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
      return importance_gap(model_, batch, *q, z, estimates_.log_prob().index({places}), samples);
    };
    return mean_width(estimates_.measured(0, estimates_.examples_for(share, fewest_examples, kMostChecked), 1, gaps));
  }

  double importance_error(std::optional<double> pareto_k) {
    // With no moves to look further, weights that rest on about one sample say nothing of how much is missed.
    if (!move_cost_ && mean_of(first_.effective_samples.all().reciprocal()) > 0.5) return INFINITY;
    // The heavier the tail, the more slowly the bias falls, and the more multiples of its last fall are still to come.
    // The range is from runs whose exact scores are known.
    const double multiples = std::clamp(4 * pareto_k.value_or(1) - 1, 1.0, 3.0);
    const double noise = std::sqrt(relative_variance() / static_cast<double>(estimates_.size()));
    return multiples * std::max(0.0, first_.growth.mean()) + (move_cost_ ? missed_by_q(kExamplesForAMean) : 0) +
           2 * noise;
  }

  const Evaluator& evaluator_;
  const Run& run_;
  const Model& model_;
  const FirstEstimates& first_;
  Purpose purpose_;
  Random random_;
  ShuffledEstimates estimates_;
  std::optional<double> move_cost_;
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
