#pragma once
// Standard errors from the observed information I = -d^2 log p(data) / d theta^2, by the delta method: an estimate f
// has the variance f' I^+ f'. Both derivatives are central differences in float64, the first of the exact gradient.
//
// The stored parameters theta are logits, logarithms and standard units, and some of their directions change nothing.
// An estimate has no standard error if it moves with a parameter of which the data says almost nothing, as a
// probability near 0 does, or along a direction in which the likelihood is flat.
#include <lvzoo/train/results/fit.h>
#include <lvzoo/train/run/observer.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>

namespace lvzoo {

constexpr const char* kAtBoundary = "it is at a boundary, or rests on almost no data";

// Whether they take no more than a few seconds.
bool standard_errors_are_quick(const Model& model, const EncodedDataset& training);

// `estimates` are those of estimates_of.
void add_standard_errors(const Run& run, const EncodedDataset& training, Observer& observer,
                         std::vector<ParameterEstimate>& estimates);

}  // namespace lvzoo
