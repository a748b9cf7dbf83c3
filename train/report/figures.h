#pragma once

#include <lvzoo/train/report/drawing/render.h>
#include <lvzoo/train/results/figure.h>

namespace lvzoo::report {

// Leaves out figures with nothing to show.
std::vector<Panel> figure_panels(const std::vector<Figure>& figures);

}  // namespace lvzoo::report
