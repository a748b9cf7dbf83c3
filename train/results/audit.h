// audit.json.
#pragma once

#include <lvzoo/train/results/score.h>

namespace lvzoo {

// The gradient of the model's parameters, or of the guide's.
struct GradientAudit {
  std::string target;
  double variance = NAN;
  double snr = NAN;
  double variance_seconds = NAN;
  // Where the exact gradient is affordable.
  std::optional<double> bias, bias_stderr, relative_bias, cosine;
  std::optional<bool> biased;
};

struct EstimatorAudit {
  std::string inference;
  std::string target;
  int64_t samples = 0;
  double seconds = NAN;  // for one gradient
  std::optional<GradientAudit> model, guide;
  std::string name;  // its label

  const std::string& label() const { return name.empty() ? inference : name; }
};

struct AuditResult {
  std::string model;
  std::string data;
  std::string command;
  int64_t examples = 0;
  int64_t repeats = 0;
  double false_alarm_rate = NAN;
  std::vector<EstimatorAudit> estimators;
};

}  // namespace lvzoo
