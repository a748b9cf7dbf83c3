// Self-contained HTML pages and text tables. Nothing in this folder depends on LibTorch.
#pragma once

#include <lvzoo/train/results/audit.h>
#include <lvzoo/train/results/comparison.h>
#include <lvzoo/train/results/figure.h>

#include <filesystem>

namespace lvzoo {

struct RunReport {
  RunResult result;
  std::string command;  // the shell line that reproduces the run
  std::string data;
  Curve curve;
  std::vector<Figure> figures;
  bool by_steps = false;  // whether its plots count steps, and not epochs
};

// What a comparison's page shows of one entry beside its summary row.
struct EntryReport {
  std::vector<Curve> curves;  // one for each finished seed
  std::vector<Figure> figures;
  std::vector<int64_t> seeds;        // of those curves
  std::vector<std::string> audited;  // the labels of the rows in their `along`
  bool by_steps = false;
};

struct RenderedPage {
  std::string html;
  std::map<std::string, std::string> plots;  // each as an SVG file that stands alone, by its name
};
void write_page(const RenderedPage& page, const std::filesystem::path& path);

std::string run_page(const RunReport& run);
// `entries` is in the order of the summary.
RenderedPage comparison_page(const ComparisonResult& comparison, const std::vector<EntryReport>& entries);
RenderedPage audit_page(const AuditResult& audit);

enum class TableFormat { Terminal, Markdown, Latex, Csv };

std::string comparison_table(const ComparisonResult& comparison, TableFormat format);
std::string audit_table(const AuditResult& audit, TableFormat format);
// For the terminal: what a mixture or an HMM found, and nothing for other models.
std::string fit_text(const RunResult& result);
// RunResult::estimates with a row for each, and with a column for each class. Both are empty if there are none.
std::string profiles_csv(const RunResult& result);
std::string profiles_tex(const RunResult& result);
// A row for each run, with its result.
std::string runs_csv(const ComparisonResult& comparison);
// A row for each number in the entries' curves.
std::string curves_csv(const ComparisonResult& comparison, const std::vector<EntryReport>& entries);

// The bytes of a PNG file that shows the images as a grid.
std::string images_png(const Figure::Images& images);

}  // namespace lvzoo
