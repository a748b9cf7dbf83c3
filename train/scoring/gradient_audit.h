// Repeated gradients on one batch, held against the exact gradient of the strategy's target.
#pragma once

#include <lvzoo/inference/standalone/estimator.h>
#include <lvzoo/train/results/audit.h>
#include <lvzoo/train/results/training.h>
#include <lvzoo/train/run/observer.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>

namespace lvzoo {

struct AuditSettings {
  int64_t repeats;
  int64_t examples;
  int64_t warm_up;
  double false_alarm_rate;
};

// Audits the run's strategy at the run's parameters, on these rows.
EstimatorAudit audit_estimator(const Run& run, const EncodedDataset& examples, const Rows& rows,
                               const AuditSettings& settings, Observer& observer);

// The same for an Estimator.
EstimatorAudit audit_estimator(const std::string& entry, const StrategyChoice& choice, const GivenDensities& given,
                               const AuditSettings& settings, Random random, Observer& observer);

// The variances of the run's gradients at this step and share of its budget. Training is left undisturbed.
GradientVariances gradient_variances(const Run& run, const EncodedDataset& examples, int64_t step, double progress);

}  // namespace lvzoo
