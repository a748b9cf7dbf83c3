#include <lvzoo/train/report/figures.h>
#include <lvzoo/train/report/numbers.h>
#include <lvzoo/train/report/pages.h>
#include <lvzoo/train/report/plots.h>
#include <lvzoo/train/report/tables/summaries.h>

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

namespace lvzoo::report {
namespace {

// One line of a plot: the mean of these curves.
struct Track {
  std::string name;
  Style style;
  std::vector<Curve> curves;
};

// Returns whether the curves had anything to plot.
bool add_plot(Section& section, const std::vector<Track>& tracks, TimeAxis x, const Measure& y, CurvePlot plot) {
  plot.x_title = x == TimeAxis::Epochs ? "epoch" : "seconds of training";
  std::vector<Series> series;
  series.reserve(tracks.size());
  for (const auto& track : tracks) series.push_back({track.name, track.style, mean_curve(track.curves, x, y)});
  auto panel = curve_panel(plot, std::move(series));
  if (panel) section.panels.push_back(std::move(*panel));
  return panel.has_value();
}

void add_section(Page& page, Section section, const std::vector<Track>& tracks = {}) {
  if (section.panels.empty() && section.table.rows() == 0) return;
  for (const auto& track : tracks) {
    if (!track.name.empty()) section.legend.push_back({track.name, series_key(track.style, true)});
  }
  page.sections.push_back(std::move(section));
}

void add_variance_section(Page& page, const std::vector<Track>& tracks) {
  Section section{.title = "Gradient variance",
                  .caption = "The trace of the gradient's covariance, per example, on a logarithmic axis."};
  for (const auto& [measure, title] :
       {std::pair{&EpochRecord::guide_variance, "Guide"}, std::pair{&EpochRecord::model_variance, "Model"}}) {
    add_plot(section, tracks, TimeAxis::Epochs, measure,
             {.title = title, .y_title = "variance", .scale = CurveScale::Logarithmic});
  }
  add_section(page, std::move(section), tracks);
}

std::string on_data(const std::string& data) { return data.empty() ? "" : " on " + data; }

std::string provenance(const RunResult& result) {
  return "Made by lvzoo" + (result.version.empty() ? "" : " " + result.version) +
         (result.data_hash.empty() ? "" : " · data hash " + result.data_hash);
}

std::vector<Fact> run_facts(const RunResult& result) {
  const Score score = result.on(result.reported_split()).value_or(Score());
  std::vector<Fact> facts{
      {fmt::format("{} nll ({})", split_title(result.reported_split()), nll_method(score.nll_kind, score.samples)),
       fixed(score.nll, 2)},
      {"true model's nll", fixed(result.true_nll, 2)},
      {"perplexity", fixed(score.perplexity, 1)},
      {"epochs", whole(result.epochs)},
      {"best epoch", whole(result.best_epoch)},
      {"steps", whole(result.steps)},
      {"seconds of training", fixed(result.train_seconds, 1)},
      {"parameters", whole(result.parameters)},
      {"vocabulary", result.vocabulary_size > 0 ? whole(result.vocabulary_size) : ""}};
  std::erase_if(facts, [](const Fact& fact) { return fact.value.empty(); });
  return facts;
}

// The run's own figures, and the KL of each dimension.
std::vector<Panel> run_panels(const RunReport& run) {
  std::vector<Figure> figures = run.figures;
  if (const auto& score = run.result.on(run.result.reported_split()); score && score->kl_by_dimension) {
    figures.push_back({"KL by dimension", "A dimension near 0 carries nothing about the input.",
                       Figure::Bars{*score->kl_by_dimension, "latent dimension", "KL (nats)"}});
  }
  return figure_panels(figures);
}

std::string comparison_lead(const ComparisonResult& comparison) {
  const std::vector<SummaryRow>& rows = comparison.summary;
  if (rows.empty() || !finite(rows.front().nll_mean)) return "No entry finished with a finite nll.";
  const SummaryRow& best = rows.front();
  std::string lead = fmt::format("{} {} {} nll of {} nats ({}).", best.inference,
                                 rows.size() > 1 ? "ranks first, with a" : "reaches a", split_title(best.split),
                                 fixed(best.nll_mean, 2), nll_method(best.nll_kind.value(), best.samples));
  std::vector<std::string> tally;
  for (const Verdict verdict : {Verdict::Better, Verdict::Equivalent, Verdict::Worse, Verdict::Unresolved}) {
    const auto count = std::ranges::count(rows, verdict, &SummaryRow::verdict);
    if (count > 0) tally.push_back(fmt::format("{} {}", count, serialized(verdict).get<std::string>()));
  }
  if (!tally.empty()) lead += fmt::format(" Against {}: {}.", comparison.reference, fmt::join(tally, ", "));
  return lead;
}

void add_ranking_section(Page& page, const ComparisonResult& comparison) {
  const auto true_nll = finite(comparison.true_nll);
  Section section{.title = "Ranking",
                  .table = ranking_table(comparison),
                  .row_plots = interval_strips(comparison.summary, true_nll)};
  for (size_t row = 0; row < section.table.rows(); ++row) {
    section.row_keys.push_back(series_key(series_style(row), false));
  }
  if (true_nll && !section.row_plots.empty()) section.table.notes.front() += " The dashed line is the true model.";
  add_section(page, std::move(section));
}

// A pair of narrow pictures stays legible at half the width, which puts more entries in view at once.
bool fits_half_a_row(const std::vector<Figure>& figures) {
  return figures.size() <= 2 && std::ranges::all_of(figures, [](const Figure& figure) {
           const auto* images = std::get_if<Figure::Images>(&figure.content);
           return images != nullptr && images->columns * images->width <= 200;
         });
}

// How the validation nll of these curves was found.
std::string validation_caption(const std::vector<Track>& tracks) {
  std::set<std::string> methods;
  for (const Track& track : tracks) {
    for (const EpochRecord& record : track.curves | std::views::join) {
      if (record.valid_nll_kind) methods.insert(nll_method(*record.valid_nll_kind, record.valid_samples));
    }
  }
  const std::string found = methods.empty() ? "" : fmt::format("Validation nll: {}. ", fmt::join(methods, "; or "));
  return found + "Early values may lie off the plot.";
}

void add_learning_section(Page& page, const std::vector<Track>& tracks, std::optional<double> true_nll) {
  Section section{.title = "Learning curves", .caption = validation_caption(tracks)};
  if (std::ranges::any_of(tracks, [](const Track& track) { return track.curves.size() > 1; })) {
    section.caption += " Each line is a mean over seeds, in which a seed that has stopped keeps its last value.";
  }
  for (const auto& [x, title] : {std::pair{TimeAxis::Epochs, "By epoch"}, std::pair{TimeAxis::Seconds, "By time"}}) {
    if (!add_plot(section, tracks, x, &EpochRecord::valid_nll,
                  {.title = title, .y_title = "validation nll (nats)", .true_nll = true_nll})) {
      add_plot(section, tracks, x, &EpochRecord::train_objective, {.title = title, .y_title = "training objective"});
    }
  }
  add_section(page, std::move(section), tracks);
}

}  // namespace
}  // namespace lvzoo::report

namespace lvzoo {

using namespace report;

std::string run_page(const RunReport& run) {
  const RunResult& result = run.result;
  Page page{.kind = "run",
            .title = result.model + on_data(run.data),
            .lead = fmt::format("Inference by {}, seed {}.", result.inference, result.seed),
            .command = run.command,
            .facts = run_facts(result),
            .footer = provenance(result)};
  if (!result.ok) {
    page.alerts.push_back("This run failed: " + result.stopped);
  } else if (!result.stopped.empty()) {
    page.lead += " Stopped: " + result.stopped + ".";
  }
  for (const Warning& warning : result.warnings.value_or(std::vector<Warning>()))
    page.alerts.push_back(warning.message);

  const auto restarts = restarts_of(run.curve);
  std::vector<Track> tracks;
  tracks.reserve(restarts.size());
  for (const auto& restart : restarts) {
    const std::string name = restarts.size() > 1 ? fmt::format("restart {}", restart.front().restart) : "";
    tracks.push_back({name, series_style(tracks.size()), {restart}});
  }
  const CurvePlot nll{.title = "Validation nll", .y_title = "nats per example", .true_nll = finite(result.true_nll)};
  Section progress{.title = "Learning curve", .caption = validation_caption(tracks), .small = true};
  add_plot(progress, tracks, TimeAxis::Epochs, &EpochRecord::valid_nll, nll);
  Section learning{.title = "Training"};
  add_plot(learning, tracks, TimeAxis::Seconds, &EpochRecord::valid_nll, nll);
  add_plot(learning, tracks, TimeAxis::Epochs, &EpochRecord::train_objective,
           {.title = "Training objective", .y_title = "objective"});
  add_plot(learning, tracks, TimeAxis::Epochs, &EpochRecord::valid_elbo,
           {.title = "Validation ELBO", .y_title = "nats per example"});
  add_plot(learning, tracks, TimeAxis::Epochs, &EpochRecord::valid_kl,
           {.title = "Validation KL", .y_title = "nats per example", .scale = CurveScale::Full});

  add_section(page, {.title = "Scores", .table = score_table(result), .small = true});
  add_section(page, std::move(progress), tracks);
  add_section(page, std::move(learning), tracks);
  add_variance_section(page, tracks);
  add_section(page, {.title = "What the model learned", .panels = run_panels(run)});
  return render(page);
}

std::string comparison_page(const ComparisonResult& comparison, const std::vector<EntryReport>& entries) {
  const std::vector<SummaryRow>& rows = comparison.summary;
  Page page{.kind = "comparison",
            .title = "Inference methods for " + comparison.model + on_data(comparison.data),
            .lead = comparison_lead(comparison),
            .command = comparison.command,
            .footer = provenance(comparison.runs.empty() ? RunResult() : comparison.runs.front())};
  add_ranking_section(page, comparison);

  std::vector<Track> tracks;
  for (size_t rank = 0; rank < entries.size(); ++rank) {
    Track track{rows.at(rank).inference, series_style(rank), entries[rank].curves};
    std::erase_if(track.curves, [](const Curve& curve) { return curve.empty(); });
    if (!track.curves.empty()) tracks.push_back(std::move(track));
  }
  add_learning_section(page, tracks, finite(comparison.true_nll));
  add_variance_section(page, tracks);

  for (size_t rank = 0; rank < entries.size(); ++rank) {
    const std::vector<Figure>& figures = entries[rank].figures;
    add_section(page,
                {.title = rows[rank].inference, .panels = figure_panels(figures), .small = fits_half_a_row(figures)});
  }
  return render(page);
}

std::string audit_page(const AuditResult& audit) {
  Page page{.kind = "audit",
            .title = "Gradient estimators for " + audit.model + on_data(audit.data),
            .lead = fmt::format("{} measured at the same parameters, on {}, with {}.",
                                counted(audit.estimators.size(), "estimator"), counted(audit.examples, "example"),
                                counted(audit.repeats, "repeat")),
            .command = audit.command,
            .footer = provenance({})};
  add_section(page,
              {.title = "The guide's gradient", .panels = estimator_panels(audit.estimators, &EstimatorAudit::guide)});
  add_section(page,
              {.title = "The model's gradient", .panels = estimator_panels(audit.estimators, &EstimatorAudit::model)});
  add_section(page, {.title = "Measurements", .table = gradient_table(audit)});
  return render(page);
}

}  // namespace lvzoo
