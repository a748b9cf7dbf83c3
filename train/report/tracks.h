// What the pages of a run and of a comparison share: sections of curves, and the lines above and below them.
#pragma once

#include <lvzoo/train/report/plots.h>

namespace lvzoo::report {

// One line of a plot: the mean of these curves.
struct Track {
  std::string name;
  Style style;
  std::vector<Curve> curves;
};

// Adds nothing if the curves have nothing to plot. The axis is added to the plot's file name, if it has one.
void add_plot(Section& section, const std::vector<Track>& tracks, TimeAxis x, const Measure& y, CurvePlot plot);
// With a legend of the tracks. An empty section is left out.
void add_section(Page& page, Section section, const std::vector<Track>& tracks = {});

// The variances of the guide's gradient and of the model's.
Section variance_section(const std::vector<Track>& tracks, TimeAxis x, const std::string& file_suffix = "");
// Annealed scores lie below those of importance sampling, so curves that are to be compared must keep to one of the
// two. These are the annealed records, if they are most of each curve, and otherwise the estimates from before
// annealing. If a stored run lacks those, the curves stay as they are, and validation_title names both methods.
std::vector<Track> validated_alike(std::vector<Track> tracks);
// The title of an axis of their validation nll, which names the method unless it is exact.
std::string validation_title(const std::vector<Track>& tracks);

std::string on_data(const std::string& data);
std::string provenance(const RunResult& result);

}  // namespace lvzoo::report
