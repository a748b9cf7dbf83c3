// From a table to examples: which columns are modelled, and which rows form each sequence.
#pragma once

#include <lvzoo/train/data/tables/raw_table.h>

namespace lvzoo {

// ReadOptions::modality says what the columns are. Where it is mixed and the model knows no better, each is what its
// cells show, and the examples are bits if all of them are.
Dataset dataset_of_table(const RawTable& table, const ReadOptions& options);

}  // namespace lvzoo
