#include <lvzoo/train/results/convergence.h>

#include <fmt/format.h>

namespace lvzoo {

std::optional<Warning> unconverged(const RunResult& result, const Curve& curve, Criterion criterion,
                                   bool tests_convergence) {
  constexpr double kNegligible = 1e-4;  // as a share of the score
  if (curve.empty() || !result.stopped_by_budget()) return std::nullopt;
  Warning warning{WarningKind::Unconverged,
                  fmt::format("the run was still improving when its budget ended; raise --{}", result.stopped)};
  std::vector<double> scores;  // of the last restart; lower is better
  for (const EpochRecord& record : curve) {
    if (record.restart != curve.back().restart) continue;
    scores.push_back(record.valid_accuracy ? -*record.valid_accuracy : record.score(criterion));
  }
  if (scores.size() == 1 && curve.back().share_of_pass) {
    return Warning{
        WarningKind::Unconverged,
        fmt::format("--max-seconds ended inside the first pass, after {:.3g}% of the training examples; raise it",
                    100 * *curve.back().share_of_pass)};
  }
  if (tests_convergence) return warning;
  const auto last_tenth = scores.end() - std::max<int64_t>(1, std::ssize(scores) / 10);
  const double latest = *std::min_element(last_tenth, scores.end());
  if (scores.size() > 1 && latest > *std::min_element(scores.begin(), last_tenth) - kNegligible * std::abs(latest))
    return std::nullopt;
  return warning;
}

}  // namespace lvzoo
