// What a ranking's columns and its notes share.
#pragma once

#include <lvzoo/train/report/tables/summaries.h>

namespace lvzoo::report {

std::string method_of(const SummaryRow& row);
// A third decimal only where two would print an interval as zero.
int nll_decimals(const std::vector<SummaryRow>& rows);

std::vector<std::string> ranking_notes(const ComparisonResult& comparison, const Columns<SummaryRow>& columns);

}  // namespace lvzoo::report
