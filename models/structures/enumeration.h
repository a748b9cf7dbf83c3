#pragma once

#include <lvzoo/models/distributions/distribution.h>

#include <functional>

namespace lvzoo {

// A numbered list of latent values that all examples share, visited a piece at a time.
struct Nodes {
  int64_t count = 0;
  int64_t piece = 0;                                        // how many are held at once
  std::function<Latents(int64_t begin, int64_t end)> make;  // each layer [end - begin, 1, ...]

  // Every configuration of layers of bits, of one category, and of several.
  static Nodes bits(const std::vector<int64_t>& layers, int64_t piece, const torch::TensorOptions& options);
  static Nodes categories(int64_t classes, const torch::TensorOptions& options);
  static Nodes categories(int64_t variables, int64_t classes, int64_t piece, const torch::TensorOptions& options);
  static Nodes points(const Tensor& points, int64_t piece);  // [count, D]

  // `function` of each piece. With several pieces, no graph is kept: the backward pass runs `function` again, which
  // must therefore own what it captures and build its graph from the leaves in `parameters` alone.
  using Function = std::function<Tensor(const Latents&)>;
  std::vector<Tensor> map(const Function& function, const std::vector<Tensor>& parameters) const;
};

// Z = sum over the nodes of exp(score(z)), in memory that does not grow with their number. `score` gives [nodes, B].
class Enumeration : public Structure {
 public:
  // Constants [end - begin, B] that are added to the scores of those nodes.
  using LogWeights = std::function<Tensor(int64_t begin, int64_t end)>;
  Enumeration(Nodes nodes, Nodes::Function score, std::vector<Tensor> parameters, LogWeights log_weights = {});

  Tensor log_partition() const override;
  std::vector<Tensor> potentials() const override;  // one: every node's score, [count, B]
  std::vector<Tensor> counts() const override;
  Tensor marginals() const override;  // the mean, with the layers side by side: [B, units]
  Tensor best() const override;       // the likeliest node: [B, units]
  std::optional<Moments> exact_moments() const override;

  const Nodes& nodes() const { return nodes_; }
  // The mean of `statistic`, which maps nodes [n, units] to [n, M], as [B, M]. No gradient.
  Tensor expectation(const std::function<Tensor(const Tensor&)>& statistic) const;

 private:
  // As Nodes::map, for a function of each piece and of its scores.
  std::vector<Tensor> map_scores(const std::function<Tensor(const Latents&, const Tensor&)>& function) const;

  Nodes nodes_;
  Nodes::Function score_;
  std::vector<Tensor> parameters_;
  LogWeights log_weights_;
};

}  // namespace lvzoo
