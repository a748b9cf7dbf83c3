#include <lvzoo/inference/diagnostics/interval.h>
#include <lvzoo/train/comparison/statistics/verdict.h>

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

double coverage(const VerdictRule& rule, int64_t seeds) {
  return 1 - kErrorRate / static_cast<double>(rule.pairs) * (rule.sequential ? share_of_look(seeds) : 1);
}

// The mean may be anywhere from `lowest` to `highest`, before the interval is put around it.
Verdict verdict_on(double lowest, double highest, double half_width, double margin) {
  if (lowest - half_width >= -margin && highest + half_width <= margin) return Verdict::Equivalent;
  if (lowest > std::max(half_width, margin)) return Verdict::Worse;
  if (-highest > std::max(half_width, margin)) return Verdict::Better;
  return Verdict::Unresolved;
}

}  // namespace

int64_t next_look(int64_t seeds) {
  int64_t look = kSeedsForLocalOptima;
  while (look <= seeds) look += (look + 1) / 2;
  return look;
}

Judgement judge(const PairedDifferences& differences, const VerdictRule& rule) {
  constexpr int64_t kMostSeedsForecast = 500;
  const auto seeds = std::ssize(differences.values);
  const double level = coverage(rule, differences.seeds_tried);
  const auto [mean, half_width] = mean_interval(differences.values, level);
  if (!std::isfinite(half_width)) return {};

  const auto with_doubts = [&](double width) {
    return verdict_on(mean - differences.overstated_by, mean + differences.understated_by, width, rule.margin);
  };
  std::optional<Verdict> verdict = with_doubts(half_width);
  if (verdict != Verdict::Unresolved) return {verdict, half_width};
  if (verdict_on(mean, mean, half_width, rule.margin) != Verdict::Unresolved) verdict.reset();

  // If the mean and the spread stayed as they are.
  const double deviation = half_width / student_quantile(level, seeds - 1) * std::sqrt(seeds);
  const auto following = [&](int64_t count) { return rule.sequential ? next_look(count) : count + 1 + count / 10; };
  for (int64_t more = following(differences.seeds_tried); more <= kMostSeedsForecast; more = following(more)) {
    const double narrower = student_quantile(coverage(rule, more), more - 1) * deviation / std::sqrt(more);
    if (with_doubts(narrower) != Verdict::Unresolved) return {verdict, half_width, more};
  }
  return {verdict, half_width};
}

}  // namespace lvzoo
