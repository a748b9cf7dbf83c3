// The numbers behind a comparison's table and plots, for other programs.
#include <lvzoo/train/report/tables/summaries.h>

namespace lvzoo {
namespace {

// A table in tidy form, filled a row at a time.
class TidyCurves {
 public:
  explicit TidyCurves(const std::vector<SummaryRow>& rows) : rows_(rows), options_(report::varied_options(rows)) {
    for (const char* title : {"name", "inference"}) table_.columns.push_back({title});
    for (const std::string& option : options_) table_.columns.push_back({"varied_" + option});
    table_.columns.push_back({"along"});
    for (const char* title : {"seed", "restart", "epoch", "step", "seconds"}) table_.columns.push_back({title, true});
    table_.columns.push_back({"metric"});
    table_.columns.push_back({"value", true});
  }

  void add(const SummaryRow& row, const EntryReport& entry, int64_t seed, const EpochRecord& record) {
    const auto add_own = [&](const char* metric, std::optional<double> value) {
      add_value(row, "", seed, record, metric, value);
    };
    add_own("train_objective", record.train_objective);
    add_own("valid_nll", record.valid_nll);
    add_own("valid_elbo", record.valid_elbo);
    add_own("valid_kl", record.valid_kl);
    add_own("guide_variance", record.guide_variance);
    add_own("model_variance", record.model_variance);
    for (size_t i = 0; record.along && i < std::min(record.along->size(), entry.audited.size()); ++i) {
      const GradientVariances& found = (*record.along)[i];
      const auto known = std::ranges::find(rows_, entry.audited[i], &SummaryRow::label);
      const SummaryRow audited =
          known != rows_.end() ? *known : SummaryRow{.inference = found.inference, .name = entry.audited[i]};
      add_value(audited, row.label(), seed, record, "guide_variance_along", found.guide_variance);
      add_value(audited, row.label(), seed, record, "model_variance_along", found.model_variance);
    }
  }

  std::string csv() const { return report::csv_text(table_); }

 private:
  void add_value(const SummaryRow& row, const std::string& along, int64_t seed, const EpochRecord& record,
                 const char* metric, std::optional<double> value) {
    if (!report::finite(value)) return;
    auto column = table_.columns.begin();
    const auto put = [&](const auto&... cells) { ((column++)->cells.push_back(fmt::to_string(cells)), ...); };
    put(row.entry_label(), row.inference);
    for (const std::string& option : options_)
      put(row.varied && row.varied->contains(option) ? row.varied->at(option) : "");
    put(along, seed, record.restart, record.epoch, record.step, record.seconds, metric, *value);
  }

  const std::vector<SummaryRow>& rows_;
  std::vector<std::string> options_;
  report::Table table_;
};

}  // namespace

std::string curves_csv(const ComparisonResult& comparison, const std::vector<EntryReport>& entries) {
  TidyCurves curves(comparison.summary);
  for (size_t rank = 0; rank < entries.size(); ++rank) {
    const EntryReport& entry = entries[rank];
    for (size_t i = 0; i < entry.curves.size(); ++i) {
      for (const EpochRecord& record : entry.curves[i])
        curves.add(comparison.summary[rank], entry, entry.seeds[i], record);
    }
  }
  return curves.csv();
}

std::string runs_csv(const ComparisonResult& comparison) {
  Json rows = Json::array();
  for (RunResult run : comparison.runs) {
    const auto row = std::ranges::find(comparison.summary, run.inference, &SummaryRow::inference);
    Json& cells =
        rows.emplace_back(Json{{"name", row != comparison.summary.end() ? row->entry_label() : run.inference}});
    // Lists make no cells.
    for (std::optional<Score>* score : {&run.valid, &run.test, &run.train}) {
      if (*score) (*score)->kl_by_dimension.reset();
    }
    cells.update(serialized(run));
    cells.erase("warnings");
    for (const char* split : {"valid", "test"}) {
      if (cells[split].is_null()) cells.erase(split);
    }
  }
  return report::csv_text(report::raw_table(rows));
}

}  // namespace lvzoo
