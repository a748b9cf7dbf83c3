#include <lvzoo/core/error.h>
#include <lvzoo/train/comparison/outputs.h>
#include <lvzoo/train/comparison/statistics/folds.h>
#include <lvzoo/train/comparison/statistics/inequalities.h>
#include <lvzoo/train/comparison/statistics/summary.h>
#include <lvzoo/train/report/drawing/chart.h>
#include <lvzoo/train/report/pages.h>
#include <lvzoo/train/report/run_figures.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/run/stored_run.h>
#include <lvzoo/train/store/code_identity.h>

#include <fmt/ranges.h>

#include <ranges>
#include <set>

namespace lvzoo {
namespace {

std::vector<Entry> with_results(std::vector<Entry> entries) {
  for (Entry& entry : entries)
    std::erase_if(entry, [](const Candidate& candidate) { return candidate.results.empty(); });
  std::erase_if(entries, [](const Entry& entry) { return entry.empty(); });
  return entries;
}

std::string values_given(const std::vector<Entry>& entries, const std::string& option) {
  std::vector<std::string> values;
  for (const Entry& entry : entries) {
    const std::string& value = entry.front().given.text(option);
    if (std::ranges::count(values, value) == 0) values.push_back(value);
  }
  return fmt::to_string(fmt::join(values, ", "));
}

// A row looks the same in every comparison. Its strategy has a style of its own, and each number in its options moves
// that by as much, so that the sizes of a grid differ in colour.
size_t style_of(const Registry& registry, const SummaryRow& row) {
  const std::string label = row_label(without_name(row.inference), row.varied.value_or(Varied()));
  const std::string strategy = split(row.inference, ':').front();
  const auto& known = registry.strategies();
  size_t style = std::ranges::find(known, strategy, &StrategySpec::name) - known.begin();
  size_t number = 0;
  for (const unsigned char letter : label.substr(strategy.size())) {
    const bool is_digit = std::isdigit(letter) != 0;
    number = is_digit ? 10 * number + (letter - '0') : 0;
    style += is_digit ? number - number / 10 : letter;
  }
  return style % report::kSeriesStyles;
}

// In the rare case that two rows would look alike, the later label gives way.
void add_styles(const Registry& registry, std::vector<SummaryRow>& rows) {
  std::map<std::pair<int64_t, std::string>, SummaryRow*> by_label;
  for (SummaryRow& row : rows) by_label[{row.group, row.label()}] = &row;
  std::set<std::pair<int64_t, size_t>> taken;
  for (SummaryRow* row : by_label | std::views::values) {
    row->style = style_of(registry, *row);
    while (!taken.emplace(row->group, row->style).second) ++row->style;
  }
}

// Folds and seeds may choose differently, and then a row is no single model.
void add_choices_of_bic(const std::vector<Entry>& entries, SummaryRow& row) {
  std::set<std::string> choices;
  for (const Candidate& candidate : entries | std::views::join) {
    if (candidate.label() != row.label()) continue;
    for (const RunResult& result : candidate.results) {
      if (!result.fit || !result.fit->candidates) continue;
      const CandidateFit& chosen = *std::ranges::find(*result.fit->candidates, true, &CandidateFit::chosen);
      choices.insert(fmt::format("{}{}", chosen.size, chosen.covariance ? ", " + *chosen.covariance : ""));
    }
  }
  row.chosen_by_bic.assign(choices.begin(), choices.end());
}

std::optional<double> geometric_mean_along(const EntryReport& leader, size_t place,
                                           std::optional<double> GradientVariances::* part) {
  double sum = 0;
  double count = 0;
  for (const EpochRecord& record : leader.curves | std::views::join) {
    if (!record.along || place >= record.along->size() || !((*record.along)[place].*part)) continue;
    sum += std::log(*((*record.along)[place].*part));
    ++count;
  }
  return count > 0 ? std::optional(std::exp(sum / count)) : std::nullopt;
}

// A row that was measured along several runs of the grid has no one variance, and gets only the plots.
void add_variances_along(const std::vector<EntryReport>& reports, SummaryRow& row) {
  const auto measures_row = [&](const EntryReport& report) {
    return std::ranges::count(report.audited, row.label()) > 0;
  };
  if (std::ranges::count_if(reports, measures_row) != 1) return;
  const EntryReport& leader = *std::ranges::find_if(reports, measures_row);
  const size_t place = std::ranges::find(leader.audited, row.label()) - leader.audited.begin();
  row.guide_variance_along = geometric_mean_along(leader, place, &GradientVariances::guide_variance);
  row.model_variance_along = geometric_mean_along(leader, place, &GradientVariances::model_variance);
}

}  // namespace

void read_finished_runs(ComparisonPlan& plan) {
  for (Candidate& candidate : plan.entries | std::views::join) {
    if (std::ssize(candidate.results) == candidate.seeds) continue;
    for (int64_t index = 0; index < candidate.seeds; ++index) {
      const std::filesystem::path folder = plan.run(candidate, index).folder;
      if (std::ranges::count(candidate.results, folder.string(), &RunResult::path) > 0 ||
          !std::filesystem::exists(folder / kResultFile))
        continue;
      RunResult& result = candidate.results.emplace_back(read_result(folder));
      result.path = folder.string();
      result.inference = candidate.setup.inference;  // its name may be newer than the run
      if (!plan.settings.grid.empty()) result.varied = candidate.varied_but_for_fold();
      if (candidate.varied.contains("fold")) result.fold = candidate.varied.at("fold");
      if (result.reported()) result.reported()->parts = read_score_parts(folder);
      const RunConfig config = read_config(folder);
      candidate.real_columns = config.names.reals_in_a_row(config.modality, config.size);
      if (!candidate.search) continue;
      const Criterion criterion = RunSettings::parse(candidate.setup.options).training.criterion();
      for (const EpochRecord& record : metrics_if_intact(folder))
        result.best_validation = std::fmin(result.best_validation.value_or(NAN), record.score(criterion));
    }
    std::ranges::sort(candidate.results, {}, &RunResult::seed);
  }
}

const Curve& Reporter::curve_of(const RunResult& run) {
  const auto [place, is_new] = curves_.try_emplace(run.path.value());
  if (is_new) place->second = metrics_if_intact(*run.path);
  return place->second;
}

ComparisonResult Reporter::write_all(const Shown& shown) {
  ComparisonResult comparison = write(shown);
  write_json(plan_.folder / "results.json", serialized(comparison));
  return comparison;
}

ComparisonResult Reporter::write(const Shown& shown) {
  read_finished_runs(plan_);
  std::vector<Entry> entries = with_results(pooled_over_folds(plan_.entries));
  if (entries.empty() && !shown) return {};
  if (entries.empty()) throw InputError(fmt::format("{} holds no finished run yet", plan_.folder.string()));
  const std::vector<Candidate*> ranking = ranked(entries);
  ComparisonResult comparison = summarize(entries, ranking, plan_.settings);
  add_unequal_settings(ranking, comparison.summary);
  add_styles(registry_, comparison.summary);
  comparison.model = values_given(entries, "model");
  comparison.data = values_given(entries, "data");
  comparison.command = command_;
  comparison.code = code_identity();
  comparison.report = (plan_.folder / kReportFile).string();
  if (!plan_.settings.audit_along.empty()) comparison.audit_along = name_of_entry(plan_.settings.audit_along);
  for (const Candidate& candidate : plan_.entries | std::views::join) {
    std::ranges::copy(candidate.results, std::back_inserter(comparison.runs));
    comparison.unfinished_runs += candidate.seeds - std::ssize(candidate.results);
  }

  std::vector<EntryReport> reports;
  for (const Candidate* candidate : ranking) {
    EntryReport& report = reports.emplace_back();
    report.audited = candidate->audited;
    report.by_steps = RunSettings::parse(candidate->setup.options).training.counts_in_steps();
    const EncodedDataset* examples = shown ? shown(*candidate) : nullptr;
    // The table's means leave out failed seeds, so the curves do too.
    for (const RunResult& result : candidate->results) {
      if (!result.ok) continue;
      report.curves.push_back(curve_of(result));
      report.seeds.push_back(result.seed);
      if (examples != nullptr && report.figures.empty())
        report.figures = run_figures(Run::open(registry_, *result.path), *examples);
    }
  }
  for (SummaryRow& row : comparison.summary) {
    add_variances_along(reports, row);
    add_choices_of_bic(plan_.entries, row);
  }

  const std::filesystem::path& folder = plan_.folder;
  const RenderedPage page = comparison_page(comparison, reports);
  write_page(page, folder / kReportFile);
  for (const std::string& name : std::exchange(plots_, {})) {
    if (!page.plots.contains(name)) std::filesystem::remove(folder / kPlotsFolder / name);
  }
  std::ranges::copy(page.plots | std::views::keys, std::back_inserter(plots_));
  write_file(folder / "results.csv", comparison_table(comparison, TableFormat::Csv));
  write_file(folder / "results.md", comparison_table(comparison, TableFormat::Markdown));
  write_file(folder / "results.tex", comparison_table(comparison, TableFormat::Latex));
  write_file(folder / "runs.csv", runs_csv(comparison));
  write_file(folder / "curves.csv", curves_csv(comparison, reports));
  return comparison;
}

}  // namespace lvzoo
