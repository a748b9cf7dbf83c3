// Inference in the documents of a topic model. These run on the CPU in float32, whatever the device, and have no
// gradient.
#pragma once

#include <torch/types.h>

namespace lvzoo::kernels {

using torch::Tensor;

struct Documents {
  Tensor words, lengths;  // [B, T] and [B]
  Tensor concentration;   // [K], of the Dirichlet prior on each one's proportions
};

// The concentrations [B, K] of the mean-field posterior (Blei, Ng and Jordan 2003). `table` [V, K] is p(word | topic),
// up to a factor for each word.
Tensor mean_field_proportions(const Documents& documents, const Tensor& table);

struct FilteredTopics {
  Tensor log_likelihood, mean, variance;  // [B] in float64, and the proportions' moments [B, K]
};
// A particle filter over the words' topics, with the proportions summed out. No particle would try a topic of a tiny
// concentration, however many words spoke for it. So they run with concentrations of at least 1 / particles, up to
// 0.01, and the last weights correct for that. `uniforms` is [B, T, 3].
FilteredTopics filter_topics(const Documents& documents, const Tensor& table, int64_t particles,
                             const Tensor& uniforms);

struct ResampledTopics {
  Tensor assignments;     // [B, T]
  Tensor word_counts;     // [V, K]
  Tensor correction;      // [V, K]: the last sweep's chances of the topics, less the topics that it drew
  Tensor topic_counts;    // [B, K]
  Tensor log_predictive;  // [B]: the sum over the words of log p(word | all other words and their topics)
};
// Collapsed Gibbs sweeps (Griffiths and Steyvers 2004). `word_counts` are those of the whole corpus, `assignments`
// among them. Threads share out a large batch, and learn of each other's changes after each sweep (Newman et al. 2009).
ResampledTopics resample_topics(const Documents& documents, const Tensor& assignments, const Tensor& word_counts,
                                double smoothing, int64_t sweeps, uint64_t key);

}  // namespace lvzoo::kernels
