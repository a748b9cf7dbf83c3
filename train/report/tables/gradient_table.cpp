#include <lvzoo/train/report/tables/summaries.h>

namespace lvzoo::report {
namespace {

struct GradientRow : GradientAudit {
  const EstimatorAudit* estimator;
  std::string part;
};

}  // namespace

Table gradient_table(const AuditResult& audit) {
  std::vector<GradientRow> rows;
  for (const auto& [part, name] :
       {std::pair(&EstimatorAudit::guide, "guide"), std::pair(&EstimatorAudit::model, "model")}) {
    for (const EstimatorAudit& estimator : audit.estimators) {
      if (estimator.*part) rows.push_back({*(estimator.*part), &estimator, name});
    }
  }
  Table table;
  Columns columns(table, rows);
  columns.text("inference", [](const GradientRow& row) { return row.estimator->label(); });
  columns.text("gradient", &GradientRow::part);
  columns.text("target", &GradientRow::target);
  columns.numeric("samples", [](const GradientRow& row) { return whole(row.estimator->samples); });
  columns.compact("variance", &GradientRow::variance);
  columns.compact("SNR", &GradientRow::snr);
  columns.compact("seconds", [](const GradientRow& row) { return row.estimator->seconds; });
  columns.compact("var × s", &GradientRow::variance_seconds);
  columns.numeric("bias",
                  [](const GradientRow& row) { return plus_minus(compact(row.bias), compact(row.bias_stderr)); });
  columns.compact("rel. bias", &GradientRow::relative_bias);
  columns.fixed("cosine", &GradientRow::cosine, 3);
  columns.text("verdict", [](const GradientRow& row) {
    return !row.biased ? "" : *row.biased ? "biased" : "no bias found";
  });

  table.notes.emplace_back(
      "The guide is q. Variance is the trace of the gradient's covariance, per example; seconds are per gradient.");
  table.notes.emplace_back("SNR is the norm of the batch's mean gradient over its standard deviation.");
  if (std::ranges::none_of(rows, [](const GradientRow& row) { return finite(row.bias).has_value(); })) {
    table.notes.emplace_back(
        "No exact gradient was affordable, so bias was not measured. A smaller latent or fewer examples may allow "
        "one.");
  } else {
    table.notes.emplace_back(
        "Bias (± its standard error) and cosine are measured from the exact gradient of each target.");
    table.notes.emplace_back(
        "Relative bias is bias over that gradient's norm. A bias that noise alone explains is shown as 0.");
  }
  if (finite(audit.false_alarm_rate)) {
    table.notes.push_back(
        fmt::format("The false-alarm rate is {:g}%: the chance that an unbiased gradient is called biased.",
                    100 * audit.false_alarm_rate));
  }
  return table;
}

}  // namespace lvzoo::report

std::string lvzoo::audit_table(const AuditResult& audit, TableFormat format) {
  return report::formatted(report::gradient_table(audit), serialized(audit)["estimators"], format);
}
