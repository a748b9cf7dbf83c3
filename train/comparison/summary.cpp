#include <lvzoo/inference/diagnostics/interval.h>
#include <lvzoo/train/comparison/summary.h>
#include <lvzoo/train/loop/trainer.h>
#include <lvzoo/train/scoring/score.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

bool succeeded(const Json& result) { return result.at("status") == "ok"; }

std::string first_scored(const Json& result, std::initializer_list<const char*> splits) {
  for (const char* split : splits) {
    if (result.contains(split) && result[split].is_object()) return split;
  }
  return "valid";
}

// One figure of every run that succeeded; NaN where a run lacks it.
std::vector<double> column(const Candidate& candidate, const std::string& pointer) {
  std::vector<double> values;
  for (const Json& result : candidate.results) {
    if (!succeeded(result)) continue;
    const Json value = result.value(Json::json_pointer(pointer), Json());
    values.push_back(value.is_number() ? value.get<double>() : NAN);
  }
  return values;
}

int64_t failures(const Candidate& candidate) {
  return std::ssize(candidate.results) - std::ranges::count_if(candidate.results, succeeded);
}

}  // namespace

double Candidate::validation_mean() const {
  std::vector<double> values;
  for (const Json& result : results) {
    if (succeeded(result)) values.push_back(criterion(result[first_scored(result, {"valid", "train"})], recipe));
  }
  return values.empty() ? INFINITY : mean_interval(values).mean;
}

std::vector<Candidate> ranked(const std::vector<std::vector<Candidate>>& entries) {
  std::vector<Candidate> ranking;
  ranking.reserve(entries.size());
  for (const auto& candidates : entries) {
    // A rate at which some seeds diverge must not win on the strength of the survivors.
    ranking.push_back(std::ranges::min(candidates, {},
                                       [](const Candidate& c) { return std::pair(failures(c), c.validation_mean()); }));
  }
  std::ranges::stable_sort(ranking, {}, &Candidate::validation_mean);
  return ranking;
}

Json summarize(const std::vector<Candidate>& ranking) {
  const Candidate& best = ranking.front();
  const auto example = std::ranges::find_if(best.results, succeeded);
  const std::string split =
      example == best.results.end() ? "valid" : first_scored(*example, {"test", "valid", "train"});
  const Json shown = example == best.results.end() ? Json::object() : (*example)[split];

  Json summary = Json::array();
  for (const Candidate& candidate : ranking) {
    const auto mean = [&](const std::string& pointer) {
      return finite_or_null(mean_interval(column(candidate, pointer)).mean);
    };
    const Interval nll = mean_interval(column(candidate, "/" + split + "/nll"));
    std::vector<double> differences;
    for (size_t seed = 0; seed < best.results.size() && &candidate != &best; ++seed) {
      if (!succeeded(candidate.results[seed]) || !succeeded(best.results[seed])) continue;
      differences.push_back(criterion(candidate.results[seed][split], best.recipe) -
                            criterion(best.results[seed][split], best.recipe));
    }
    const Interval difference = mean_interval(differences);
    Json row{{"inference", candidate.recipe.inference},
             {"split", split},
             {"nll_mean", finite_or_null(nll.mean)},
             {"nll_ci95", finite_or_null(nll.half_width)},
             {"nll_kind", shown.value("nll_kind", Json())},
             {"samples", shown.value("samples", Json())},
             {"train_seconds", mean("/train_seconds")},
             {"seeds", std::ssize(candidate.results) - failures(candidate)},
             {"failed", failures(candidate)},
             {"lr", candidate.recipe.options.real("lr")},
             {"valid_nll_mean", mean("/valid/nll")}};
    for (const std::string figure : {"elbo", "kl", "perplexity", "many_to_one"})
      row[figure + "_mean"] = mean(fmt::format("/{}/{}", split, figure));
    row["difference"] = finite_or_null(difference.mean);
    row["difference_ci95"] = finite_or_null(difference.half_width);
    row["tied_with_best"] =
        std::isfinite(difference.half_width) ? Json(std::abs(difference.mean) <= difference.half_width) : Json();
    summary.push_back(row);
  }
  return summary;
}

}  // namespace lvzoo
