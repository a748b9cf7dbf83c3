#include <lvzoo/core/error.h>
#include <lvzoo/core/stopwatch.h>
#include <lvzoo/models/emissions/gaussian.h>
#include <lvzoo/train/fit/search/fit_statistics.h>
#include <lvzoo/train/fit/search/race.h>
#include <lvzoo/train/fit/search/search.h>

#include <fmt/format.h>

#include <list>

namespace lvzoo {
namespace {

int64_t starts_of(const Run& run, const Splits& splits) {
  constexpr int64_t kStarts = 32;
  return run.settings->training.restarts.value_or(has_few_symbols(splits.shape) ? kStarts : 1);
}

// Whether --restarts are raced on the training data, and the last pass is kept. Otherwise each is trained in full, and
// validation data chooses among them and among their epochs, as a model of many words needs.
bool races_starts(const Run& run, const Splits& splits) {
  return has_fit_statistics(*run.model) && (!has_vocabulary(splits.shape.modality) || has_few_symbols(splits.shape)) &&
         run.strategy->is_closed_form() && run.settings->training.patience == 0 && !splits.chooses_by_accuracy();
}

// False once half of --max-seconds is gone.
std::function<bool()> permission_to_continue(const Run& run, Observer& observer) {
  return [&observer, budget = run.settings->training.max_seconds / 2, stopwatch = Stopwatch()] {
    if (observer.should_pause()) throw Paused("stopped while trying starts");
    return budget == 0 || stopwatch.seconds() < budget;
  };
}

Run as_closed_form(const Registry& registry, const Run& run, const Splits& splits) {
  if (run.strategy->is_closed_form()) return run;
  const Setup& setup = run.setup;
  Options options = only(setup.options, setup.model.options);
  for (const char* name : {"seed", "device", "supervised", "max-seconds", "inputs"})
    options.set(name, setup.options.text(name));
  Run by_em = Run::build(resolve(registry, setup.model.name, "em", options), splits.vocabulary, splits.shape);
  if (!by_em.strategy->is_closed_form()) {
    throw InputError(fmt::format("--{} auto needs an emission that has a closed-form EM", setup.undecided().front()));
  }
  return by_em;
}

using CovarianceName = std::optional<std::string>;  // none unless it is `auto`

// One size and covariance.
struct Contender {
  Options decided;
  Race race;
  CandidateFit fit;
  std::optional<Start> refined;  // on all the data, if the race is on a sample
  bool finished = false;

  std::pair<bool, double> rank() const { return {fit.degenerate, std::isnan(fit.bic) ? INFINITY : fit.bic}; }
};

class SizeSearch {
 public:
  SizeSearch(const Run& run, const Splits& splits, Observer& observer)
      : run_(run),
        splits_(splits),
        observer_(observer),
        data_(splits, run),
        may_continue_(permission_to_continue(run, observer)),
        starts_(starts_of(run, splits)),
        free_levels_(splits.train.free_levels()),
        observations_(observations_in(*run.model, splits.train)) {}

  const Contender& choose() {
    sweep();
    observer_.stage("trying starts");
    for (const Contender* settled = nullptr; settled != &best() && may_continue_();) {
      settled = &best();
      challenge(settled->fit.size, settled->fit.covariance);
    }
    best().fit.chosen = true;
    return best();
  }

  std::vector<CandidateFit> candidates() const {
    std::vector<CandidateFit> all;
    std::ranges::transform(contenders_, std::back_inserter(all), &Contender::fit);
    std::ranges::stable_sort(all, {}, &CandidateFit::size);
    return all;
  }

 private:
  const std::string& size_option() const { return run_.setup.model.labelled_option; }
  bool is_undecided(const std::string& name) const { return std::ranges::count(run_.setup.undecided(), name) > 0; }

  std::vector<Contender*> ranked() {
    std::vector<Contender*> all;
    for (Contender& contender : contenders_) all.push_back(&contender);
    std::ranges::stable_sort(all, {}, &Contender::rank);
    return all;
  }

  Contender& best() { return *ranked().front(); }
  int64_t smallest() const { return run_.model->latent().sizes.back(); }
  int64_t largest() const {
    return is_undecided(size_option()) ? std::max(smallest(), std::min(kLargestAutoSize, observations_)) : smallest();
  }

  // A rough fit of ever larger sizes, in ever larger steps, until several in a row bring no gain.
  void sweep() {
    constexpr int kMostMisses = 3;
    int misses = 0;
    for (int64_t size = smallest(); size <= largest() && misses < kMostMisses; size += std::max<int64_t>(1, size / 4)) {
      if (size > smallest() && !may_continue_()) return;
      observer_.stage(is_undecided(size_option()) ? fmt::format("trying {0} {1} of at most {2}, since --{1} is auto",
                                                                size, size_option(), largest())
                                                  : "trying covariances");
      try_size(size, /*skips_laggards=*/true);
      misses = best().fit.size == size ? 0 : misses + 1;
    }
  }

  // Gives all the starts to the leader, to the sizes next to it, and to the best of the rest.
  void challenge(int64_t size, const CovarianceName& covariance) {
    try_size(size, /*skips_laggards=*/false);
    for (int64_t near = std::max(smallest(), size - 1); near <= std::min(largest(), size + 1); ++near)
      finish(screened(near, covariance));
    const std::vector<Contender*> ranking = ranked();
    for (Contender* contender : std::span(ranking).first(std::min<size_t>(2, ranking.size()))) finish(*contender);
  }

  void try_size(int64_t size, bool skips_laggards) {
    if (!is_undecided("covariance")) {
      screened(size, std::nullopt);
      return;
    }
    const int64_t columns = std::ranges::count(splits_.train.data().columns, ValueKind::Real, &DataColumn::kind);
    for (const std::string& covariance :
         distinct_covariances(size, columns, run_.model->emission()->slopes().defined())) {
      if (skips_laggards && columns > 1 && lags(covariance)) continue;
      // A single column has no covariance to choose, and its classes share a variance only if their own collapse.
      if (!screened(size, covariance).fit.degenerate && columns == 1) return;
    }
  }

  // Whether this covariance is so far behind that many more sizes, each gaining as the last did, would not catch up.
  bool lags(const std::string& covariance) {
    constexpr double kSizesAhead = 10;
    std::vector<double> bics;
    for (const Contender& each : contenders_) {
      if (each.fit.covariance == covariance) bics.push_back(each.fit.bic);
    }
    return bics.size() > 3 && bics.back() - best().fit.bic > kSizesAhead * std::max(0.0, bics.end()[-2] - bics.back());
  }

  // The candidate, which gets a quarter of the starts and few passes if it is new.
  Contender& screened(int64_t size, const CovarianceName& covariance) {
    constexpr int64_t kPasses = 64;
    for (Contender& known : contenders_) {
      if (known.fit.size == size && known.fit.covariance == covariance) return known;
    }
    Options decided;
    if (is_undecided(size_option())) decided.set(size_option(), std::to_string(size));
    if (covariance) decided.set("covariance", *covariance);
    Setup setup = run_.setup;
    setup.set(decided);
    contenders_.push_back({decided, Race(setup, data_, may_continue_), {.size = size, .covariance = covariance}});
    Contender& contender = contenders_.back();
    if (decided.values().empty()) {
      finish(contender);
    } else {
      contender.race.run(size == 1 ? 1 : (starts_ + 3) / 4, kPasses);
      measure(contender);
    }
    return contender;
  }

  void finish(Contender& contender) {
    if (std::exchange(contender.finished, true)) return;
    const double before = contender.race.starts() > 0 ? contender.race.leader().objective() : -INFINITY;
    contender.race.run(contender.fit.size == 1 ? 1 : starts_);
    contender.fit.starts = contender.race.starts();
    const bool is_as_before = std::abs(contender.race.leader().objective() - before) < kCloseNats;
    if (!is_as_before || !data_.is_sampled()) measure(contender);
  }

  // A sample favours small models, so BIC is always of all the data.
  void measure(Contender& contender) {
    CandidateFit& fit = contender.fit;
    const Start& leader = contender.race.leader();
    fit.starts = contender.race.starts();
    fit.free_parameters = free_parameters(*leader.run().model, free_levels_);
    if (data_.is_sampled()) {
      fit_to_all(contender);
    } else {
      fit.log_likelihood = leader.log_likelihood();
    }
    fit.bic = bic_of(fit.log_likelihood, fit.free_parameters, observations_);
    fit.degenerate = (contender.refined ? *contender.refined : leader).degenerate();
  }

  // The sample may lack a few far rows that decide the fit. The first start is seeded to see them, so it gets a pass of
  // all the data in which to overtake the sample's winner.
  void fit_to_all(Contender& contender) {
    CandidateFit& fit = contender.fit;
    refine(contender.refined.emplace(contender.race.leader(), data_.all()), fit.free_parameters);
    fit.log_likelihood = contender.refined->log_likelihood();
    if (fit.size == 1 || !may_continue_()) return;
    Start first(contender.race.setup(), splits_, data_.all(), 0);
    first.take_pass();
    if (first.log_likelihood() <= fit.log_likelihood || first.degenerate() > contender.refined->degenerate()) return;
    refine(contender.refined.emplace(std::move(first)), fit.free_parameters);
    fit.log_likelihood = contender.refined->log_likelihood();
  }

  // Until further passes could hardly change the choice.
  void refine(Start& start, int64_t parameters) {
    constexpr int64_t kMostPasses = 10, kPassesAhead = 30;
    constexpr double kNegligibleNats = 0.5;
    const auto [degenerate, best_bic] = ranked().front()->rank();
    while (!start.converged() && start.passes() < kMostPasses && start.last_gain() > kNegligibleNats &&
           may_continue_()) {
      start.take_pass();
      const double within_reach = start.objective() + kPassesAhead * start.last_gain();
      if (!degenerate && bic_of(within_reach, parameters, observations_) > best_bic) return;
    }
  }

  const Run& run_;
  const Splits& splits_;
  Observer& observer_;
  SearchData data_;
  std::function<bool()> may_continue_;
  int64_t starts_, free_levels_, observations_;
  std::list<Contender> contenders_;
};

}  // namespace

Search search(const Registry& registry, const Run& run, const Splits& splits, Observer& observer) {
  const TrainingSettings& training = run.settings->training;
  const bool races = races_starts(run, splits);
  if (run.setup.undecided().empty()) {
    if (!races) return {};
    if (starts_of(run, splits) == 1 || training.epochs == 0) return {.record = {1, 1}};
  }
  const Run by_em = as_closed_form(registry, run, splits);
  SizeSearch sizes(by_em, splits, observer);
  const Contender& chosen = sizes.choose();
  Search found;
  if (races) {
    // The trainer goes the winner's way again, for its learning curve and its budget, unless that way was on a sample.
    found.weights = chosen.refined ? chosen.refined->run().weights() : chosen.race.leader().initial_weights();
    found.record = {chosen.race.starts(), chosen.race.starts_at_best()};
  }
  found.decided = chosen.decided;
  if (sizes.candidates().size() > 1) found.record.candidates = sizes.candidates();
  return found;
}

Run best_of_starts(const Setup& setup, const Splits& splits, Observer& observer) {
  const Run first = Run::build(setup, splits.vocabulary, splits.shape);
  SearchData data(splits, first);
  Race race(first.setup, data, permission_to_continue(first, observer));
  race.run(starts_of(first, splits));
  return race.leader().run();
}

}  // namespace lvzoo
