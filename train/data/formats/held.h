// Examples that a program holds. Each is read as a file with the same contents would be, and its rows count from 1.
#pragma once

#include <lvzoo/train/data/tables/raw_table.h>

namespace lvzoo {

Dataset read_held_table(const RawTable& table, const ReadOptions& options);

Dataset read_held_sentences(const std::string& name, const std::vector<std::string>& sentences,
                            const ReadOptions& options);

}  // namespace lvzoo
