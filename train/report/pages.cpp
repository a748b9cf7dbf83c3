#include <lvzoo/train/report/fields.h>
#include <lvzoo/train/report/figures.h>
#include <lvzoo/train/report/pages.h>
#include <lvzoo/train/report/plots.h>
#include <lvzoo/train/report/summaries.h>

#include <algorithm>

namespace lvzoo::report {
namespace {

// One line of a plot: the mean of these curves.
struct Track {
  std::string name;
  Style style;
  std::vector<const Json*> curves;
};

// Returns whether the curves had anything to plot.
bool add_plot(Section& section, const std::vector<Track>& tracks, const char* x, const char* y, CurvePlot plot) {
  plot.x_title = std::string_view(x) == "epoch" ? "epoch" : "seconds of training";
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
  for (const auto& [key, title] : {std::pair{"guide_variance", "Guide"}, std::pair{"model_variance", "Model"}}) {
    add_plot(section, tracks, "epoch", key, {.title = title, .y_title = "variance", .scale = CurveScale::Logarithmic});
  }
  add_section(page, std::move(section), tracks);
}

std::string on_data(const Json& document) {
  const std::string data = text(document, "data");
  return data.empty() ? "" : " on " + data;
}

std::string provenance(const Json& result) {
  const std::string version = text(result, "version");
  const std::string hash = text(result, "data_hash");
  return "Made by lvzoo" + (version.empty() ? "" : " " + version) + (hash.empty() ? "" : " · data hash " + hash);
}

std::vector<Fact> run_facts(const Json& run) {
  const Json& result = field(run, "result");
  const bool tested = field(result, "test").is_object();
  const Json& score = field(result, tested ? "test" : "valid");
  const auto vocabulary = number(result, "vocabulary_size");
  std::vector<Fact> facts{
      {fmt::format("{} nll ({})", tested ? "test" : "validation", nll_method(score)), fixed(number(score, "nll"), 2)},
      {"true model's nll", fixed(number(run, "true_nll"), 2)},
      {"perplexity", fixed(number(score, "perplexity"), 1)},
      {"epochs", whole(number(result, "epochs"))},
      {"best epoch", whole(number(result, "best_epoch"))},
      {"steps", whole(number(result, "steps"))},
      {"seconds of training", fixed(number(result, "train_seconds"), 1)},
      {"parameters", whole(number(result, "parameters"))},
      {"vocabulary", vocabulary.value_or(0) > 0 ? whole(vocabulary) : ""}};
  std::erase_if(facts, [](const Fact& fact) { return fact.value.empty(); });
  return facts;
}

// The run's own figures, and the KL of each dimension unless one of them shows it.
std::vector<Panel> run_panels(const Json& run) {
  auto panels = figure_panels(field(run, "figures"));
  if (std::ranges::any_of(panels, [](const Panel& panel) { return panel.title.find("KL") != std::string::npos; })) {
    return panels;
  }
  const Json& result = field(run, "result");
  const Json& score = field(result, field(result, "test").is_object() ? "test" : "valid");
  const Json bars{{"kind", "bars"},
                  {"title", "KL by dimension"},
                  {"caption", "A dimension near 0 carries nothing about the input."},
                  {"x", "latent dimension"},
                  {"y", "KL (nats)"},
                  {"values", list(score, "kl_by_dimension")}};
  for (auto& panel : figure_panels(Json::array({bars}))) panels.push_back(std::move(panel));
  return panels;
}

const Json& entry_named(const Json& comparison, const std::string& name) {
  static const Json absent;
  for (const auto& entry : list(comparison, "entries")) {
    if (text(entry, "inference") == name) return entry;
  }
  return absent;
}

// The table's means leave out failed seeds, so the curves do too.
std::vector<const Json*> finished_curves(const Json& comparison, const Json& row) {
  const std::string name = text(row, "inference");
  const bool has_grid = !list(comparison, "lr_grid").empty();
  std::vector<bool> failed;
  for (const auto& run : list(comparison, "runs")) {
    if (text(run, "inference") != name || (has_grid && field(run, "lr") != field(row, "lr"))) continue;
    failed.push_back(text(run, "status") == "failed");
  }
  const Json& curves = list(entry_named(comparison, name), "curves");
  std::vector<const Json*> finished;
  for (size_t seed = 0; seed < curves.size(); ++seed) {
    if (failed.size() == curves.size() && failed[seed]) continue;
    if (!list(curves[seed]).empty()) finished.push_back(&curves[seed]);
  }
  return finished;
}

std::string comparison_lead(const Json& comparison) {
  const Json& rows = list(comparison, "summary");
  if (rows.empty() || !number(rows.front(), "nll_mean")) return "No entry finished with a finite nll.";
  const Json& best = rows.front();
  std::string lead = fmt::format("{} {} {} nll of {} nats ({}).", text(best, "inference"),
                                 rows.size() > 1 ? "ranks first, with a" : "reaches a", scored_split(comparison),
                                 fixed(number(best, "nll_mean"), 2), nll_method(best));
  const auto tied =
      std::count_if(rows.begin() + 1, rows.end(), [](const Json& row) { return flag(row, "tied_with_best"); });
  if (tied > 0) lead += fmt::format(" {} cannot be told apart from it.", counted(tied, "other"));
  return lead;
}

void add_ranking_section(Page& page, const Json& comparison) {
  const auto true_nll = number(comparison, "true_nll");
  Section section{.title = "Ranking",
                  .table = ranking_table(comparison),
                  .row_plots = interval_strips(list(comparison, "summary"), true_nll)};
  for (size_t row = 0; row < section.table.rows(); ++row) {
    section.row_keys.push_back(series_key(series_style(row), false));
  }
  if (true_nll && !section.row_plots.empty()) section.table.notes.front() += " The dashed line is the true model.";
  add_section(page, std::move(section));
}

void add_learning_section(Page& page, const std::vector<Track>& tracks, std::optional<double> true_nll) {
  Section section{.title = "Learning curves", .caption = "Early values may lie off the plot."};
  if (std::ranges::any_of(tracks, [](const Track& track) { return track.curves.size() > 1; })) {
    section.caption += " Each line is a mean over seeds, in which a seed that has stopped keeps its last value.";
  }
  for (const auto& [x, title] : {std::pair{"epoch", "By epoch"}, std::pair{"seconds", "By time"}}) {
    if (!add_plot(section, tracks, x, "valid_nll",
                  {.title = title, .y_title = "validation nll (nats)", .true_nll = true_nll})) {
      add_plot(section, tracks, x, "train_objective", {.title = title, .y_title = "training objective"});
    }
  }
  add_section(page, std::move(section), tracks);
}

}  // namespace
}  // namespace lvzoo::report

namespace lvzoo {

using namespace report;

std::string run_page(const Json& run) {
  const Json& result = field(run, "result");
  Page page{.kind = "run",
            .title = text(result, "model") + on_data(run),
            .lead = fmt::format("Inference by {}, seed {}.", text(result, "inference"), text(result, "seed")),
            .command = text(run, "command"),
            .facts = run_facts(run),
            .footer = provenance(result)};
  if (const std::string stopped = text(result, "stopped"); text(result, "status") == "failed") {
    page.alerts.push_back("This run failed: " + stopped);
  } else if (!stopped.empty()) {
    page.lead += " Stopped: " + stopped + (stopped.back() == '.' ? "" : ".");
  }
  for (const auto& warning : list(run, "warnings")) page.alerts.push_back(text(warning));

  const auto restarts = restarts_of(field(run, "curve"));
  std::vector<Track> tracks;
  tracks.reserve(restarts.size());
  for (const auto& restart : restarts) {
    const std::string name = restarts.size() > 1 ? "restart " + text(restart.front(), "restart") : "";
    tracks.push_back({name, series_style(tracks.size()), {&restart}});
  }
  const CurvePlot nll{.title = "Validation nll", .y_title = "nats per example", .true_nll = number(run, "true_nll")};
  Section progress{.title = "Learning curve", .caption = "Early values may lie off the plot.", .small = true};
  add_plot(progress, tracks, "epoch", "valid_nll", nll);
  Section learning{.title = "Training"};
  add_plot(learning, tracks, "seconds", "valid_nll", nll);
  add_plot(learning, tracks, "epoch", "train_objective", {.title = "Training objective", .y_title = "objective"});
  add_plot(learning, tracks, "epoch", "valid_elbo", {.title = "Validation ELBO", .y_title = "nats per example"});
  add_plot(learning, tracks, "epoch", "valid_kl",
           {.title = "Validation KL", .y_title = "nats per example", .scale = CurveScale::Full});

  add_section(page, {.title = "Scores", .table = score_table(result), .small = true});
  add_section(page, std::move(progress), tracks);
  add_section(page, std::move(learning), tracks);
  add_variance_section(page, tracks);
  add_section(page, {.title = "What the model learned", .panels = run_panels(run)});
  return render(page);
}

std::string comparison_page(const Json& comparison) {
  const Json& rows = list(comparison, "summary");
  const Json& runs = list(comparison, "runs");
  Page page{.kind = "comparison",
            .title = "Inference methods for " + text(comparison, "model") + on_data(comparison),
            .lead = comparison_lead(comparison),
            .command = text(comparison, "command"),
            .footer = provenance(runs.empty() ? Json() : runs.front())};
  add_ranking_section(page, comparison);

  std::vector<Track> tracks;
  for (size_t rank = 0; rank < rows.size(); ++rank) {
    Track track{text(rows[rank], "inference"), series_style(rank), finished_curves(comparison, rows[rank])};
    if (!track.curves.empty()) tracks.push_back(std::move(track));
  }
  add_learning_section(page, tracks, number(comparison, "true_nll"));
  add_variance_section(page, tracks);

  for (const auto& row : rows) {
    const std::string name = text(row, "inference");
    const Json& figures = list(entry_named(comparison, name), "figures");
    // A pair of narrow pictures stays legible at half the width, which puts more entries in view at once.
    const auto is_narrow = [](const Json& figure) {
      return text(figure, "kind") == "images" &&
             number(figure, "columns").value_or(1) * number(figure, "width").value_or(1) <= 200;
    };
    const bool small = figures.size() <= 2 && std::all_of(figures.begin(), figures.end(), is_narrow);
    add_section(page, {.title = name, .panels = figure_panels(figures), .small = small});
  }
  return render(page);
}

std::string audit_page(const Json& audit) {
  const Json& estimators = list(audit, "estimators");
  Page page{.kind = "audit",
            .title = "Gradient estimators for " + text(audit, "model") + on_data(audit),
            .lead = counted(estimators.size(), "estimator") + " measured at the same parameters",
            .command = text(audit, "command"),
            .footer = provenance(audit)};
  if (const auto examples = number(audit, "examples")) page.lead += ", on " + counted(*examples, "example");
  if (const auto repeats = number(audit, "repeats")) page.lead += ", with " + counted(*repeats, "repeat");
  page.lead += ".";
  add_section(page, {.title = "The guide's gradient", .panels = estimator_panels(estimators, "guide")});
  add_section(page, {.title = "The model's gradient", .panels = estimator_panels(estimators, "model")});
  add_section(page, {.title = "Measurements", .table = gradient_table(audit)});
  return render(page);
}

}  // namespace lvzoo
