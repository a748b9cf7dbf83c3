// Models small enough to check by brute force, in float64, with weights far from their tidy initial values.
#pragma once

#include <lvzoo/train/run/run.h>

namespace lvzoo::testing {

constexpr int64_t kBits = 3;
constexpr int64_t kWords = 4;
constexpr int64_t kEnd = 1;

const Registry& registry();

// Tiny sizes for a built-in model.
Options tiny_sizes(const std::string& model);
std::vector<std::string> model_names();
// Those of bits or of text that have an exact posterior at tiny sizes.
std::vector<std::string> enumerable_model_names();
bool reads_real_sequences(const std::string& model);

Run tiny_run(const std::string& model, const std::string& entry, const Options& options = {});
void perturb(const torch::nn::Module& module, uint64_t seed, double scale = 0.7);

// Ragged sentences, ends included, ragged sequences of reals, or vectors of bits, to suit the model.
Batch tiny_batch(const Model& model);
Batch sentences(const std::vector<std::vector<int64_t>>& lines);

// The gradient of the mean, flattened.
Tensor gradient(const Tensor& value, const std::vector<Tensor>& parameters);
std::vector<Tensor> model_and_guide(const Run& run);
double distance(const Tensor& a, const Tensor& b);

// Every value of a discrete latent for a batch of one example, along the sample axis.
Latents every_latent(const Model& model, const Batch& one);
Batch row_of(const Batch& batch, int64_t row);

// Calls `experiment` once for every way that its discrete draws can fall, and returns the mean of its results
// weighted by their probabilities: an expectation with no Monte Carlo error.
Tensor expectation(const std::function<Tensor(Random&)>& experiment);

// That of the strategy's gradient.
Tensor expected_gradient(const Run& run, const Batch& batch, const std::vector<Tensor>& parameters,
                         double kl_weight = 1, double progress = 1);

struct Listing {
  Tensor log_p, log_q;  // of every latent of one example
};
Listing listing(const Run& run, const Batch& one);
// The K-sample bound as a sum over every K-tuple of latents.
Tensor brute_force_bound(const Run& run, const Batch& batch, int64_t samples);

}  // namespace lvzoo::testing
