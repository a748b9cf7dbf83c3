#include <lvzoo/inference/diagnostics/annealing.h>
#include <lvzoo/models/support/error.h>
#include <lvzoo/train/scoring/checked_likelihood.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

constexpr int64_t kFewestChecked = 8;
constexpr int64_t kPilotExamples = 32;
constexpr double kShareOfTimeForChecks = 0.1;

double mean_of(const Tensor& values) { return values.mean().item<double>(); }

// A check that gave no number has found no bound.
double mean_width(const Tensor& widths) {
  return std::isfinite(mean_of(widths)) ? std::max(0.0, mean_of(widths)) : INFINITY;
}

struct Extrapolation {
  double mean;
  double standard_error;
};

// The mean over all examples of `precise`, which is known for the first few, by its regression on `rough`, which is
// known for all (Cochran 1977, chapter 7).
Extrapolation extrapolate(const Tensor& precise, const Tensor& rough) {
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
    const bool validates = purpose_ == Purpose::Validation || purpose_ == Purpose::AnnealedValidation;
    const bool may_anneal = evaluator_.may_anneal() && move_cost_;
    if (validates && !may_anneal) return;
    if (purpose_ != Purpose::AnnealedValidation) {
      constexpr double kGrossError = 10;
      found.error = importance_error();
      found.reliable = *found.error <= (validates ? kGrossError : 1) * tolerance(found.mean);
      if (found.reliable || !may_anneal) return;
    }
    if (validates) {
      anneal_briefly(found);
      return;
    }
    observer_.note(
        fmt::format("{}: importance sampling may be off by {:.3g} nats, so the score is annealed from the guide",
                    evaluator_.examples().data().name, *found.error));
    anneal_thoroughly(found);
  }

  void check_annealing(CheckedLikelihood& found) {
    const ScoringSettings& settings = run_.settings->scoring;
    const int64_t count = examples_for(kShareOfTimeForChecks / 2, kPilotExamples);
    const Tensor both = sandwich(count, {settings.ais_steps, settings.ais_chains}, /*from_guide=*/false);
    found.ais_steps = settings.ais_steps;
    found.error = mean_width(both.select(1, 1) - both.select(1, 0));
    found.reliable = *found.error <= tolerance(found.mean);
  }

 private:
  int64_t size() const { return std::ssize(order_); }

  double tolerance(double log_prob) const {
    constexpr double kSmallestScale = 20;  // a share of a very small nll would be lost in the check's own noise
    return run_.settings->scoring.score_tolerance * std::max(kSmallestScale, std::abs(log_prob));
  }

  int64_t examples_for(double share, int64_t most) const {
    return std::min(size(),
                    std::clamp<int64_t>(std::llround(share * static_cast<double>(size())), kFewestChecked, most));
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

  double importance_error() {
    constexpr int64_t kMostChecked = 256;
    const int64_t samples = evaluator_.samples();
    // The weights' own spread shows an error that the moves may be too few to find: it is the mean share of the
    // total that a resampled weight holds, beyond the share that equal weights would hold.
    const double held = mean_of(first_.effective_samples.all().reciprocal()) - 1 / static_cast<double>(samples);
    const double from_weights = std::max(0.0, -std::log1p(-held));
    // With no moves to look further, weights that rest on about one sample say nothing of how much is missed.
    if (!move_cost_) return held + 1 / static_cast<double>(samples) > 0.5 ? INFINITY : from_weights;
    const int64_t moves = moves_to_settle(model_);
    const double cost = static_cast<double>(moves) * *move_cost_;
    const int64_t count = examples_for(kShareOfTimeForChecks * static_cast<double>(samples) / cost, kMostChecked);
    const Tensor gaps = measured(0, count, 1, [&](const Batch& batch, const Tensor& places) {
      const auto q = run_.proposal(batch, random_);
      const Latents z = moved_towards_posterior(model_, batch, *q, moves, random_);
      return importance_gap(model_, batch, *q, z, shuffled_.index({places}), samples);
    });
    return std::max(from_weights, mean_width(gaps));
  }

  // The lower and upper bounds of the first examples, [count, 2].
  Tensor sandwich(int64_t count, const AnnealingSettings& settings, bool from_guide) {
    return measured(0, count, settings.chains, [&](const Batch& batch, const Tensor& /*places*/) {
      const auto q = from_guide ? run_.proposal(batch, random_) : nullptr;
      const auto [lower, upper] = annealed_sandwich(model_, batch, settings, random_, q.get());
      return torch::stack({lower, upper}, 1);
    });
  }

  Tensor annealed(int64_t begin, int64_t end, const AnnealingSettings& settings) {
    return measured(begin, end, settings.chains, [&](const Batch& batch, const Tensor& /*places*/) {
      return annealed_estimate(model_, batch, settings, random_, run_.proposal(batch, random_).get());
    });
  }

  void take_annealed(const Tensor& log_prob, const AnnealingSettings& settings, CheckedLikelihood& found) const {
    if (log_prob.isnan().any().item<bool>()) throw Divergence("an annealed score is not a number");
    const Extrapolation all = extrapolate(log_prob, shuffled_);
    found.log_prob.index_put_({torch::tensor(order_).narrow(0, 0, log_prob.size(0))}, log_prob);
    found.mean = all.mean;
    found.mean_stderr = std::hypot(log_prob.std().item<double>() / std::sqrt(size()), all.standard_error);
    found.kind = NllKind::Ais;
    found.samples = settings.chains;
    found.ais_steps = settings.steps;
    found.annealed_examples = log_prob.size(0);
  }

  void anneal_briefly(CheckedLikelihood& found) {
    constexpr AnnealingSettings kBrief{.steps = 32, .chains = 1};
    constexpr double kWork = 1e5;                  // in evaluations of log p(x, z)
    random_ = run_.random("annealed validation");  // the same noise, whether or not a check came first
    const auto affordable = std::llround(kWork / (kBrief.steps * *move_cost_));
    take_annealed(annealed(0, std::min<int64_t>(size(), std::max<int64_t>(kPilotExamples, affordable)), kBrief), kBrief,
                  found);
    found.error.reset();
    found.reliable = true;
  }

  // Finds on a few examples how many steps close the sandwich, and anneals the rest with that many.
  void anneal_thoroughly(CheckedLikelihood& found) {
    constexpr int64_t kChains = 4;
    constexpr int64_t kFewestSteps = 16;
    constexpr int64_t kExamplesAtATime = 64;
    constexpr double kWorkPerAisStep = 40;  // so that where moves are cheap, the limit is four times --ais-steps
    const ScoringSettings& scoring = run_.settings->scoring;
    const int64_t most_steps =
        std::max<int64_t>(1, std::llround(kWorkPerAisStep * static_cast<double>(scoring.ais_steps) / *move_cost_));
    AnnealingSettings settings{std::min(kFewestSteps, most_steps), std::min(kChains, scoring.ais_chains)};
    Tensor log_prob;
    while (true) {
      const Tensor both = sandwich(std::min(size(), kPilotExamples), settings, /*from_guide=*/true);
      log_prob = both.select(1, 0);
      const Tensor widths = both.select(1, 1) - log_prob;
      found.error = mean_width(widths);
      const double wanted =
          tolerance(mean_of(log_prob)) / 4 + (std::isfinite(standard_error(widths)) ? standard_error(widths) : 0);
      if (!(*found.error > wanted) || settings.steps == most_steps) break;
      // The width falls about as the number of steps grows.
      const double growth = std::clamp(1.5 * *found.error / wanted, 2.0, 8.0);
      settings.steps = std::min<int64_t>(most_steps, std::llround(growth * static_cast<double>(settings.steps)));
    }
    const auto is_settled = [&] {
      return purpose_ == Purpose::Mean && log_prob.size(0) > kPilotExamples &&
             extrapolate(log_prob, shuffled_).standard_error <= tolerance(mean_of(log_prob)) / 6;
    };
    while (log_prob.size(0) < size() && !is_settled()) {
      const int64_t done = log_prob.size(0);
      log_prob = torch::cat({log_prob, annealed(done, std::min(size(), done + kExamplesAtATime), settings)});
    }
    take_annealed(log_prob, settings, found);
    found.reliable = *found.error <= tolerance(found.mean);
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
};

}  // namespace

void FirstEstimates::add(const Rows& batch_rows, const Evaluator::Estimate& estimate) {
  rows.insert(rows.end(), batch_rows.begin(), batch_rows.end());
  log_prob.add(estimate.log_prob);
  effective_samples.add(estimate.under_q.effective_samples);
}

CheckedLikelihood check_likelihood(const Evaluator& evaluator, const FirstEstimates& first, Purpose purpose,
                                   Observer& observer) {
  const torch::NoGradGuard no_gradient;
  const Tensor log_prob = first.log_prob.all();
  if (log_prob.isnan().any().item<bool>()) throw Divergence("a held-out score is not a number");
  CheckedLikelihood found{log_prob, mean_of(log_prob), standard_error(log_prob), evaluator.kind(), evaluator.samples()};
  if (!std::isfinite(found.mean)) return found;  // some example is impossible, and there is no mean to check
  switch (evaluator.kind()) {
    case NllKind::Importance:
      Checker(evaluator, first, purpose, observer).check_importance(found);
      break;
    case NllKind::Ais:
      Checker(evaluator, first, purpose, observer).check_annealing(found);
      break;
    case NllKind::Exact:
    case NllKind::Bound:
      break;
  }
  return found;
}

}  // namespace lvzoo
