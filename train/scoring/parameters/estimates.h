#pragma once
// The parameters of a mixture or an HMM on a table, as a paper would list them.
//
// Weights and transitions are averaged over any inputs, and means are those at the inputs' means. A
// coefficient adds to a mean, a log-rate, or the log-odds against the first class, state or level.
#include <lvzoo/models/model.h>
#include <lvzoo/train/data/vocabulary.h>
#include <lvzoo/train/results/fit.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>

namespace lvzoo {

// Inputs [n, F], and the share [n, rows] of each in the average of each row of the table that they affect.
struct WeightedInputs {
  Tensor values, shares;
};
// Examples count alike. A step counts for the transitions out of a state as far as the chain is in that state.
WeightedInputs inputs_by_origin(const Model& model, const EncodedDataset& examples);

// The probabilities of the prior, or of the start and then the transitions, on the CPU in float64.
std::vector<Tensor> latent_tables(const Model& model, const WeightedInputs& inputs);

// Without standard errors. The model must be Tabular, and have an Emission.
std::vector<ParameterEstimate> estimates_of(const Model& model, const Names& names, const WeightedInputs& inputs);

}  // namespace lvzoo
