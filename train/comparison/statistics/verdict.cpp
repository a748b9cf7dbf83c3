#include <lvzoo/inference/diagnostics/interval.h>
#include <lvzoo/train/comparison/statistics/verdict.h>

#include <numeric>

namespace lvzoo {
namespace {

constexpr double kErrorRate = 0.05;

// The share of the error rate that is spent at the first look with at least this many seeds. The shares are 0.2, and
// then 0.4 halved each time, which sum to 1 however long the looks go on.
double share_of_look(int64_t seeds) {
  int look = 0;
  for (int64_t at = next_look(0); at < seeds; at = next_look(at)) ++look;
  return look == 0 ? 0.2 : 0.4 * std::pow(0.5, look - 1);
}

double error_of_a_pair(const VerdictRule& rule, int64_t seeds) {
  return kErrorRate / static_cast<double>(rule.pairs) * (rule.sequential ? share_of_look(seeds) : 1);
}

// Between two optima, a t interval fails up to a quarter more often than it says, so it gets only part of the error.
double coverage(const VerdictRule& rule, int64_t seeds) { return 1 - 0.7 * error_of_a_pair(rule, seeds); }

// The mean may be anywhere from `lowest` to `highest`, before the interval is put around it.
Verdict verdict_on(double lowest, double highest, double half_width, double margin) {
  if (lowest - half_width >= -margin && highest + half_width <= margin) return Verdict::Equivalent;
  if (lowest > std::max(half_width, margin)) return Verdict::Worse;
  if (-highest > std::max(half_width, margin)) return Verdict::Better;
  return Verdict::Unresolved;
}

bool rules_out_luck(const VerdictRule& rule, int64_t seeds) {
  return 2 * std::pow(4.0, -seeds) <= error_of_a_pair(rule, seeds);
}

double variance_of(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return squares / (count - 1);
}

}  // namespace

DataNoise data_noise(const std::vector<std::vector<double>>& differences) {
  if (differences.size() < 2 || differences.front().size() < 2) return {};
  const auto seeds = static_cast<double>(differences.size());
  std::vector<double> means(differences.front().size());
  double within_a_seed = 0;
  for (const std::vector<double>& of_seed : differences) {
    within_a_seed += variance_of(of_seed) / seeds;
    for (size_t part = 0; part < means.size(); ++part) means[part] += of_seed[part] / seeds;
  }
  // With b the variance among parts and e the rest, a seed shows b + e, and the means show b + e / seeds.
  const double among_parts = (seeds * variance_of(means) - within_a_seed) / (seeds - 1);
  return {std::max(0.0, among_parts) / static_cast<double>(means.size()), std::ssize(means)};
}

int64_t fewest_seeds(const VerdictRule& rule) {
  int64_t seeds = 2;
  while (!rules_out_luck(rule, seeds)) ++seeds;
  return seeds;
}

int64_t next_look(int64_t seeds) {
  int64_t look = 5;
  while (look <= seeds) look += (look + 1) / 2;
  return look;
}

Judgement judge(const PairedDifferences& differences, const VerdictRule& rule) {
  constexpr int64_t kMostSeedsForecast = 500, kMostTimesTheData = 1024;
  const DataNoise& data = differences.data;
  const auto from_data = [&](double level) {
    return data.parts > 1 ? student_quantile(level, data.parts - 1) * std::sqrt(data.variance) : 0;
  };
  const double level = coverage(rule, differences.seeds_tried);
  const auto [mean, from_seeds] = mean_interval(differences.values, level);
  Judgement found{.half_width = std::hypot(from_seeds, from_data(level)), .from_seeds = from_seeds};
  if (!std::isfinite(found.half_width)) return {};
  if (data.parts > 1) found.from_data = from_data(level);

  const auto with_doubts = [&](double width) {
    return verdict_on(mean - differences.overstated_by, mean + differences.understated_by, width, rule.margin);
  };
  const Verdict doubting = with_doubts(found.half_width);
  found.verdict = rules_out_luck(rule, differences.seeds_tried) ? doubting : Verdict::Unresolved;
  if (found.verdict != Verdict::Unresolved) return found;
  if (doubting != verdict_on(mean, mean, found.half_width, rule.margin)) found.verdict.reset();

  // If the mean and the spread stayed as they are.
  const double deviation = std::sqrt(variance_of(differences.values));
  const auto following = [&](int64_t count) { return rule.sequential ? next_look(count) : count + 1 + count / 10; };
  for (int64_t more = following(differences.seeds_tried); more <= kMostSeedsForecast; more = following(more)) {
    const double then = coverage(rule, more);
    const double narrower = std::hypot(student_quantile(then, more - 1) * deviation / std::sqrt(more), from_data(then));
    if (!rules_out_luck(rule, more) || with_doubts(narrower) == Verdict::Unresolved) continue;
    found.seeds_needed = more;
    return found;
  }
  // While the seeds are the larger doubt, the mean may yet move out of the data's reach.
  if (from_data(level) < from_seeds || with_doubts(from_data(level)) != Verdict::Unresolved) return found;
  // The seeds are left as much room as the data.
  for (int64_t times = 2; times <= kMostTimesTheData && from_data(level) > 0; times *= 2) {
    if (with_doubts(from_data(level) * std::sqrt(2.0 / static_cast<double>(times))) == Verdict::Unresolved) continue;
    found.times_the_data_needed = times;
    break;
  }
  return found;
}

}  // namespace lvzoo
