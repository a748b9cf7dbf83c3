#pragma once

#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/inference/likelihood/importance.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/results/score.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>

namespace lvzoo {

// Throws an InputError if this method cannot score the model, or would not fit in memory with these examples.
void require_room_to_score(const Run& run, const EncodedDataset& examples, EvaluatorChoice method);

// Whether `auto` filters where it is not exact. Importance weights over a whole trajectory or document fail unless it
// is short, and then the filter never resamples, and is importance sampling.
bool is_scored_by_particles(const Model& model);

// Finds log p(x) for a run's model, batch by batch, in the way that --evaluator names. It always scores the discrete
// model with hard samples, whatever trained it. Its estimates go through check_likelihood before they are reported.
class Evaluator {
 public:
  // Where the method needs a guide that the run lacks, one is fitted to `examples`. With `avoids_exact`, it goes about
  // the model as if exact scores were not affordable.
  Evaluator(const Run& run, const EncodedDataset& examples, EvaluatorChoice method, int64_t samples,
            bool avoids_exact = false);

  NllKind kind() const { return kind_; }
  int64_t samples() const;  // per example; 0 if exact
  const Run& run() const { return run_; }
  const EncodedDataset& examples() const { return examples_; }
  // Whether an estimate that fails its check may be replaced. A method that the user named never is.
  bool may_anneal() const { return may_anneal_; }
  // Batches that cover the examples from `begin` up to `end`, or all of them.
  std::vector<Rows> plan(int64_t begin, int64_t end) const;
  std::vector<Rows> plan() const { return plan(0, examples_.size()); }

  struct Estimate {
    Batch batch;
    Tensor log_prob;                       // [B], in float64
    std::shared_ptr<Distribution> q;       // null unless it was used or asked for
    ImportanceEstimate under_q;            // undefined unless there is a q
    std::shared_ptr<Structure> posterior;  // if the score is exact
  };
  // `with_q` also asks for the ELBO and the other estimates under q where log p(x) does not need them.
  Estimate estimate(const Rows& rows, bool with_q, Random& random) const;
  // From the exact posterior where that is affordable, and otherwise from q.
  Inferred infer(const Estimate& estimate, Random& random) const;

 private:
  Run run_;
  const EncodedDataset& examples_;
  bool affords_exact_;
  NllKind kind_;
  int64_t samples_;
  bool may_anneal_;
  std::shared_ptr<Strategy> trained_by_;  // run_ may hold another, which fitted its guide
};

}  // namespace lvzoo
