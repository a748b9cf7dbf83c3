#pragma once
// The parameters of a mixture or an HMM on a table, as a paper would list them.
//
// Weights and transitions are averaged over any `inputs` [n, F], and means are those at the inputs' means. A
// coefficient adds to a mean, a log-rate, or the log-odds against the first class, state or level.
#include <lvzoo/models/model.h>
#include <lvzoo/train/data/vocabulary.h>
#include <lvzoo/train/results/fit.h>

namespace lvzoo {

// The probabilities of the prior, or of the start and then the transitions, on the CPU in float64.
std::vector<Tensor> latent_tables(const Model& model, const Tensor& inputs);

// Without standard errors. The model must be Tabular, and have an Emission.
std::vector<ParameterEstimate> estimates_of(const Model& model, const Names& names, const Tensor& inputs);

}  // namespace lvzoo
