// Repeated gradients on one batch, held against the exact gradient of the strategy's target.
#pragma once

#include <lvzoo/train/results/audit.h>
#include <lvzoo/train/results/training.h>
#include <lvzoo/train/run/encoded_dataset.h>
#include <lvzoo/train/run/run.h>

namespace lvzoo {

struct AuditSettings {
  int64_t repeats;
  int64_t examples;
  int64_t warm_up;
  double false_alarm_rate;
};

// Audits the run's strategy at the run's parameters, on these rows.
EstimatorAudit audit_estimator(const Run& run, const EncodedDataset& examples, const Rows& rows,
                               const AuditSettings& settings);

// Adds the variances of the run's own gradients at the record's step, and leaves training undisturbed.
void add_gradient_variances(const Run& run, const EncodedDataset& examples, EpochRecord& record);

}  // namespace lvzoo
