// What the tables of a run, a comparison and an audit say, whatever their format.
#pragma once

#include <lvzoo/train/report/tables/columns.h>

namespace lvzoo::report {

// "test", "validation" or "training".
std::string split_title(SplitName split);

// One group of a comparison as if it were the whole, without the options that only tell the groups apart.
ComparisonResult part_of(const ComparisonResult& comparison, size_t group);
// As in "a.csv", or "min-count=2".
std::string group_title(const ComparisonResult& comparison, size_t group);
// The options that any of these rows varies.
std::vector<std::string> varied_options(const std::vector<SummaryRow>& rows);

// For a comparison of one group. The entry comes first, then a column for each varied option, and then the nll.
Table ranking_table(const ComparisonResult& comparison);
// The same in at most six columns, with a caption of two sentences.
Table paper_table(const ComparisonResult& comparison);
// How the rates were chosen and how long the runs were, as in "at tuned rates and trained to convergence".
std::string conditions_of(const ComparisonResult& comparison);
bool is_at_budget(const ComparisonResult& comparison);
// The split_title of its scores, or "cross-validation".
std::string scored_data_title(const ComparisonResult& comparison);
// For one of several groups: a column of scores for each.
Table overview_table(const ComparisonResult& comparison);

// One row for each of the guide's gradients, then one for each of the model's.
Table gradient_table(const AuditResult& audit);

// One row for each measure and one column for each split.
Table score_table(const RunResult& result);

// What a mixture's clusters or an HMM's states are like, with at most so many side by side and so many lines for each.
// Standard errors are in brackets.
std::vector<Table> estimate_tables(const RunResult& result, size_t most_classes, bool only_coefficients);
std::vector<Table> profile_tables(const RunResult& result, size_t most_classes, size_t most_lines);
// The sizes and covariances among which `auto` chose.
Table candidates_table(const RunResult& result);
// By name. One that is not known is empty.
std::vector<std::pair<std::string, std::string>> fit_facts(const FitStatistics& fit);

}  // namespace lvzoo::report
