#include <lvzoo/train/report/tables/summaries.h>
#include <lvzoo/train/report/tracks.h>

#include <fmt/ranges.h>

#include <ranges>
#include <set>

namespace lvzoo::report {

void add_plot(Section& section, const std::vector<Track>& tracks, TimeAxis x, const Measure& y, CurvePlot plot) {
  const std::string unit = x == TimeAxis::Epochs ? "epoch" : x == TimeAxis::Steps ? "step" : "seconds";
  plot.x_title = x == TimeAxis::Seconds ? "seconds of training" : unit;
  if (!plot.file_name.empty()) plot.file_name += "-by-" + unit;
  std::vector<Series> series;
  for (const Track& track : tracks) {
    Series& one = series.emplace_back(mean_curve(track.curves, x, y));
    one.name = track.name;
    one.style = track.style;
  }
  if (auto panel = curve_panel(plot, std::move(series))) section.panels.push_back(std::move(*panel));
}

void add_section(Page& page, Section section, const std::vector<Track>& tracks) {
  if (section.panels.empty() && section.table.rows() == 0) return;
  for (const auto& track : tracks) {
    if (!track.name.empty()) section.legend.push_back({track.name, series_key(track.style, true)});
  }
  page.sections.push_back(std::move(section));
}

Section variance_section(const std::vector<Track>& tracks, TimeAxis x, const std::string& file_suffix) {
  Section section{.title = "Gradient variance",
                  .caption = "The trace of the gradient's covariance, per example, on a logarithmic axis."};
  for (const auto& [measure, title, part] : {std::tuple{&EpochRecord::guide_variance, "Guide", "guide"},
                                             std::tuple{&EpochRecord::model_variance, "Model", "model"}}) {
    add_plot(section, tracks, x, measure,
             {.title = title,
              .y_title = fmt::format("variance of the {}'s gradient", part),
              .scale = CurveScale::Logarithmic,
              .file_name = fmt::format("{}-variance{}", part, file_suffix)});
  }
  return section;
}

std::vector<Track> validated_alike(std::vector<Track> tracks) {
  const auto count = [](const Curve& curve, NllKind kind) {
    return std::ranges::count(curve, kind, &EpochRecord::valid_nll_kind);
  };
  const auto curves = [&] { return tracks | std::views::transform(&Track::curves) | std::views::join; };
  const bool keeps_annealed = std::ranges::all_of(
      curves(), [&](const Curve& curve) { return count(curve, NllKind::Ais) >= count(curve, NllKind::Importance); });
  const auto records = [&] { return curves() | std::views::join; };
  const auto is_only_annealed = [](const EpochRecord& record) {
    return record.valid_nll_kind == NllKind::Ais && !record.valid_importance_nll;
  };
  if (!keeps_annealed && std::ranges::any_of(records(), is_only_annealed)) return tracks;
  for (EpochRecord& record : records()) {
    if (keeps_annealed && record.valid_nll_kind == NllKind::Importance) {
      record.valid_nll = std::nullopt;
      record.valid_nll_kind = std::nullopt;
    } else if (!keeps_annealed && record.valid_nll_kind == NllKind::Ais) {
      record.valid_nll = record.valid_importance_nll;
      record.valid_nll_kind = NllKind::Importance;
    }
  }
  return tracks;
}

std::string validation_title(const std::vector<Track>& tracks) {
  std::set<std::string> kinds;
  for (const Track& track : tracks) {
    for (const EpochRecord& record : track.curves | std::views::join) {
      if (record.valid_nll_kind) kinds.insert(nll_method(*record.valid_nll_kind, std::nullopt));
    }
  }
  if (kinds.size() == 1) kinds.erase(nll_method(NllKind::Exact, std::nullopt));
  return kinds.empty() ? "validation nll (nats)" : fmt::format("validation nll (nats; {})", fmt::join(kinds, " or "));
}

std::string on_data(const std::string& data) { return data.empty() ? "" : " on " + data; }

std::string provenance(const RunResult& result) {
  return "Made by lvzoo" + (result.version.empty() ? "" : " " + result.version) +
         (result.data_hash.empty() ? "" : " · data hash " + result.data_hash);
}

}  // namespace lvzoo::report
