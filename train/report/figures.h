// The figures that models describe in JSON (see pages.h), as panels.
#pragma once

#include <lvzoo/train/report/drawing/render.h>

namespace lvzoo::report {

// Leaves out figures with nothing to show.
std::vector<Panel> figure_panels(const Json& figures);

}  // namespace lvzoo::report
