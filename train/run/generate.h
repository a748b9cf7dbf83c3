// New examples from a run, in the form that people read.
#pragma once

#include <lvzoo/train/run/run.h>

namespace lvzoo {

// Each sequence as a line of text, without its end symbol.
std::vector<std::string> lines_of(const Run& run, const Batch& batch);

// The words of an example as they stand in its file.
std::vector<std::string> words_of(const Dataset& data, int64_t row);

// Each example decoded from the mean of its posterior. Throws an InputError unless the latent is continuous.
Batch reconstruct(const Run& run, const Batch& batch, Random& random, const SimulationSettings& settings);

// `count` examples decoded along the line between the posterior means of a batch's first two.
Batch interpolate(const Run& run, const Batch& ends, int64_t count, Random& random, const SimulationSettings& settings);

// The posterior means [B, D] of a continuous latent.
Tensor posterior_means(const Run& run, const Batch& batch, Random& random);

}  // namespace lvzoo
