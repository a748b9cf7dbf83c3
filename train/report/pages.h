// Self-contained HTML pages and text tables, made from JSON alone. Nothing in this folder depends on LibTorch.
//
// Every page takes `command`, the shell line that reproduces it, and `data`, the name of the data. The other keys:
//
// curve    the rows of metrics.jsonl: {restart, epoch, step, seconds, train_objective, valid_nll, and optionally
//          valid_elbo, valid_kl, model_variance, guide_variance}. Any figure may be null or absent.
// figures  a list of {kind, title, caption, ...}, by kind:
//   images     width, height, signed (weights about 0, or else levels from 0 to 1), values [image][pixel], columns
//   words      groups: [{name, share, words: [text]}]
//   heatmap    values [row][column] from 0 to 1, rows and columns (what each axis means)
//   sentences  groups: [{name, lines: [text]}]
//   parses     trees: [{words: [text], spans: [[start, end, symbol]]}], with `end` exclusive
//   scatter    points: [[x, y]], labels: [text] or absent
//   bars       values: [number], x and y (what each axis means)
#pragma once

#include <lvzoo/train/store/files.h>

#include <string>

namespace lvzoo {

// {result: as in result.json, curve, figures, warnings: [text], true_nll: number or absent}
std::string run_page(const Json& run);

// {model, summary and runs: as in results.json, true_nll: number or absent, entries: [{inference, curves: [one curve
// per seed], figures}]}
std::string comparison_page(const Json& comparison);

// {model, estimators, false_alarm_rate, examples, repeats}, as `audit --json` prints them
std::string audit_page(const Json& audit);

enum class TableFormat { Terminal, Markdown, Latex, Csv };

// These take the same documents as the pages.
std::string comparison_table(const Json& comparison, TableFormat format);
std::string audit_table(const Json& audit, TableFormat format);

// The bytes of a PNG file that shows an `images` figure as a grid.
std::string images_png(const Json& figure);

}  // namespace lvzoo
