#include <lvzoo/train/comparison/statistics/folds.h>

#include <ranges>

namespace lvzoo {
namespace {

void append(std::vector<float>& to, const std::vector<float>& more) { to.insert(to.end(), more.begin(), more.end()); }

void add_score(Score& all, const Score& more) {
  const double share = static_cast<double>(more.examples) / static_cast<double>(all.examples + more.examples);
  all.nll = (1 - share) * all.nll + share * more.nll;
  for (const auto field : {&Score::elbo, &Score::kl, &Score::nll_error, &Score::baseline_nll, &Score::many_to_one,
                           &Score::sentence_f1, &Score::right_branching_f1, &Score::left_branching_f1}) {
    if (all.*field && more.*field) all.*field = (1 - share) * *(all.*field) + share * *(more.*field);
  }
  if (all.tokens && more.tokens) {
    all.tokens = *all.tokens + *more.tokens;
    const double share_of_tokens = static_cast<double>(*more.tokens) / static_cast<double>(*all.tokens);
    if (all.nll_per_step && more.nll_per_step)
      all.nll_per_step = std::lerp(*all.nll_per_step, *more.nll_per_step, share_of_tokens);
    if (all.perplexity && more.perplexity)
      *all.perplexity *= std::pow(*more.perplexity / *all.perplexity, share_of_tokens);
  }
  all.examples += more.examples;
  append(all.parts.nll, more.parts.nll);
  append(all.parts.negative_elbo, more.parts.negative_elbo);
}

void add_result(RunResult& all, const RunResult& more) {
  all.train_seconds += more.train_seconds;
  all.ok = all.ok && more.ok;
  if (more.stopped_by_budget()) all.stopped = more.stopped;
  std::ranges::copy(more.warnings, std::back_inserter(all.warnings));
  if (all.ok) add_score(all.valid.value(), more.test.value());
}

Candidate first_fold(Candidate row) {
  row.varied = row.varied_but_for_fold();
  for (RunResult& result : row.results) {
    result.valid = std::exchange(result.test, std::nullopt);
    result.train.reset();
    result.fit.reset();
    result.best_validation.reset();  // the luck of one fold's search says little of the others
  }
  return row;
}

void add_fold(Candidate& all, const Candidate& more) {
  const auto of_seed = [&](const RunResult& result) {
    return std::ranges::find(more.results, result.seed, &RunResult::seed);
  };
  std::erase_if(all.results, [&](const RunResult& result) { return of_seed(result) == more.results.end(); });
  for (RunResult& result : all.results) add_result(result, *of_seed(result));
  all.scored_data += more.scored_data;
  if (const auto rates = more.rates()) all.rates_of_other_folds.push_back(*rates);
  if (!all.search || !more.search) return;
  all.search->at_edge = all.search->at_edge || more.search->at_edge;
  std::ranges::copy(more.search->trials, std::back_inserter(all.search->trials));
}

}  // namespace

std::vector<Entry> pooled_over_folds(const std::vector<Entry>& entries) {
  if (!entries.front().front().varied.contains("fold")) return entries;
  std::vector<Entry> pooled;
  for (const Entry& entry : entries) {
    const auto known =
        std::ranges::find(pooled, entry.front().label(), [](const Entry& other) { return other.front().label(); });
    if (known == pooled.end()) {
      std::ranges::transform(entry, std::back_inserter(pooled.emplace_back()), first_fold);
      continue;
    }
    for (size_t rate = 0; rate < entry.size(); ++rate) add_fold((*known)[rate], entry[rate]);
  }
  // Losing to the trivial model on one fold is no loss.
  for (Candidate& row : pooled | std::views::join) {
    for (RunResult& result : row.results) {
      if (!result.ok || !(result.valid->nll <= result.valid->baseline_nll)) continue;
      std::erase_if(result.warnings,
                    [](const Warning& warning) { return warning.kind == WarningKind::WorseThanBaseline; });
    }
  }
  return pooled;
}

}  // namespace lvzoo
