#include <lvzoo/train/report/figures.h>
#include <lvzoo/train/report/tables/summaries.h>
#include <lvzoo/train/report/tracks.h>

#include <fmt/ranges.h>

#include <charconv>
#include <ranges>
#include <set>

namespace lvzoo::report {
namespace {

std::string comparison_lead(const ComparisonResult& comparison) {
  const std::vector<SummaryRow>& rows = comparison.summary;
  if (rows.empty() || !finite(rows.front().nll_mean)) return "No entry finished with a finite nll.";
  const SummaryRow& best = rows.front();
  std::string lead = fmt::format("{} {} {} nll of {} nats ({}).", best.label(),
                                 rows.size() > 1 ? "ranks first, with a" : "reaches a", scored_data_title(comparison),
                                 fixed(best.nll_mean, 2), nll_method(best.nll_kind.value(), best.samples));
  if (comparison.ranked_by_bic)
    lead = fmt::format("{} ranks first, with a BIC of {}.", best.label(), in_full(best.bic));
  std::vector<std::string> tally;
  for (const Verdict verdict : {Verdict::Better, Verdict::Equivalent, Verdict::Worse, Verdict::Unresolved}) {
    const auto count = std::ranges::count(rows, verdict, &SummaryRow::verdict);
    if (count > 0) tally.push_back(fmt::format("{} {}", count, serialized(verdict).get<std::string>()));
  }
  if (!tally.empty())
    lead += fmt::format(" Against {}{}: {}.", comparison.reference, is_at_budget(comparison) ? ", at this budget" : "",
                        fmt::join(tally, ", "));
  return lead;
}

// A pair of narrow pictures stays legible at half the width, which puts more entries in view at once.
bool fits_half_a_row(const std::vector<Figure>& figures) {
  return figures.size() <= 2 && std::ranges::all_of(figures, [](const Figure& figure) {
           const auto* images = std::get_if<Figure::Images>(&figure.content);
           return images != nullptr && images->columns * images->width <= 200;
         });
}

std::optional<double> varied_number(const SummaryRow& row, const std::string& option) {
  if (!row.varied || !row.varied->contains(option)) return NAN;
  const std::string& text = row.varied->at(option);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? finite(value) : std::nullopt;
}

using RowValue = std::function<double(const SummaryRow&)>;

// A series for the rows that differ in `option` alone; none unless it has several values, and all are numbers.
std::vector<Series> series_over(const std::vector<SummaryRow>& rows, const std::string& option, const RowValue& mean,
                                const RowValue& half_width) {
  std::vector<Series> series;
  std::set<double> values;
  for (SummaryRow row : rows) {
    const auto value = varied_number(row, option);
    if (!value) return {};
    if (!std::isfinite(mean(row))) continue;
    if (!std::isnan(*value)) values.insert(*value);
    row.varied->erase(option);
    auto one = std::ranges::find(series, row.label(), &Series::name);
    if (one == series.end()) one = series.insert(one, {row.label(), series_style(row.style)});
    const double arm = finite(half_width(row)).value_or(0);
    one->points.push_back({*value, mean(row)});
    one->lower.push_back({*value, mean(row) - arm});
    one->upper.push_back({*value, mean(row) + arm});
  }
  for (Series& one : series) {
    for (Points* points : {&one.points, &one.lower, &one.upper}) std::ranges::sort(*points, {}, &Point::x);
  }
  return values.size() > 1 ? series : std::vector<Series>();
}

// The sections about the rows that were scored on one set of data.
class GroupSections {
 public:
  GroupSections(const ComparisonResult& whole, const std::vector<EntryReport>& entries, size_t group)
      : whole_(whole), part_(part_of(whole, group)) {
    if (whole.groups.size() > 1) {
      title_suffix_ = ": " + group_title(whole, group);
      file_suffix_ = fmt::format("-data{}", group + 1);
    }
    for (size_t rank = 0; rank < entries.size(); ++rank) {
      if (std::cmp_not_equal(whole.summary.at(rank).group, group)) continue;
      tracks_.push_back(
          {part_.summary[entries_.size()].label(), style_of(whole.summary[rank].label()), entries[rank].curves});
      entries_.push_back(&entries[rank]);
      std::erase_if(tracks_.back().curves, [](const Curve& curve) { return curve.empty(); });
      if (entries[rank].by_steps) counter_ = TimeAxis::Steps;
    }
  }

  void add_to(Page& page) const {
    add(page, ranking());
    add(page, details());
    add(page, grid());
    add(page, learning(), tracks_);
    add(page, variance_section(tracks_, counter_, file_suffix_), tracks_);
    const auto leaders =
        std::ranges::count_if(entries_, [](const EntryReport* entry) { return !entry->audited.empty(); });
    for (size_t rank = 0, leader = 0; rank < entries_.size(); ++rank) {
      if (!entries_[rank]->audited.empty())
        add_variances_along(page, rank, leaders > 1 ? std::to_string(++leader) : "");
    }
  }

  void add_models_to(Page& page) const {
    for (size_t rank = 0; rank < entries_.size(); ++rank) {
      const std::vector<Figure>& figures = entries_[rank]->figures;
      add(page, {.title = tracks_[rank].name, .panels = figure_panels(figures), .small = fits_half_a_row(figures)});
    }
  }

 private:
  // An audited row may have no finished run yet.
  Style style_of(const std::string& label, size_t unranked = 0) const {
    const std::vector<SummaryRow>& rows = whole_.summary;
    const auto row = std::ranges::find(rows, label, &SummaryRow::label);
    return series_style(row == rows.end() ? kSeriesStyles - 1 - unranked : row->style);
  }

  void add(Page& page, Section section, std::vector<Track> tracks = {}) const {
    section.title += title_suffix_;
    std::erase_if(tracks, [](const Track& track) { return track.curves.empty(); });
    if (std::ranges::any_of(tracks, [](const Track& track) { return track.curves.size() > 1; }))
      section.caption +=
          " Each line is a mean over seeds, and its band their range. A seed that has stopped keeps its last value.";
    add_section(page, std::move(section), tracks);
  }

  Section ranking() const {
    const auto true_nll = finite(part_.true_nll);
    Section section{.title = "Ranking, " + conditions_of(part_),
                    .table = ranking_table(part_),
                    .row_plots = interval_strips(part_.summary, true_nll),
                    .plotted_column = 1 + varied_options(part_.summary).size()};
    section.table.columns.resize(section.table.essential_columns);
    for (const SummaryRow& row : part_.summary) section.row_keys.push_back(series_key(series_style(row.style), false));
    if (true_nll && !section.row_plots.empty()) section.table.notes.front() += " The dashed line is the true model.";
    return section;
  }

  // The columns that would make the ranking too wide for a window.
  Section details() const {
    Table table = ranking_table(part_);
    if (table.rows() == 0) return {};
    const auto columns = table.columns.begin();
    table.columns.erase(columns + 1 + std::ssize(varied_options(part_.summary)),
                        columns + static_cast<int64_t>(table.essential_columns));
    table.notes.clear();
    return {.title = "Details", .table = table};
  }

  Section grid() const {
    Section section{.title = "Scores over the grid",
                    .caption = "Means over seeds, with 95% intervals. Choose a value by the validation score."};
    for (const std::string& option : varied_options(part_.summary)) {
      const auto add_panel = [&](SplitName split, const char* stem, double SummaryRow::* mean,
                                 double SummaryRow::* half_width) {
        const std::vector<Series> series = series_over(part_.summary, option, mean, half_width);
        if (series.empty()) return;
        section.panels.push_back(grid_panel({.title = "By " + option,
                                             .x_title = option,
                                             .y_title = split_title(split) + " nll (nats)",
                                             .file_name = fmt::format("{}-nll{}-over-{}", stem, file_suffix_, option)},
                                            series));
      };
      if (part_.ranked_by_bic) {
        section.caption = "Choose a value by BIC, where lower is better. It is that of the best seed.";
        const std::vector<Series> series = series_over(
            part_.summary, option, [](const SummaryRow& row) { return row.bic.value_or(NAN); },
            [](const SummaryRow&) { return 0.0; });
        if (!series.empty())
          section.panels.push_back(grid_panel({.title = "By " + option,
                                               .x_title = option,
                                               .y_title = "BIC",
                                               .file_name = fmt::format("bic{}-over-{}", file_suffix_, option)},
                                              series));
      }
      const SplitName reported = part_.summary.front().split;
      add_panel(SplitName::Valid, "valid", &SummaryRow::valid_nll_mean, &SummaryRow::valid_nll_ci95);
      if (reported == SplitName::Test || (reported == SplitName::Train && !part_.ranked_by_bic))
        add_panel(reported, reported == SplitName::Test ? "test" : "train", &SummaryRow::nll_mean,
                  &SummaryRow::nll_ci95);
    }
    return section;
  }

  Section learning() const {
    Section section{.title = "Learning curves",
                    .caption =
                        "Early values may lie off the plot. Each entry's training objective is its own, and may be a "
                        "bound of several samples or a relaxation."};
    const std::vector<Track> alike = validated_alike(tracks_);
    const auto add_pair = [&](const Measure& measure, const CurvePlot& plot) {
      for (const TimeAxis x : {counter_, TimeAxis::Seconds}) add_plot(section, alike, x, measure, plot);
    };
    add_pair(&EpochRecord::valid_nll, {.title = "Validation nll",
                                       .y_title = validation_title(alike),
                                       .true_nll = finite(part_.true_nll),
                                       .file_name = "valid-nll" + file_suffix_});
    add_pair(&EpochRecord::valid_elbo, {.title = "Validation ELBO",
                                        .y_title = "validation ELBO (nats)",
                                        .rising = true,
                                        .file_name = "valid-elbo" + file_suffix_});
    add_pair(&EpochRecord::train_objective, {.title = "Training objective",
                                             .y_title = "training objective (nats)",
                                             .rising = true,
                                             .file_name = "train-objective" + file_suffix_});
    return section;
  }

  void add_variances_along(Page& page, size_t leader, const std::string& number) const {
    const std::vector<std::string>& labels = entries_[leader]->audited;
    std::vector<Track> tracks;
    for (size_t place = 0; place < labels.size(); ++place) {
      Track& track = tracks.emplace_back(Track{labels[place], style_of(labels[place], place), tracks_[leader].curves});
      for (EpochRecord& record : track.curves | std::views::join) {
        const GradientVariances found =
            record.along && place < record.along->size() ? (*record.along)[place] : GradientVariances();
        record.model_variance = found.model_variance;
        record.guide_variance = found.guide_variance;
      }
    }
    Section section = variance_section(tracks, counter_, "-along" + number + file_suffix_);
    section.title += " along " + tracks_[leader].name;
    section.caption += " All are measured at the same parameters.";
    add(page, std::move(section), tracks);
  }

  const ComparisonResult& whole_;
  ComparisonResult part_;
  std::vector<const EntryReport*> entries_;
  std::vector<Track> tracks_;  // one for each entry
  TimeAxis counter_ = TimeAxis::Epochs;
  std::string title_suffix_, file_suffix_;
};

}  // namespace
}  // namespace lvzoo::report

lvzoo::RenderedPage lvzoo::comparison_page(const ComparisonResult& comparison,
                                           const std::vector<EntryReport>& entries) {
  using namespace report;
  const size_t groups = std::max<size_t>(1, comparison.groups.size());
  Page page{.kind = "comparison",
            .title = "Inference methods for " + comparison.model + on_data(comparison.data),
            .lead = groups > 1 ? fmt::format(
                                     "The rows were scored on {} different sets of data, and compare only within each.",
                                     groups)
                               : comparison_lead(comparison),
            .command = comparison.command,
            .footer = provenance(comparison.runs.empty() ? RunResult() : comparison.runs.front())};
  if (comparison.unfinished_runs > 0)
    page.alerts.push_back(fmt::format("This comparison is not finished: it has {} still to do.",
                                      counted(static_cast<double>(comparison.unfinished_runs), "run")));
  if (groups > 1) add_section(page, {.title = "Overview", .table = overview_table(comparison)});
  std::vector<GroupSections> sections;
  for (size_t group = 0; group < groups; ++group) sections.emplace_back(comparison, entries, group).add_to(page);
  for (const GroupSections& group : sections) group.add_models_to(page);
  return {render(page), render_plots(page)};
}
