// Plots of a gradient audit.
#pragma once

#include <lvzoo/train/report/drawing/render.h>
#include <lvzoo/train/results/audit.h>

namespace lvzoo::report {

// Bias against variance, and variance × seconds, for the model's gradient or the guide's.
std::vector<Panel> estimator_panels(const std::vector<EstimatorAudit>& estimators,
                                    std::optional<GradientAudit> EstimatorAudit::* part,
                                    const std::string& file_prefix);

}  // namespace lvzoo::report
