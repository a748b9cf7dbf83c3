// How a mixture's components or an HMM's states produce what is observed: K distributions p(value | k), over the
// vector of one example or over the value at one position of a sequence. Each is written once, for both models.
#pragma once

#include <lvzoo/core/options.h>
#include <lvzoo/models/batch.h>
#include <lvzoo/models/distributions/random.h>

#include <nlohmann/json.hpp>

namespace lvzoo {

// What an emission with inputs or lags draws after.
struct Context {
  Tensor inputs;             // [n, inputs]; undefined for their means
  std::vector<Tensor> past;  // the earlier vectors [n, data size], the latest last; NaN where one is missing
};

// An emission's Emission::means and variances, with one more axis in front for the n contexts, or of size 1.
struct Expected {
  Tensor means, variances;
};

// A part of a model whose log-density is linear in its natural parameters, with the log-normalizer among them. The
// gradient of log p(x) in those is then the expected sufficient statistics, in the same shape.
class ExponentialFamily {
 public:
  virtual ~ExponentialFamily() = default;
  // As a differentiable function of the module's parameters; [K, ...] in an Emission.
  virtual Tensor natural_parameters() const = 0;
  // Sets the parameters from the statistics. It is called without gradient.
  virtual void maximize(const Tensor& /*statistics*/) {}
};

class Emission : public torch::nn::Module, public ExponentialFamily {
 public:
  // log p(value | k) under these natural parameters: [B, K] for vectors, and [B, T, K] for sequences.
  virtual Tensor log_prob(const Batch& batch, const Tensor& natural) const = 0;
  // A value for each entry of `classes`: vectors on one more axis, or tokens in the same shape.
  // Temperature 0 takes the likeliest.
  virtual Tensor sample(const Tensor& classes, Random& random, double temperature) const = 0;

  // log_prob summed over each sequence's positions, [B, K]. Override it only to be faster.
  virtual Tensor total_log_prob(const Batch& batch, const Tensor& natural) const;
  // For sequences with few distinct values: log_prob of each value [values, K], and the value at each position [B, T].
  // Override it only to be faster.
  virtual std::optional<std::pair<Tensor, Tensor>> by_value(const Batch& /*batch*/, const Tensor& /*natural*/) const {
    return std::nullopt;
  }
  // The expected value under each class, for reports and predictions, or undefined: [K, data size], which for bits and
  // words is the chance of each, or [K, data size, levels] for columns of classes. Among mixed columns, a number's is
  // at level 0. These are at the means of any inputs.
  virtual Tensor means() const { return {}; }
  // The standard deviation of each column under each class, [K, data size], where that is a parameter of its own.
  virtual Tensor deviations() const { return {}; }
  // [K, data size, data size], where columns are correlated within a class; NaN for pairs that cannot be.
  virtual Tensor correlations() const { return {}; }

  // These three are for an emission that has inputs or lags. The last is how much each of its inputs adds to a mean, a
  // log-rate or a logit, as [K, data size, levels or 1, inputs].
  virtual Tensor sample_after(const Context& /*context*/, const Tensor& classes, Random& random,
                              double temperature) const {
    return sample(classes, random, temperature);
  }
  virtual Expected expected_after(const Context& context) const;
  virtual Tensor slopes() const { return {}; }

  // With lags, the steps [B, T] that log_prob scores; the rest are only conditioned on.
  virtual Tensor scored_steps(const Batch& /*batch*/) const { return {}; }
  // For AIC and BIC. By default, every entry of every parameter, or what the rows of a table leave free.
  virtual int64_t free_parameters() const;
  // Its keys in the JSON of `export --format tables`, or null.
  virtual Json tables() const { return {}; }
  // Pairs [n, 2] of a class and a column in which it has shrunk to a point, or undefined. The column is -1 where the
  // class is flat along no single one.
  virtual Tensor degenerate() const { return {}; }

  // Roughly the bytes that one gradient needs for one vector.
  virtual double footprint() const;

  // There are two ways to a closed-form EM. With neither, `em` takes gradient steps.
  //
  // A probability table returns its only parameter, whose log-softmax over the last axis is natural_parameters().
  // It then gets smoothing and `vb` too.
  virtual Tensor table_logits() const { return {}; }
  // Any other makes log_prob linear in the natural parameters, and overrides `maximize`.
  virtual bool can_maximize() const { return false; }

  bool is_table() const { return table_logits().defined(); }
};

// How the registry knows an emission.
struct EmissionSpec {
  std::string name;  // the value of --emission
  std::vector<ValueKind> values;
  // `options` are the model's.
  std::function<std::shared_ptr<Emission>(const DataShape& data, int64_t classes, const Options& options)> make;
  bool sums_out_missing = false;  // whether log_prob heeds Batch::observed
  // TorchScript that defines _emission_scores and _emission_draw, for typed columns.
  std::string script;
};

// The built-in emission for a kind of column.
EmissionSpec usual_emission(ValueKind kind);
// --emission and its companions, for a model that takes any emission.
std::vector<Option> emission_options();
// The emission that --emission chose for this data, or else the one that suits its columns. The logits of a table of
// bits or of words start with noise of scale `spread`.
std::shared_ptr<Emission> make_emission(const DataShape& data, int64_t classes, const Options& options, double spread);

// The value of a size such as --components. Until `auto` has been decided, it stands for the smallest size.
int64_t classes_in(const Options& options, const std::string& name, const DataShape& data);

// The entries of a probability table, less one for each row.
inline int64_t free_entries(const Tensor& logits) { return logits.numel() - logits.numel() / logits.size(-1); }

// Word log-probabilities [K, V] as a table [rows, K] and the row [B, T] that each position uses. Missing words share
// one more row, which sums over the words that they could be.
std::pair<Tensor, Tensor> word_rows(const Tensor& log_probs, const Batch& batch);

// What an emission drew at every position, as sequences: text ends at its end symbol, and the rest run to the last
// step.
Batch drawn_sequences(const Tensor& drawn, const DataShape& data);

// Makes an emission a part of `model`. A table is stored as the tensor "emission", and any other as a module of that
// name.
std::shared_ptr<Emission> register_emission(torch::nn::Module& model, std::shared_ptr<Emission> emission);

}  // namespace lvzoo
