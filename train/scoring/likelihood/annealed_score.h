// A score by annealing from q, for estimates that importance sampling leaves too low. Only a sample of the examples is
// annealed, and the mean of all follows by regression on the first estimates. The bias is judged from a sandwich:
// chains that run back from where they ended give an upper estimate (Grosse et al. 2015).
#pragma once

#include <lvzoo/train/scoring/likelihood/shuffled_estimates.h>

namespace lvzoo {

// With the same effort and noise each time, and no error bar, so that validations compare.
void anneal_briefly(const ShuffledEstimates& estimates, CheckedLikelihood& found);

// In evaluations of log p(x, z) for one example.
double work_of_annealed_validation(const Model& model, int64_t examples);

// With more steps and examples, within limits, until the error bar is narrow enough.
void anneal_thoroughly(const ShuffledEstimates& estimates, Purpose purpose, CheckedLikelihood& found);

// Gives an error bar to estimates that were annealed from the prior.
void check_annealing(const ShuffledEstimates& estimates, const Random& random, CheckedLikelihood& found);

}  // namespace lvzoo
