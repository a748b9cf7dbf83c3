#include <lvzoo/inference/diagnostics/interval.h>
#include <lvzoo/train/comparison/summary.h>

namespace lvzoo {
namespace {

Criterion criterion_of(const Candidate& candidate) {
  return candidate.recipe.frozen() ? Criterion::NegativeElbo : Criterion::Nll;
}

int64_t failures(const Candidate& candidate) { return std::ranges::count(candidate.results, false, &RunResult::ok); }

// Over the runs that finished.
Interval over_seeds(const Candidate& candidate, const std::function<std::optional<double>(const RunResult&)>& measure) {
  std::vector<double> values;
  for (const RunResult& result : candidate.results) {
    if (result.ok) values.push_back(measure(result).value_or(NAN));
  }
  return mean_interval(values);
}

// Infinite if every run failed.
double validation_mean(const Candidate& candidate) {
  const double mean = over_seeds(candidate, [&](const RunResult& result) {
                        return value_of(criterion_of(candidate), result.on(result.selection_split()).value());
                      }).mean;
  return std::isnan(mean) ? INFINITY : mean;
}

}  // namespace

std::vector<Candidate> ranked(const std::vector<std::vector<Candidate>>& entries) {
  std::vector<Candidate> ranking;
  ranking.reserve(entries.size());
  for (const auto& candidates : entries) {
    // A rate at which some seeds diverge must not win on the strength of the survivors.
    ranking.push_back(std::ranges::min(candidates, {},
                                       [](const Candidate& c) { return std::pair(failures(c), validation_mean(c)); }));
  }
  std::ranges::stable_sort(ranking, {}, validation_mean);
  return ranking;
}

std::vector<SummaryRow> summarize(const std::vector<Candidate>& ranking) {
  const Candidate& best = ranking.front();
  const auto example = std::ranges::find(best.results, true, &RunResult::ok);
  const SplitName split = example == best.results.end() ? SplitName::Valid : example->reported_split();

  std::vector<SummaryRow> summary;
  for (const Candidate& candidate : ranking) {
    const auto measured = [&](auto measure) {
      return over_seeds(candidate, [&](const RunResult& result) { return result.on(split).value().*measure; });
    };
    std::vector<double> differences;
    for (size_t seed = 0; seed < best.results.size() && &candidate != &best; ++seed) {
      if (!candidate.results[seed].ok || !best.results[seed].ok) continue;
      differences.push_back(value_of(criterion_of(best), candidate.results[seed].on(split).value()) -
                            value_of(criterion_of(best), best.results[seed].on(split).value()));
    }
    const Interval nll = measured(&Score::nll);
    const Interval difference = mean_interval(differences);
    SummaryRow row{
        .inference = candidate.recipe.inference,
        .split = split,
        .nll_mean = nll.mean,
        .nll_ci95 = nll.half_width,
        .train_seconds = over_seeds(candidate, &RunResult::train_seconds).mean,
        .seeds = std::ssize(candidate.results) - failures(candidate),
        .failed = failures(candidate),
        .lr = RunSettings::parse(candidate.recipe.options).training.lr,
        .valid_nll_mean =
            over_seeds(candidate, [](const RunResult& result) { return result.valid.value_or(Score()).nll; }).mean,
        .elbo_mean = measured(&Score::elbo).mean,
        .kl_mean = measured(&Score::kl).mean,
        .perplexity_mean = measured(&Score::perplexity).mean,
        .many_to_one_mean = measured(&Score::many_to_one).mean,
        .difference = difference.mean,
        .difference_ci95 = difference.half_width};
    if (example != best.results.end()) {
      row.nll_kind = example->on(split)->nll_kind;
      row.samples = example->on(split)->samples;
    }
    if (std::isfinite(difference.half_width)) row.tied_with_best = std::abs(difference.mean) <= difference.half_width;
    summary.push_back(row);
  }
  return summary;
}

}  // namespace lvzoo
