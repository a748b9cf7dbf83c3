// The contract of a model p(x, z), and the optional abilities that open it to more strategies.
// Models give scores and distributions. Only strategies decide where gradients flow.
#pragma once

#include <lvzoo/core/options.h>
#include <lvzoo/models/batch.h>
#include <lvzoo/models/distributions/distribution.h>
#include <lvzoo/models/distributions/latent_space.h>
#include <lvzoo/models/emissions/emission.h>
#include <lvzoo/models/regression.h>
#include <lvzoo/models/sequential.h>
#include <lvzoo/models/structures/enumeration.h>

namespace lvzoo {

struct SimulationSettings {
  int64_t max_length = 100;  // in tokens
  double temperature = 1;    // for the observations alone; 0 takes the likeliest
  Tensor inputs;             // as in a Batch of the examples to be drawn; by default their means
};

struct Simulation {
  Batch batch;
  Latents z;  // one sample
};

// Something learned that a report can draw.
struct Exhibit {
  enum class Kind {
    Weights,        // values [n, data size] about 0
    Probabilities,  // values [n, data size]
    Transitions,    // values [K, K]
    Means,          // values as Emission::means gives them, for typed columns
  };
  Kind kind;
  std::string title;
  Tensor values;
  std::string row_name;  // "component", "state", ...
  int64_t first_row = 0;
};

class Model : public torch::nn::Module {
 public:
  static constexpr int64_t kMostEnumeratedBits = 20;

  Model(DataShape data, LatentSpace latent) : data_(std::move(data)), latent_(std::move(latent)) {}

  const DataShape& data() const { return data_; }
  const LatentSpace& latent() const { return latent_; }

  // log p(z_l | z_l+1) for each layer l. A term may depend on its own layer and the one above, and on nothing else.
  virtual Terms log_prior(const Batch& batch, const Latents& z) const = 0;
  // log p(x | z_0), [S, B]. To serve the relaxed strategies, both must accept fractional indicators.
  virtual Tensor log_likelihood(const Batch& batch, const Latents& z) const = 0;
  // Ancestral samples.
  virtual Simulation simulate(int64_t count, Random& random, const SimulationSettings& settings) const = 0;

  // Whether `simulate` works. If not, what needs it is refused or does without.
  virtual bool can_simulate() const { return true; }

  // log_likelihood and log_prior at once, in that order; for models whose two parts share work.
  virtual Terms log_joint_terms(const Batch& batch, const Latents& z) const;
  // The same, with the shapes of z and of the terms checked: a ContractError says what is wrong.
  Terms checked_log_joint_terms(const Batch& batch, const Latents& z) const;
  Tensor log_joint(const Batch& batch, const Latents& z) const { return total(checked_log_joint_terms(batch, z)); }
  // `simulate`, checked in the same way.
  Simulation checked_simulate(int64_t count, Random& random, const SimulationSettings& settings) const;

  // p(z), where it is one Distribution that all examples share, and otherwise null. It allows an analytic KL term.
  virtual std::shared_ptr<Distribution> prior_distribution() const { return nullptr; }

  // The logits of each layer of bits or of categories under the prior, given the rest of z, which may be fractional.
  // Empty if the model cannot give them; by default they are those of prior_distribution.
  virtual std::vector<Tensor> prior_logits(const Latents& z) const;

  // Why there is no exact posterior, or nothing if there is one. Categories and a few bits are enumerated.
  virtual std::optional<std::string> why_intractable() const;
  // The exact posterior, whose log-partition is log p(x). It must not outlive the model.
  virtual std::unique_ptr<Structure> posterior(const Batch& batch) const;
  // Whether scoring a whole data set exactly is quick enough to be the default.
  virtual bool exact_is_affordable() const;
  // Whether its default score needs a guide, which is then fitted if the strategy has none.
  virtual bool is_scored_by_guide() const { return !exact_is_affordable(); }

  // Roughly the bytes that one gradient needs for one example with one sample; `length` is 1 for vectors.
  virtual double footprint(int64_t length) const;
  virtual std::vector<Exhibit> exhibits() const { return {}; }
  // The JSON of `export --format tables`, less the vocabulary, or nothing if the model has no tables.
  virtual std::optional<Json> tables() const { return std::nullopt; }

  // What its components or states emit by, if that is an Emission.
  virtual const Emission* emission() const { return nullptr; }

  virtual torch::TensorOptions tensor_options() const;
  // Every value of a latent made of bits or of categories, in pieces that suit this batch.
  Nodes all_latents(const Batch& batch) const;
  // How many latent values, shared by the examples of this batch, to score at once.
  virtual int64_t shared_nodes_at_once(const Batch& batch) const;

 private:
  DataShape data_;
  LatentSpace latent_;
};

// A model made of probability tables. Expected counts are the gradient of log p(x) with respect to the log tables,
// so one closed-form update serves every such model.
class Tabular {
 public:
  virtual ~Tabular() = default;
  // Parameters whose softmax over the last axis gives the tables.
  virtual std::vector<Tensor> table_logits() const = 0;
  // The posterior with these tables, which need not be normalized, in place of the model's own.
  virtual std::unique_ptr<Structure> posterior_under(const Batch& batch,
                                                     const std::vector<Tensor>& log_tables) const = 0;
  // An emission that is no table, or null. Its natural parameters follow the tables wherever those are listed in logs.
  virtual Emission* parametric_emission() const { return nullptr; }

  // That emission, or whatever else takes its place among the natural parameters.
  virtual ExponentialFamily* parametric_part() const { return parametric_emission(); }

  // The table that depends on inputs, or null. Its natural parameters then come last, in place of the table's own.
  virtual InputTable* input_table() const { return nullptr; }

  // log p(x, z) summed over the batch, under these tables, for indicators z [B, K] or [B, T, K] that are all 0 where a
  // term is to be left out. Undefined for a model that takes no labels.
  virtual Tensor log_joint_under(const Batch& /*batch*/, const Tensor& /*z*/,
                                 const std::vector<Tensor>& /*log_tables*/) const {
    return {};
  }

  std::vector<Tensor> log_tables() const;
};

// A model that is no table, and yet has both steps of EM in closed form.
class SelfMaximizing {
 public:
  struct Expectation {
    Tensor objective;                // [B]: log p(x), and each example's share of the log-prior
    std::vector<Tensor> statistics;  // sums over the batch
  };

  virtual ~SelfMaximizing() = default;
  // Both are called without gradient. The prior is worth `pseudo_examples` in this batch.
  virtual Expectation expect(const Batch& batch, double pseudo_examples) const = 0;
  virtual void maximize(const std::vector<Tensor>& statistics) = 0;
  virtual std::vector<Tensor> zero_statistics() const = 0;
};

// A model in which each word of a document has a topic of its own, drawn from the document's Dirichlet proportions.
// Those can be summed out, which serves collapsed Gibbs sampling, and a particle filter over the words.
class Admixture {
 public:
  struct Filtered {
    Tensor log_likelihood;  // [B] in float64: the logarithm of an unbiased estimate
    Moments proportions;
  };

  virtual ~Admixture() = default;
  virtual Tensor topic_logits() const = 0;       // [K, V]
  virtual Tensor log_concentration() const = 0;  // [K]
  virtual bool learns_concentration() const = 0;
  virtual Filtered filter(const Batch& batch, int64_t particles, Random& random) const = 0;
};

inline bool has_topics(const Model& model) { return dynamic_cast<const Admixture*>(&model) != nullptr; }

// A lower bound on log p(x) from a q that is a product over blocks, together with that q.
class FactorizedBound {
 public:
  virtual ~FactorizedBound() = default;
  virtual void sweep() = 0;          // improves each block in turn, and never lowers the value
  virtual Tensor value() const = 0;  // [B], differentiable in the model's parameters with q held
};

// A model whose latent falls into blocks, each with a known conditional given the rest.
class Blockwise {
 public:
  virtual ~Blockwise() = default;
  // Draws each block in turn from its conditional under p(z) p(x | z)^likelihood_power. No gradient.
  virtual Latents resample(const Batch& batch, const Latents& z, double likelihood_power, Random& random) const = 0;
  // `whole_chains` keeps each chain in one block, where there are chains.
  virtual std::unique_ptr<FactorizedBound> factorized_bound(const Batch& batch, bool whole_chains) const = 0;

  // For bits: one sweep under p(x, z)^power * exp(sum over layers of field . z), with a field [B, units] for each
  // layer. Annealing from a guide uses it. Empty if the model has none, and bits are then flipped by log_joint.
  virtual Latents resample_in_field(const Batch& /*batch*/, const Latents& /*z*/, double /*power*/,
                                    const std::vector<Tensor>& /*field*/, Random& /*random*/) const {
    return {};
  }
  // Roughly how many evaluations of log_joint one sweep costs.
  virtual double sweep_cost() const { return 10; }
};

// What a model makes of the JSON that `import` reads.
struct ImportedTables {
  Options options;
  NamedTensors parameters;
  int64_t width = 0;  // of a vector
};

// How the registry knows a model.
struct ModelSpec {
  std::string name;
  std::string summary;
  // Where the model has an --emission, that chooses among these, and its default leaves bits and text.
  std::vector<Modality> modalities;
  std::vector<Option> options;
  std::function<std::shared_ptr<Model>(const DataShape&, const Options&)> make;
  // Training options that suit the model, given its own.
  std::function<Options(const Options&)> defaults;
  // For `import`; `words` is the size of the tables' vocabulary, or 0 if they have none.
  std::function<ImportedTables(const Json& tables, int64_t words)> read_tables;
  // If not, the end symbol is in the vocabulary, with probability 0, but not in the tables.
  bool emits_end = true;
  // TorchScript methods that compute the model from its tensors, for `export`; docs/extending.md says which.
  std::string script;
  // A digest of the model's code, if that is no part of the program's own, as Python's is not.
  std::string code;
  // To learn which strategies fit, the model is built once for data of this size, and never run.
  int64_t probe_size = 3;
  bool sums_out_missing = false;  // whether it heeds Batch::observed
  // The option that counts its components or states, if it heeds Batch::labels.
  std::string labelled_option;
  bool is_bag_of_words = false;   // whether the order of words means nothing to it
  bool conditional = false;       // whether each example that is a tensor comes with its Batch::inputs
  bool has_coefficients = false;  // whether each input has some, so that none may follow from the others

  // Whether it has the emission_options, and so gets its emission from make_emission.
  bool takes_any_emission() const;
};

}  // namespace lvzoo
