// Held-out figures, as the JSON that `eval` prints. docs/commands.md lists the keys.
#pragma once

#include <lvzoo/train/run/encoded_dataset.h>
#include <lvzoo/train/run/run.h>

namespace lvzoo {

// Every figure that applies, under the run's scoring options.
Json score(const Run& run, const EncodedDataset& examples);

// The likelihood alone, quickly, with the same noise at every call so that epochs compare closely. Throws
// Divergence if it is NaN.
Json validation_score(const Run& run, const EncodedDataset& examples);

// Bounds on the nll of `count` examples simulated from the model, from both sides: bidirectional Monte Carlo.
Json bracket(const Run& run, int64_t count);

// What a user should be told about a score.
std::vector<std::string> warnings(const Json& score);

inline Json finite_or_null(double value) { return std::isfinite(value) ? Json(value) : Json(); }

}  // namespace lvzoo
