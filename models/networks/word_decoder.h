#pragma once

#include <lvzoo/models/model.h>
#include <lvzoo/models/networks/layers.h>

namespace lvzoo {

// LSTM language models that share their word embeddings and output weights. Net n reads [previous word; context]:
//   p(x_t | x_<t) = softmax(output_weight * h_t + output_bias[n])
// The embedding's last row stands before the first word.
class WordDecoder : public torch::nn::Module {
 public:
  struct Sizes {
    int64_t embedding;
    int64_t hidden;
    int64_t context = 0;
    int64_t nets = 1;
  };
  WordDecoder(const DataShape& data, const Sizes& sizes);

  // log p(x | context), [S, B], for context [S, B or 1, C]; with no context, S = 1.
  Tensor log_prob(const Batch& batch, const Tensor& context, int64_t net = 0) const;
  // Tokens [count, max_length] for context [count, C] or none. What follows a sentence's end is arbitrary.
  Tensor generate(int64_t count, const Tensor& context, int64_t net, Random& random,
                  const SimulationSettings& settings) const;

  double footprint(int64_t length) const;
  // The widths, and the dropout rates that a trainer hands back in each Batch.
  static std::vector<Option> options();

 private:
  std::optional<int64_t> end_;
  Tensor embedding_, output_weight_, output_bias_;
  std::vector<std::shared_ptr<Lstm>> nets_;
};

}  // namespace lvzoo
