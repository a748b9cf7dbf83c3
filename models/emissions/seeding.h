#pragma once

#include <torch/torch.h>

namespace lvzoo {

// One of `clusters` for each of points [n, D], as indicators [n, clusters]: greedy k-means++ (Arthur and Vassilvitskii
// 2007), and then a few of Lloyd's steps. It draws from LibTorch's global generator, as initial weights do.
torch::Tensor k_means(const torch::Tensor& points, int64_t clusters);

// One of `clusters` for each row of classes [n, D], as numbers [n]: the cluster whose seed row differs from it in the
// fewest columns. Seeds are drawn as in k-means++. NaN is missing.
torch::Tensor nearest_seeds(const torch::Tensor& rows, int64_t clusters);

// Each cluster's mean [clusters, D] of the values [n, D] that are not NaN, as if it also held `weight` rows of `prior`.
torch::Tensor cluster_means(const torch::Tensor& members, const torch::Tensor& values, const torch::Tensor& prior,
                            double weight);

}  // namespace lvzoo
