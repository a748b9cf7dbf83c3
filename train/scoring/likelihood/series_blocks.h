#pragma once

#include <lvzoo/train/data/dataset.h>
#include <lvzoo/train/run/run.h>

namespace lvzoo {

// For a single series of T steps, in about sqrt(T) blocks: the nll of each block given the block before it, scaled to
// the whole series. Blocks this long are nearly independent, so their spread shows the noise of the data (batch means;
// Flegal and Jones 2010). Empty unless there is one series, and the model is a chain with exact scores.
std::vector<float> nll_by_block(const Run& run, const Dataset& series);

}  // namespace lvzoo
