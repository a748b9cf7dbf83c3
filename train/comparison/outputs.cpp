#include <lvzoo/train/comparison/outputs.h>
#include <lvzoo/train/pipeline/continuing.h>
#include <lvzoo/train/pipeline/run_figures.h>
#include <lvzoo/train/report/pages.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/store/folder.h>

namespace lvzoo {

void write_outputs(const Registry& registry, const ComparisonResult& comparison, const std::vector<Candidate*>& ranking,
                   const EncodedDataset& shown, const std::filesystem::path& folder) {
  std::vector<EntryReport> entries;
  for (const Candidate* candidate : ranking) {
    EntryReport& entry = entries.emplace_back();
    // The table's means leave out failed seeds, so the curves do too.
    for (const RunResult& result : candidate->results) {
      if (!result.ok) continue;
      entry.curves.push_back(metrics_if_intact(result.path.value()));
      if (entry.figures.empty()) entry.figures = run_figures(Run::open(registry, *result.path), shown);
    }
  }
  write_file(folder / kReportFile, comparison_page(comparison, entries));
  write_file(folder / "results.csv", comparison_table(comparison, TableFormat::Csv));
  write_file(folder / "results.md", comparison_table(comparison, TableFormat::Markdown));
  write_file(folder / "results.tex", comparison_table(comparison, TableFormat::Latex));
  write_json(folder / "results.json", serialized(comparison));
}

}  // namespace lvzoo
