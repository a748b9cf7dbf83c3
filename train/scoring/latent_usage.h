#pragma once

#include <lvzoo/train/results/score.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>
#include <lvzoo/train/scoring/likelihood/per_example.h>

namespace lvzoo {

// How much of the latent is in use: active units, the KL of each dimension, mutual information, and collapse.
class LatentUsage {
 public:
  LatentUsage(const Run& run, const EncodedDataset& examples) : run_(run), examples_(examples) {}

  // With no q, a real vector is read from the exact posterior, and any other latent is passed over. So are proportions.
  void add(const Batch& batch, const Distribution* q, const Structure* posterior, Random& random);
  // `score` must have its ELBO already, if it gets one.
  void add_to(Score& score) const;

 private:
  const Run& run_;
  const EncodedDataset& examples_;
  PerExample means_, variances_;
  int64_t moment_samples_ = 0;
};

}  // namespace lvzoo
