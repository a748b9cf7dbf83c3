#include <lvzoo/inference/diagnostics/interval.h>
#include <lvzoo/train/comparison/statistics/summary.h>
#include <lvzoo/train/comparison/statistics/verdict.h>

#include <fmt/format.h>

#include <ranges>
#include <set>

namespace lvzoo {
namespace {

using Results = std::span<const RunResult>;

// Whether models with different numbers of parameters are to be ranked with no validation data. The likelihood of the
// training data would always favour the largest.
bool ranks_by_bic(const std::vector<Entry>& entries) {
  std::set<int64_t> sizes;
  for (const Candidate& candidate : entries | std::views::join) {
    for (const RunResult& result : candidate.results) {
      if (!result.ok) continue;
      if (result.valid || !result.fit) return false;
      sizes.insert(result.fit->free_parameters);
    }
  }
  return sizes.size() > 1;
}

// Entries are held to one criterion, so the ELBO serves only if every model is frozen.
Criterion ranking_criterion(const std::vector<Entry>& entries) {
  if (std::ranges::all_of(entries, [](const Entry& entry) { return entry.front().setup.frozen(); }))
    return Criterion::NegativeElbo;
  return ranks_by_bic(entries) ? Criterion::Bic : Criterion::Nll;
}

// Differences are of the test data where there is any, whatever the ranks are of.
Criterion verdict_criterion(const std::vector<Entry>& entries) {
  const Criterion criterion = ranking_criterion(entries);
  const auto has_test = [](const Candidate& candidate) {
    return std::ranges::any_of(candidate.results, [](const RunResult& result) { return result.test.has_value(); });
  };
  return criterion == Criterion::Bic && std::ranges::any_of(entries | std::views::join, has_test) ? Criterion::Nll
                                                                                                  : criterion;
}

double value_on(SplitName split, Criterion criterion, const RunResult& result) {
  return criterion == Criterion::Bic ? result.fit.value().bic : value_of(criterion, result.on(split).value());
}

// The BIC of a collapsed fit says only how low --min-variance is.
bool is_degenerate(const Candidate& candidate, Criterion criterion) {
  return criterion == Criterion::Bic && std::ranges::any_of(candidate.results, [](const RunResult& result) {
           return result.fit && result.fit->degenerate;
         });
}

int64_t failures(Results results) { return std::ranges::count(results, false, &RunResult::ok); }

// Over the runs that finished.
Interval over_seeds(Results results, const std::function<std::optional<double>(const RunResult&)>& measure) {
  std::vector<double> values;
  for (const RunResult& result : results) {
    if (result.ok) values.push_back(measure(result).value_or(NAN));
  }
  return mean_interval(values);
}

// BIC is of the greatest likelihood, and further seeds are only further starts.
double lowest_bic(Results results) {
  double lowest = INFINITY;
  for (const RunResult& result : results) {
    if (result.ok && result.fit) lowest = std::min(lowest, result.fit->bic);
  }
  return lowest;
}

// Infinite if every run failed.
double validation_mean(Results results, Criterion criterion) {
  if (criterion == Criterion::Bic) return lowest_bic(results);
  const double mean = over_seeds(results, [&](const RunResult& result) {
                        return value_on(result.selection_split(), criterion, result);
                      }).mean;
  return std::isnan(mean) ? INFINITY : mean;
}

// On the seeds that all the entry's rates have run. A rate at which some diverge must not win by its survivors.
Candidate* best_rate(Entry& entry, Criterion criterion) {
  const size_t shared =
      std::ranges::min(entry | std::views::transform([](const Candidate& c) { return c.results.size(); }));
  return &*std::ranges::min_element(entry, {}, [&](const Candidate& candidate) {
    const Results results = Results(candidate.results).first(shared);
    return std::pair(failures(results), validation_mean(results, criterion));
  });
}

// Every pair of candidates that could end up as a row and its reference.
int64_t possible_pairs(const std::vector<Entry>& entries, const std::string& reference) {
  int64_t pairs = 0;
  for (size_t i = 0; i < entries.size(); ++i) {
    const auto compares = [&](const Entry& other) {
      return other.front().scored_data == entries[i].front().scored_data;
    };
    const auto is_named = [&](const Entry& other) { return compares(other) && other.front().answers_to(reference); };
    const bool any_may_lead = std::ranges::none_of(entries, is_named);
    for (size_t j = 0; j < i; ++j) {
      if (compares(entries[j]) && (any_may_lead || is_named(entries[i]) || is_named(entries[j])))
        pairs += std::ssize(entries[i]) * std::ssize(entries[j]);
    }
  }
  return std::max<int64_t>(1, pairs);
}

bool was_cut_short(const Candidate& candidate) {
  return std::ranges::any_of(candidate.results, &RunResult::stopped_by_budget);
}

void add_rates(const Candidate& candidate, SummaryRow& row) {
  row.rate_choice = candidate.rate_choice;
  if (const auto rates = candidate.rates()) row.rates.push_back(*rates);
  for (const Rates& rates : candidate.rates_of_other_folds) {
    if (std::ranges::count(row.rates, rates) == 0) row.rates.push_back(rates);
  }
  std::ranges::sort(row.rates, {}, &Rates::lr);
  if (!candidate.search || candidate.search->trials.empty()) return;
  row.search_at_edge = candidate.search->at_edge;
  row.search_seconds = 0;
  for (const RateTrial& trial : candidate.search->trials) *row.search_seconds += trial.seconds;
}

struct RivalRate {
  Rates rates;
  double lead = 0;
};

// The search has one seed. If the runner-up did better there than the chosen rates then did over the row's seeds, the
// choice may have been luck, and the row might gain as much.
RivalRate rival_rate(const Candidate& candidate) {
  if (!candidate.search) return {};
  const std::vector<RateTrial>& trials = candidate.search->trials;
  const auto chosen = std::ranges::find(trials, candidate.search->chosen, &RateTrial::rates);
  const double over_its_seeds = over_seeds(candidate.results, &RunResult::best_validation).mean;
  RivalRate rival;
  for (const RateTrial& trial : trials) {
    if (chosen != trials.end() && trial.score > chosen->score && over_its_seeds - trial.score > rival.lead)
      rival = {trial.rates, over_its_seeds - trial.score};
  }
  return rival;
}

class Summarizer {
 public:
  Summarizer(const Candidate& best, Criterion criterion) : criterion_(criterion) {
    const auto finished = std::ranges::find(best.results, true, &RunResult::ok);
    if (finished != best.results.end()) split_ = finished->reported_split();
  }

  Interval over_seeds_of(const Candidate& candidate, auto measure) const {
    return over_seeds(candidate.results,
                      [&](const RunResult& result) { return std::invoke(measure, result.on(split_).value()); });
  }

  // 0.5% of the size of the reference's score, to two digits.
  double default_margin(const Candidate& reference) const {
    constexpr double kNegligibleBic = 2;  // Kass and Raftery 1995
    if (criterion_ == Criterion::Bic) return kNegligibleBic;
    const double margin =
        0.005 *
        over_seeds_of(reference, [&](const Score& score) {
          const double steps =
              static_cast<double>(score.tokens.value_or(score.examples)) / static_cast<double>(score.examples);
          return size_in_no_units(value_of(criterion_, score),
                                  reference.real_columns > 0 ? steps * static_cast<double>(reference.real_columns) : 0);
        }).mean;
    if (!std::isnormal(margin)) return 0;
    const double scale = std::pow(10, 1 - std::floor(std::log10(margin)));
    return std::round(margin * scale) / scale;
  }

  SummaryRow means_of(const Candidate& candidate) const {
    const Results results = candidate.results;
    const Interval nll = over_seeds_of(candidate, &Score::nll);
    const Interval elbo = over_seeds_of(candidate, &Score::elbo);
    const Interval valid_nll =
        over_seeds(results, [](const RunResult& result) { return result.valid.value_or(Score()).nll; });
    const auto warned = [&](WarningKind kind) {
      return std::ranges::count_if(results, [&](const RunResult& result) { return result.warns_of(kind); });
    };
    SummaryRow row{.inference = candidate.setup.inference,
                   .split = split_,
                   .nll_mean = nll.mean,
                   .nll_ci95 = nll.half_width,
                   .train_seconds = over_seeds(results, &RunResult::train_seconds).mean,
                   .seeds = std::ssize(results) - failures(results),
                   .failed = failures(results),
                   .lr = candidate.setup.options.real("lr"),
                   .valid_nll_mean = valid_nll.mean,
                   .elbo_mean = elbo.mean,
                   .kl_mean = over_seeds_of(candidate, &Score::kl).mean,
                   .perplexity_mean = over_seeds_of(candidate, &Score::perplexity).mean,
                   .many_to_one_mean = over_seeds_of(candidate, &Score::many_to_one).mean,
                   .sentence_f1_mean = over_seeds_of(candidate, &Score::sentence_f1).mean,
                   .branching_f1 = std::max(over_seeds_of(candidate, &Score::right_branching_f1).mean,
                                            over_seeds_of(candidate, &Score::left_branching_f1).mean),
                   .nll_error_mean = over_seeds_of(candidate, &Score::nll_error).mean,
                   .unconverged = warned(WarningKind::Unconverged),
                   .worse_than_baseline = warned(WarningKind::WorseThanBaseline),
                   .name = name_of_entry(candidate.setup.inference),
                   .elbo_ci95 = elbo.half_width,
                   .valid_nll_ci95 = valid_nll.half_width};
    add_rates(candidate, row);
    row.nll_per_step_mean = over_seeds_of(candidate, &Score::nll_per_step).mean;
    row.at_budget = was_cut_short(candidate);
    if (candidate.setup.options.has("samples")) row.train_samples = candidate.setup.options.integer("samples");
    for (const RunResult& result : results) {
      if (!result.ok) continue;
      if (result.train_samples) row.train_samples = result.train_samples;
      if (row.nll_kind == NllKind::Ais) continue;  // if any seed had to be annealed, the row says so
      row.nll_kind = result.on(split_)->nll_kind;
      row.samples = result.on(split_)->samples;
    }
    if (std::ranges::any_of(results, [](const RunResult& result) { return result.fit.has_value(); })) {
      const auto mean_of = [&](auto FitStatistics::* field) {
        return over_seeds(
                   results,
                   [&](const RunResult& result) { return result.fit ? static_cast<double>(*result.fit.*field) : NAN; })
            .mean;
      };
      row.bic = lowest_bic(results);
      row.log_likelihood = mean_of(&FitStatistics::log_likelihood);
      row.free_parameters = mean_of(&FitStatistics::free_parameters);
    }
    return row;
  }

  void add_verdict(const Candidate& candidate, const Candidate& reference, const VerdictRule& rule,
                   SummaryRow& row) const {
    if (is_degenerate(candidate, criterion_) != is_degenerate(reference, criterion_)) {
      row.no_verdict = "a fit is degenerate, so its BIC means nothing";
      return;
    }
    const PairedDifferences paired = differences(candidate, reference);
    const Interval difference = mean_interval(paired.values);
    const Judgement judgement = judge(paired, rule);
    row.difference = difference.mean;
    row.difference_ci95 = difference.half_width;
    row.verdict = judgement.verdict;
    row.verdict_ci = judgement.half_width;
    row.seeds_ci = judgement.from_seeds;
    row.data_ci = judgement.from_data;
    row.seeds_needed = judgement.seeds_needed;
    row.at_budget = row.at_budget || was_cut_short(reference);
    if (const auto times = judgement.times_the_data_needed) {
      const double examples =
          over_seeds_of(candidate, [](const Score& score) {
            return static_cast<double>(std::ssize(score.parts.nll) == score.examples ? score.examples
                                                                                     : score.tokens.value_or(1));
          }).mean;
      row.examples_needed = *times * std::llround(examples);
    }
    if (judgement.verdict) return;
    if (paired.values.size() < 2) {
      row.no_verdict = "it takes two finished seeds";
    } else if (!std::isfinite(difference.mean)) {
      row.no_verdict = "a score is not finite";
    } else if (failures(candidate.results) + failures(reference.results) > 0) {
      row.no_verdict = "the seeds that failed could change it";
    } else if (const Candidate& doubtful =
                   rival_rate(candidate).lead > rival_rate(reference).lead ? candidate : reference;
               rival_rate(doubtful).lead > std::max(score_error(candidate), score_error(reference))) {
      const auto [rates, lead] = rival_rate(doubtful);
      row.no_verdict = fmt::format(
          "{} might gain {:.2g} nats at a rate of {}{}, which could change it; --lr-grid tries each rate on every seed",
          doubtful.label(), lead, rates.lr, rates.guide_lr ? fmt::format(" (guide {})", *rates.guide_lr) : "");
    } else if (const double error = std::max(paired.overstated_by, paired.understated_by); std::isfinite(error)) {
      row.no_verdict = fmt::format(
          "the scores' own error, of up to {:.2g} nats, could change it; raise --eval-samples or --ais-steps", error);
    } else {
      row.no_verdict = "some scores have an unknown error, because their check failed or they were stored without one";
    }
  }

 private:
  // By how much the candidate's scores may be too high. Estimates of log p(x) err only in that direction.
  double score_error(const Candidate& candidate) const {
    if (criterion_ == Criterion::NegativeElbo) return 0;
    return over_seeds_of(candidate,
                         [](const Score& score) -> double {
                           const bool estimated = score.nll_kind != NllKind::Exact && score.nll_kind != NllKind::Bound;
                           const double error = score.nll_error.value_or(estimated ? INFINITY : 0);
                           return std::isnan(error) ? INFINITY : error;
                         })
        .mean;
  }

  // BIC is of the data at hand, and no estimate for other data.
  std::span<const float> parts_of(const RunResult& result) const {
    if (criterion_ == Criterion::Bic) return {};
    const ScoreParts& parts = result.on(split_).value().parts;
    return criterion_ == Criterion::Nll ? parts.nll : parts.negative_elbo;
  }

  PairedDifferences differences(const Candidate& candidate, const Candidate& reference) const {
    PairedDifferences paired;
    std::vector<std::vector<double>> by_part;
    for (const RunResult& ours : candidate.results) {
      const auto same_seed = std::ranges::find(reference.results, ours.seed, &RunResult::seed);
      if (same_seed == reference.results.end()) continue;
      const RunResult& theirs = *same_seed;
      ++paired.seeds_tried;
      if (!ours.ok || !theirs.ok) continue;
      paired.values.push_back(value_on(split_, criterion_, ours) - value_on(split_, criterion_, theirs));
      const std::span<const float> our_parts = parts_of(ours), their_parts = parts_of(theirs);
      if (our_parts.empty() || our_parts.size() != their_parts.size() ||
          (!by_part.empty() && by_part.front().size() != our_parts.size()))
        continue;
      std::ranges::transform(our_parts, their_parts, std::back_inserter(by_part.emplace_back()), std::minus());
    }
    paired.data = data_noise(by_part);
    // Survivors flatter an entry by an amount that nobody knows.
    paired.overstated_by =
        failures(reference.results) > 0 ? INFINITY : score_error(candidate) + rival_rate(candidate).lead;
    paired.understated_by =
        failures(candidate.results) > 0 ? INFINITY : score_error(reference) + rival_rate(reference).lead;
    return paired;
  }

  Criterion criterion_;
  SplitName split_ = SplitName::Valid;
};

// The options that have one value throughout `group` and not throughout `all`.
Varied distinguishing(std::span<Candidate* const> group, std::span<Candidate* const> all) {
  Varied found = group.front()->varied;
  std::erase_if(found, [&](const auto& item) {
    const auto agrees = [&](const Candidate* row) {
      return row->varied.contains(item.first) && row->varied.at(item.first) == item.second;
    };
    return !std::ranges::all_of(group, agrees) || std::ranges::all_of(all, agrees);
  });
  return found;
}

// `rule` has no margin yet.
void add_group(std::span<Candidate* const> ranking, const CompareSettings& settings, VerdictRule rule,
               ComparisonResult& comparison) {
  const auto named =
      std::ranges::find_if(ranking, [&](const Candidate* row) { return row->answers_to(settings.reference); });
  const Candidate& reference = named != ranking.end() ? **named : *ranking.front();
  const Summarizer summarizer(*ranking.front(), comparison.criterion);
  rule.margin = settings.margin.value_or(summarizer.default_margin(reference));
  DataGroup group{.reference = reference.label(), .margin = rule.margin};
  for (const Candidate* candidate : ranking) {
    SummaryRow& row = comparison.summary.emplace_back(summarizer.means_of(*candidate));
    row.group = std::ssize(comparison.groups);
    if (!settings.grid.empty()) row.varied = candidate->varied;
    if (candidate != &reference) {
      summarizer.add_verdict(*candidate, reference, rule, row);
    } else if (candidate == ranking.front() && row.seeds > 0) {
      row.verdict = Verdict::Best;
    }
    if (const double baseline = summarizer.over_seeds_of(*candidate, &Score::baseline_nll).mean;
        std::isfinite(baseline))
      group.baseline_nll = baseline;
    if (!candidate->results.empty()) group.true_nll = candidate->results.front().true_nll;
  }
  comparison.groups.push_back(std::move(group));
}

}  // namespace

std::vector<Candidate*> ranked(std::vector<Entry>& entries) {
  const Criterion criterion = ranking_criterion(entries);
  std::vector<Candidate*> ranking;
  ranking.reserve(entries.size());
  for (Entry& entry : entries) ranking.push_back(best_rate(entry, criterion));
  std::ranges::stable_sort(ranking, {}, [&](const Candidate* candidate) {
    const auto first_of_group = std::ranges::find(entries, candidate->scored_data,
                                                  [](const Entry& entry) { return entry.front().scored_data; });
    return std::tuple(first_of_group, failures(candidate->results) > 0, is_degenerate(*candidate, criterion),
                      validation_mean(candidate->results, criterion));
  });
  return ranking;
}

ComparisonResult summarize(const std::vector<Entry>& entries, const std::vector<Candidate*>& ranking,
                           const CompareSettings& settings) {
  const VerdictRule rule{.pairs = possible_pairs(entries, settings.reference_is_fixed ? settings.reference : ""),
                         .sequential = !settings.seeds};
  ComparisonResult comparison{.lr_grid = settings.lr_grid,
                              .criterion = verdict_criterion(entries),
                              .automatic_seeds = rule.sequential,
                              .ranked_by_bic = ranking_criterion(entries) == Criterion::Bic};
  if (settings.folds > 0) comparison.folds = settings.folds;
  for (auto first = ranking.begin(); first != ranking.end();) {
    const auto last = std::find_if(first, ranking.end(),
                                   [&](const Candidate* row) { return row->scored_data != (*first)->scored_data; });
    add_group({first, last}, settings, rule, comparison);
    comparison.groups.back().varied = distinguishing({first, last}, ranking);
    first = last;
  }
  const DataGroup& group = comparison.groups.front();
  comparison.reference = group.reference;
  comparison.margin = group.margin;
  comparison.baseline_nll = group.baseline_nll;
  comparison.true_nll = group.true_nll;
  return comparison;
}

bool ask_for_more_seeds(const std::vector<Candidate*>& ranking, const ComparisonResult& summary, int64_t max_seeds) {
  bool asked = false;
  for (size_t rank = 0; rank < ranking.size(); ++rank) {
    const SummaryRow& row = summary.summary[rank];
    if (row.verdict != Verdict::Unresolved && !row.seeds_needed) continue;
    if (!row.seeds_needed && row.data_ci > row.seeds_ci) continue;
    Candidate& reference = **std::ranges::find(ranking, summary.groups[row.group].reference, &Candidate::label);
    const int64_t shared = std::min(std::ssize(ranking[rank]->results), std::ssize(reference.results));
    const int64_t wanted = std::min(next_look(shared), max_seeds);
    asked = asked || wanted > shared;
    for (Candidate* candidate : {ranking[rank], &reference}) candidate->seeds = std::max(candidate->seeds, wanted);
  }
  return asked;
}

}  // namespace lvzoo
