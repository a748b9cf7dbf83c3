#include <lvzoo/train/report/estimator_plots.h>
#include <lvzoo/train/report/figures.h>
#include <lvzoo/train/report/numbers.h>
#include <lvzoo/train/report/pages.h>
#include <lvzoo/train/report/tables/summaries.h>
#include <lvzoo/train/report/tracks.h>
#include <lvzoo/train/store/folder.h>

#include <fmt/ranges.h>

#include <algorithm>

namespace lvzoo::report {
namespace {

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
      {"seconds in all", fixed(result.total_seconds, 1)},
      {"parameters", result.fit ? "" : whole(result.parameters)},
      {"vocabulary", result.vocabulary_size > 0 ? whole(result.vocabulary_size) : ""}};
  if (result.fit) {
    for (const auto& [name, value] : fit_facts(*result.fit)) facts.push_back({name, value});
  }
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
  for (const Warning& warning : result.warnings) page.alerts.push_back(warning.message);

  const auto restarts = restarts_of(run.curve);
  std::vector<Track> tracks;
  tracks.reserve(restarts.size());
  for (const auto& restart : restarts) {
    const std::string name = restarts.size() > 1 ? fmt::format("restart {}", restart.front().restart) : "";
    tracks.push_back({name, series_style(tracks.size()), {restart}});
  }
  const TimeAxis counter = run.by_steps ? TimeAxis::Steps : TimeAxis::Epochs;
  tracks = validated_alike(std::move(tracks));
  const CurvePlot nll{
      .title = "Validation nll", .y_title = validation_title(tracks), .true_nll = finite(result.true_nll)};
  Section progress{.title = "Learning curve", .caption = "Early values may lie off the plot.", .small = true};
  add_plot(progress, tracks, counter, &EpochRecord::valid_nll, nll);
  Section learning{.title = "Training"};
  add_plot(learning, tracks, TimeAxis::Seconds, &EpochRecord::valid_nll, nll);
  add_plot(learning, tracks, counter, &EpochRecord::train_objective,
           {.title = "Training objective", .y_title = "objective", .rising = true});
  add_plot(learning, tracks, counter, &EpochRecord::valid_elbo,
           {.title = "Validation ELBO", .y_title = "nats per example", .rising = true});
  add_plot(learning, tracks, counter, &EpochRecord::valid_kl,
           {.title = "Validation KL", .y_title = "nats per example", .scale = CurveScale::Full});

  constexpr size_t kClassesAcross = 12, kMostLines = 2000;
  for (Table& table : profile_tables(result, kClassesAcross, kMostLines))
    add_section(page, {.title = result.states ? "States" : "Clusters", .table = std::move(table)});
  for (Table& table : estimate_tables(result, kClassesAcross, /*only_coefficients=*/false))
    add_section(page, {.title = "Estimates", .table = std::move(table), .small = true});
  add_section(page, {.title = "Candidates", .table = candidates_table(result)});
  add_section(page, {.title = "Scores", .table = score_table(result), .small = true});
  add_section(page, std::move(progress), tracks);
  add_section(page, std::move(learning), tracks);
  add_section(page, variance_section(tracks, counter), tracks);
  add_section(page, {.title = "What the model learned", .panels = run_panels(run)});
  return render(page);
}

RenderedPage audit_page(const AuditResult& audit) {
  Page page{.kind = "audit",
            .title = "Gradient estimators for " + audit.model + on_data(audit.data),
            .lead = fmt::format("{} measured at the same parameters, on {}, with {}.",
                                counted(audit.estimators.size(), "estimator"), counted(audit.examples, "example"),
                                counted(audit.repeats, "repeat")),
            .command = audit.command,
            .footer = provenance({})};
  add_section(page, {.title = "The guide's gradient",
                     .panels = estimator_panels(audit.estimators, &EstimatorAudit::guide, "audit-guide-")});
  add_section(page, {.title = "The model's gradient",
                     .panels = estimator_panels(audit.estimators, &EstimatorAudit::model, "audit-model-")});
  add_section(page, {.title = "Measurements", .table = gradient_table(audit)});
  return {render(page), render_plots(page)};
}

void write_page(const RenderedPage& page, const std::filesystem::path& path) {
  write_file(path, page.html);
  const std::filesystem::path folder = path.parent_path() / kPlotsFolder;
  if (!page.plots.empty()) std::filesystem::create_directories(folder);
  for (const auto& [name, svg] : page.plots) write_file(folder / name, svg);
}

}  // namespace lvzoo
