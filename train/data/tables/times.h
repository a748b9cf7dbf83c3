// Columns that say when each row happened.
#pragma once

#include <lvzoo/train/data/tables/raw_table.h>

namespace lvzoo {

// For each order of day and month in which every cell is a date or a time of day: a number for each row that rises with
// time, or NaN where it is missing. Empty if there is no such order.
std::vector<std::vector<double>> date_readings(const RawTable& table, const RawColumn& column,
                                               const ReadOptions& options);

// The places of the intervals that skip a step of an otherwise regular series. NaN is an unknown interval.
std::vector<size_t> gaps_among(const std::vector<double>& intervals);

// Such as "time", "year" or "visit".
bool is_name_of_time(std::string_view name);

}  // namespace lvzoo
