#include <lvzoo/train/report/tables/summaries.h>

#include <fmt/ranges.h>

#include <span>
#include <utility>

namespace lvzoo::report {
namespace {

using Classes = std::span<const ClusterSummary>;

// A line for each quantity, and a column for each class.
class ProfileLines {
 public:
  ProfileLines(Classes classes, const std::string& noun, size_t most_lines)
      : classes_(classes), most_lines_(most_lines) {
    table_.columns = {{noun}, {""}};
    for (const ClusterSummary& each : classes) table_.columns.push_back({each.name, /*numeric=*/true});
  }

  std::vector<double> values(const auto& measure) const {
    std::vector<double> all;
    for (const ClusterSummary& each : classes_) all.push_back(std::optional(std::invoke(measure, each)).value_or(NAN));
    return all;
  }

  void add(const std::string& subject, const std::string& quantity, const std::vector<std::string>& cells) {
    if (table_.rows() >= most_lines_) {
      ++left_out_;
      return;
    }
    table_.columns[0].cells.push_back(std::exchange(subject_, subject) == subject ? "" : subject);
    table_.columns[1].cells.push_back(quantity);
    for (size_t i = 0; i < cells.size(); ++i) table_.columns[i + 2].cells.push_back(cells[i]);
  }

  void add_fixed(const std::string& subject, const std::string& quantity, const auto& measure, int decimals) {
    std::vector<std::string> cells;
    for (const double value : values(measure))
      cells.push_back(value < 1e12 ? fmt::format("{:.{}f}", value, decimals) : "for ever");
    add(subject, quantity, cells);
  }

  Table table() const {
    Table table = table_;
    if (left_out_ > 0) table.notes.push_back(counted(left_out_, "more line") + " are in result.json.");
    return table;
  }

 private:
  Classes classes_;
  size_t most_lines_;
  int64_t left_out_ = 0;
  std::string subject_;
  Table table_;
};

constexpr int kProbabilityDecimals = 4;

void add_means(const ClusterSummary& first, ProfileLines& lines) {
  constexpr double kStepsInADeviation = 50;
  for (size_t i = 0; first.means && i < first.means->size(); ++i) {
    const std::string& column = (*first.means)[i].first;
    const std::vector<double> means =
        lines.values([&](const ClusterSummary& each) { return each.means->at(i).second; });
    const auto deviation_in = [&](const ClusterSummary& each) {
      const auto found = std::ranges::find(*each.deviations, column, &Named<double>::value_type::first);
      return found == each.deviations->end() ? NAN : found->second;
    };
    if (!first.deviations || std::isnan(deviation_in(first))) {
      // The means of bits are probabilities.
      const bool are_shares = std::ranges::max(means) <= 1 && std::ranges::max(means) > 0.01;
      if (are_shares)
        lines.add_fixed(
            column, "mean", [&](const auto& each) { return each.means->at(i).second; }, kProbabilityDecimals);
      if (!are_shares) lines.add(column, "mean", distinguishing(means));
      continue;
    }
    const std::vector<double> deviations = lines.values(deviation_in);
    const double step = std::ranges::min(deviations) / kStepsInADeviation;
    lines.add(column, "mean", distinguishing(means, step));
    lines.add(column, "deviation", distinguishing(deviations, step));
  }
}

void add_answers(const ClusterSummary& first, ProfileLines& lines) {
  for (size_t i = 0; first.probabilities && i < first.probabilities->size(); ++i) {
    const auto& [column, levels] = (*first.probabilities)[i];
    for (size_t level = 0; level < levels.size(); ++level) {
      lines.add_fixed(
          column, levels[level].first,
          [&](const ClusterSummary& each) { return each.probabilities->at(i).second.at(level).second; },
          kProbabilityDecimals);
    }
  }
}

void add_dynamics(Classes all, ProfileLines& lines) {
  if (!all.front().stationary) return;
  lines.add_fixed("probability", "at the start", &ClusterSummary::start, kProbabilityDecimals);
  lines.add_fixed("probability", "stationary", &ClusterSummary::stationary, kProbabilityDecimals);
  lines.add_fixed("duration", "expected steps", &ClusterSummary::duration, 2);
  for (size_t to = 0; all.front().transitions && to < all.size(); ++to) {
    lines.add_fixed(
        "transition", "to " + all[to].name, [&](const ClusterSummary& each) { return each.transitions->at(to); },
        kProbabilityDecimals);
  }
}

Table words_table(const std::vector<ClusterSummary>& classes, const std::string& noun) {
  Table table;
  Columns columns(table, classes);
  columns.text(noun, &ClusterSummary::name);
  columns.numeric("size", [](const ClusterSummary& each) { return std::to_string(each.size); });
  columns.fixed("weight", &ClusterSummary::weight, kProbabilityDecimals);
  columns.fixed("stationary", &ClusterSummary::stationary, kProbabilityDecimals);
  columns.fixed("duration", &ClusterSummary::duration, 2);
  columns.text("most telling",
               [](const ClusterSummary& each) { return fmt::to_string(fmt::join(*each.top_words, " ")); });
  return table;
}

}  // namespace

std::vector<Table> profile_tables(const RunResult& result, size_t most_classes, size_t most_lines) {
  if (result.topics) return {words_table(*result.topics, "topic")};
  const auto& found = result.states ? result.states : result.clusters;
  if (!found) return {};
  const std::string noun = result.states ? "state" : "cluster";
  if (found->front().top_words && !found->front().probabilities) return {words_table(*found, noun)};
  std::vector<Table> tables;
  for (size_t begin = 0; begin < found->size(); begin += most_classes) {
    const Classes classes = Classes(*found).subspan(begin, std::min(most_classes, found->size() - begin));
    ProfileLines lines(classes, noun, most_lines);
    lines.add_fixed("size", "", &ClusterSummary::size, 0);
    if (classes.front().weight) lines.add_fixed("weight", "", &ClusterSummary::weight, kProbabilityDecimals);
    add_dynamics(*found, lines);
    add_means(classes.front(), lines);
    add_answers(classes.front(), lines);
    tables.push_back(lines.table());
  }
  return tables;
}

Table candidates_table(const RunResult& result) {
  Table table;
  if (!result.fit || !result.fit->candidates) return table;
  Columns columns(table, *result.fit->candidates);
  columns.fixed(result.states ? "states" : "components", &CandidateFit::size, 0);
  columns.text("covariance", [](const CandidateFit& each) { return each.covariance.value_or(""); });
  columns.numeric("log-likelihood", [](const CandidateFit& each) { return in_full(each.log_likelihood); });
  columns.fixed("parameters", &CandidateFit::free_parameters, 0);
  columns.numeric("BIC", [](const CandidateFit& each) { return in_full(each.bic); });
  columns.fixed("starts", &CandidateFit::starts, 0);
  columns.text("outcome", [](const CandidateFit& each) {
    return each.chosen ? "chosen" : each.degenerate ? "degenerate" : "";
  });
  return table;
}

std::vector<std::pair<std::string, std::string>> fit_facts(const FitStatistics& fit) {
  return {{"log-likelihood", in_full(fit.log_likelihood)},
          {"free parameters", whole(fit.free_parameters)},
          {"AIC", in_full(fit.aic)},
          {"BIC", in_full(fit.bic)},
          {"entropy", fixed(fit.entropy, 3)},
          {"starts at the best", fit.starts_at_best ? fmt::format("{} of {}", *fit.starts_at_best, fit.starts) : ""}};
}

}  // namespace lvzoo::report

std::string lvzoo::fit_text(const RunResult& result) {
  using namespace report;
  constexpr size_t kClassesAcross = 8, kMostLines = 300;
  std::string text;
  if (const Table candidates = candidates_table(result); candidates.rows() > 0)
    text += "\n" + terminal_text(candidates);
  if (result.fit) {
    text += "\nfit to the training data\n";
    for (const auto& [name, value] : fit_facts(*result.fit)) {
      if (!value.empty()) text += fmt::format("  {:<19} {}\n", name, value);
    }
  }
  if (result.fit && result.fit->starts > 1 && result.fit->starts_at_best == 1)
    text += "Only one start found this fit, so there may be a better one. More --restarts would look further.\n";
  for (const Table& table : profile_tables(result, kClassesAcross, kMostLines))
    text.append("\n").append(terminal_text(table));
  const std::vector<Table> coefficients = estimate_tables(result, kClassesAcross, /*only_coefficients=*/true);
  for (const Table& table : coefficients) text.append("\n").append(terminal_text(table));
  if (result.estimates) text += "\nEvery parameter is in profiles.csv and profiles.tex, with any standard error.\n";
  return text;
}
