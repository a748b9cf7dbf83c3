// Tables of typed columns: reals, counts, classes, or the steps of sequences of bits.
#pragma once

#include <lvzoo/train/data/parsing/lines.h>
#include <lvzoo/train/data/read.h>

namespace lvzoo {

// ReadOptions::modality says what the values are.
Dataset read_value_table(Lines& lines, const ReadOptions& options);

}  // namespace lvzoo
