// G regressions on the same inputs u, each with C linear predictors: eta[g, c] = intercept[g, c] + slope[g, c] . u.
// They are the logits of C classes, or with C = 1 the logarithm of a Poisson rate (McCullagh and Nelder 1989).
//
// EM has no closed form for these, so it takes one step of Newton's method. A step that changes a predictor by up to R
// is shortened by log(1 + R) / R, after which it cannot lower the likelihood (Bach 2010).
#pragma once

#include <lvzoo/core/options.h>
#include <lvzoo/models/batch.h>
#include <lvzoo/models/networks/standardizer.h>

namespace lvzoo {

class Regression : public torch::nn::Module {
 public:
  enum class Link { Softmax, Log };

  // `intercepts` [..., C] is a parameter of the owner. `reach` [F] is the greatest size of each input, and `smoothing`
  // a pseudo-count for each class where the inputs are 0.
  Regression(Link link, Tensor intercepts, Tensor reach, double smoothing, double initial_spread = 0);

  // The coefficients, and then zeros whose gradient is the curvature that `maximize` needs: [G, ...] in float64.
  Tensor natural_parameters() const;
  // log p(class), or the log-rate, as [..., G, C] for inputs [..., F].
  Tensor predictors(const Tensor& natural, const Tensor& inputs) const;
  // Zeros [..., G], to be added to the score of whatever each regression draws.
  Tensor curvature_terms(const Tensor& natural, const Tensor& inputs, const Tensor& predictors) const;
  // From the gradient of the expected score in the natural parameters.
  void maximize(const Tensor& statistics);

  const Tensor& intercepts() const { return intercepts_; }
  const Tensor& slopes() const { return slopes_; }  // [..., C, F]

 private:
  int64_t classes() const { return intercepts_.size(-1); }
  int64_t terms() const { return slopes_.size(-1) + 1; }

  Link link_;
  Tensor intercepts_, slopes_, reach_;
  double smoothing_;
};

// The parts of a model that --inputs enter.
struct InputRoles {
  bool latent = false;  // the prior, or the transitions
  bool emissions = false;
  int64_t lags = 0;

  static InputRoles of(const DataShape& data, const Options& options);
};
// `latent` is "prior" or "transitions".
Option input_roles_option(const std::string& latent, const std::string& fallback);
// The same, with the latent as the default, and --lags beside transitions.
std::vector<Option> input_options(const std::string& latent);

// A softmax table [..., K] of a model, such as its prior, as a regression on the standardized inputs. The table's own
// logits are then those at the inputs' means.
class InputTable : public Regression {
 public:
  InputTable(const Tensor& logits, const DataShape& data, const Options& options);

  // Log-probabilities [..., G, K] for inputs [..., F], in the table's type.
  Tensor log_probs(const Tensor& natural, const Tensor& inputs) const;
  // Batch::inputs, or else the means, with the batch's first axes.
  Tensor inputs_of(const Batch& batch) const;
  // For `export --format tables`: the inputs' means, and what one unit of each adds to each logit.
  Json tables(const std::string& name) const;
  const Standardizer& units() const { return *units_; }

 private:
  std::shared_ptr<Standardizer> units_;
};

// --smoothing, if the strategy has it.
double smoothing_in(const Options& options);

}  // namespace lvzoo
