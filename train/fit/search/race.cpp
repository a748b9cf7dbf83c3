#include <lvzoo/train/fit/search/race.h>

namespace lvzoo {

Race::Race(Setup setup, SearchData& data, std::function<bool()> may_continue)
    : setup_(std::move(setup)), data_(&data), may_continue_(std::move(may_continue)) {}

void Race::rank() {
  std::vector<std::pair<bool, double>> keys;
  keys.reserve(starts_.size());
  for (const Start& start : starts_) keys.emplace_back(start.degenerate(), -start.objective());
  ranking_.resize(starts_.size());
  std::iota(ranking_.begin(), ranking_.end(), 0);
  std::ranges::stable_sort(ranking_, {}, [&](size_t index) { return keys[index]; });
}

void Race::run(int64_t starts, int64_t pass_limit) {
  constexpr int64_t kFirstPasses = 8;
  constexpr size_t kFinalists = 2;
  const TrainingSettings budget = RunSettings::parse(setup_.options).training;
  const int64_t most_passes = std::min({pass_limit, budget.epochs, budget.steps > 0 ? budget.steps : pass_limit});
  const auto advance = [&](Start& start, int64_t passes) {
    while (!start.converged() && start.passes() < std::min(passes, most_passes) &&
           (may_continue_() || start.passes() == 0))
      start.take_pass();
  };
  while (std::ssize(starts_) < starts && (starts_.empty() || may_continue_()))
    advance(starts_.emplace_back(setup_, data_->splits(), data_->sample(), starts_.size()), kFirstPasses);

  // A leader that collapses falls back, and a start that was dropped then takes its place.
  size_t kept = starts_.size();
  for (int64_t passes = 2 * kFirstPasses;; passes = std::min(2 * passes, most_passes)) {
    rank();
    kept = std::max(kept / 2, std::min(kFinalists, starts_.size()));
    const auto leaders = std::span(ranking_).first(kept);
    const auto is_done = [&](size_t i) { return starts_[i].converged() || starts_[i].passes() >= most_passes; };
    if (std::ranges::all_of(leaders, is_done) || !may_continue_()) return;
    for (const size_t index : leaders) advance(starts_[index], passes);
  }
}

int64_t Race::starts_at_best() const {
  return std::ranges::count_if(
      starts_, [&](const Start& start) { return std::abs(start.objective() - leader().objective()) < kCloseNats; });
}

}  // namespace lvzoo
