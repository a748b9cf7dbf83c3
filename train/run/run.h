#pragma once

#include <lvzoo/train/config/setup.h>
#include <lvzoo/train/data/vocabulary.h>

#include <filesystem>

namespace lvzoo {

struct RunSettings;

// A model with what trains and scores it.
struct Run {
  Setup setup;
  Vocabulary vocabulary;
  int64_t image_width = 0;  // 0 unless the examples are pictures
  std::shared_ptr<Model> model;
  // The strategy's guide. If it uses none, one is fitted just for scoring, unless exact scores are affordable.
  std::shared_ptr<Guide> guide;
  std::shared_ptr<Strategy> strategy;
  // The setup's general options as `build` parsed them, for lvzoo's own code.
  std::shared_ptr<const RunSettings> settings;
  // The trivial model: trivial_parameters of the training data. Undefined if the run has none, as an imported
  // one.
  Tensor baseline;

  // With fresh weights. The model's depend only on the seed, the restart and the model's own options.
  static Run build(const Setup& setup, Vocabulary vocabulary, const DataShape& shape, int64_t restart = 0);
  // With the best weights of a stored run. `overrides` replace its options, as --device does.
  static Run open(const Registry& registry, const std::filesystem::path& folder, const Options& overrides = {});

  // log p(x), [B] in float64, by the run's evaluator.
  Tensor log_prob(const Batch& batch) const;
  // The latent of each example, as `infer` gives it; undefined for an impossible one.
  std::vector<Tensor> infer(const Batch& batch) const;
  // Each `draw` gives other examples.
  Batch sample(int64_t count, uint64_t draw = 0, const SimulationSettings& simulation = {}) const;

  // The tensors of model.safetensors, "model.*" and "guide.*". They share memory with the modules.
  NamedTensors weights() const;
  std::shared_ptr<Distribution> proposal(const Batch& batch, Random& random) const {
    return strategy->proposal(*model, guide.get(), batch, random);
  }
  // The stream with this purpose, under the run's seed.
  Random random(std::string_view purpose, uint64_t index = 0) const {
    return Random(setup.options.integer("seed")).fork(purpose, index);
  }
  // Builds the strategy anew, as it may start from the model's weights.
  void reset_strategy(const DataShape& shape, int64_t restart = 0);
  // An untrained guide of the kind that the options describe.
  std::shared_ptr<Guide> fresh_guide(int64_t restart = 0) const;
};

// The examples of a batch as a data set, to train on through an InMemory. Bits may be grey levels from 0 to 1. Tokens
// and classes are places in `vocabulary`. Typed columns need their `modality`, and may be NaN.
Dataset dataset_of(const Batch& batch, const Vocabulary& vocabulary = {}, std::optional<Modality> modality = {});

// A module's parameters and buffers, with a prefix on their names.
NamedTensors named_tensors(const torch::nn::Module& module, const std::string& prefix);

}  // namespace lvzoo
