#include <lvzoo/inference/diagnostics/annealing.h>
#include <lvzoo/inference/exact/expectations.h>
#include <lvzoo/inference/guides/refine.h>
#include <lvzoo/models/gaussian/gaussian_model.h>
#include <lvzoo/models/support/error.h>
#include <lvzoo/models/support/json_tensors.h>
#include <lvzoo/train/optimization/fit_guide.h>
#include <lvzoo/train/scoring/evaluator.h>
#include <lvzoo/train/scoring/label_scores.h>
#include <lvzoo/train/scoring/score.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

// Per-example figures, gathered batch by batch.
class Columns {
 public:
  void add(const std::string& name, const Tensor& values) {
    if (values.defined()) columns_[name].push_back(values.to(torch::kCPU, torch::kDouble));
  }
  bool has(const std::string& name) const { return columns_.contains(name); }
  Tensor all(const std::string& name) const { return torch::cat(columns_.at(name)); }
  double mean(const std::string& name) const { return all(name).mean().item<double>(); }

  void add(const Evaluator::Estimate& estimate) {
    add("log_prob", estimate.log_prob);
    add("elbo", estimate.under_q.elbo);
    add("reconstruction", estimate.under_q.reconstruction);
    add("effective_samples", estimate.under_q.effective_samples);
  }

 private:
  std::map<std::string, std::vector<Tensor>> columns_;
};

Json standard_error(const Tensor& values) {
  return values.numel() < 2 ? Json() : finite_or_null(values.std().item<double>() / std::sqrt(values.numel()));
}

Json likelihood_figures(const Evaluator& evaluator, const EncodedDataset& examples, const Columns& columns) {
  const Tensor log_prob = columns.all("log_prob");
  if (log_prob.isnan().any().item<bool>()) throw Divergence("a held-out score is not a number");
  const double nll = -columns.mean("log_prob");
  const bool text = examples.data().modality == Modality::Text;
  Json figures{{"examples", examples.size()}};
  if (text) figures["tokens"] = examples.tokens();
  figures.update({{"nll", finite_or_null(nll)},
                  {"nll_stderr", standard_error(log_prob)},
                  {"nll_kind", evaluator.kind()},
                  {"impossible", log_prob.isneginf().sum().item<int64_t>()}});
  if (evaluator.samples() > 0) figures["samples"] = evaluator.samples();
  if (text)
    figures["perplexity"] =
        finite_or_null(std::exp(nll * static_cast<double>(examples.size()) / static_cast<double>(examples.tokens())));
  if (columns.has("elbo")) {
    figures["elbo"] = finite_or_null(columns.mean("elbo"));
    figures["reconstruction"] = finite_or_null(columns.mean("reconstruction"));
    figures["kl"] = finite_or_null(std::max(0.0, columns.mean("reconstruction") - columns.mean("elbo")));
    if (evaluator.kind() == "importance")
      figures["effective_samples"] = finite_or_null(columns.mean("effective_samples"));
  }
  return figures;
}

// How much of the latent is in use.
void add_usage(const Run& run, const EncodedDataset& examples, const Columns& columns, int64_t moment_samples,
               Json& figures) {
  constexpr int64_t kExamplesCompared = 256;
  constexpr int64_t kFewestToJudge = 16;
  constexpr double kUnusedNats = 0.1;
  const Moments all{columns.all("mean"), columns.all("variance"), moment_samples};
  const int64_t active = active_units(all);
  figures["active_units"] = active;
  bool unused = false;
  if (const auto* gaussian = dynamic_cast<const GaussianModel*>(run.model.get())) {
    const Gaussian prior = gaussian->prior();
    const Tensor kl =
        Gaussian(all.mean, all.variance.log() / 2).kl({prior.mean().cpu(), prior.log_scale().cpu()}).mean(0);
    figures["kl_by_dimension"] = to_json(kl.nan_to_num());
    if (moment_samples == 0 && figures.contains("elbo")) {
      figures["kl"] = finite_or_null(kl.sum().item<double>());
      figures["reconstruction"] = finite_or_null(columns.mean("elbo") + kl.sum().item<double>());
    }
    unused = kl.sum().item<double>() < kUnusedNats || (active == 0 && examples.size() >= kFewestToJudge);
  }
  // Sentences of different lengths have different latent spaces, so a chain has no mutual information to estimate.
  if (run.guide && !run.model->latent().is_per_position()) {
    const Rows rows = examples.spread(kExamplesCompared);
    Random random = run.random("information");
    const double information =
        mutual_information(*run.proposal(examples.batch(rows, run.model->tensor_options()), random), random);
    figures["mutual_information"] = finite_or_null(information);
    unused = unused || (information < kUnusedNats && examples.size() >= kFewestToJudge);
  } else if (figures.contains("kl") && figures["kl"].is_number()) {
    unused = unused || figures["kl"].get<double>() < kUnusedNats;
  }
  figures["collapsed"] = unused;
}

// The ELBO of the guide, and of the best q of its family for each example (Cremer, Li and Duvenaud 2018).
void add_elbos(const Run& run, const Batch& batch, Columns& columns, Random& random) {
  constexpr int64_t kSteps = 200;
  constexpr double kRate = 0.2;
  const Model& model = *run.model;
  const bool exact = is_affordable({}, model);
  const bool continuous = model.latent().is_continuous();
  const LocalProblem local{model, run.guide->family(), batch, exact && !continuous ? 0 : 16};
  const auto elbo = [&](const Tensor& encoded) {
    auto q = local.family.distribution(batch, encoded);
    if (exact) return exact_elbo(model, batch, {[&] { return q; }});
    return importance_estimate(model, batch, *q, run.recipe.options.integer("eval-samples"), random).elbo;
  };
  const Tensor encoded = run.guide->encode(batch);
  const Tensor amortized = elbo(encoded);
  const Tensor refined = elbo(local.refine(encoded, kSteps, continuous ? kRate / 4 : kRate, random));
  columns.add("amortized", amortized);
  columns.add("best", exact ? refined.maximum(amortized) : refined);  // the larger of two noisy figures would flatter
}

}  // namespace

Json score(const Run& run, const EncodedDataset& examples) {
  constexpr int64_t kMomentSamples = 64;
  const torch::NoGradGuard no_gradient;
  const Options& options = run.recipe.options;
  const Evaluator evaluator(run, examples, options.text("evaluator"), options.integer("eval-samples"));
  const Run& scored = evaluator.run();
  const Model& model = *run.model;
  const bool gaps = options.flag("gaps");
  const Run guided = gaps && !scored.guide ? with_refitted_guide(run, examples) : scored;

  Random random = run.random("score");
  Columns columns;
  LabelScores labels(examples.data(), model.latent());
  int64_t moment_samples = 0;
  for (const Rows& rows : evaluator.plan()) {
    const Evaluator::Estimate estimate = evaluator.estimate(rows, /*with_q=*/true, random);
    columns.add(estimate);
    columns.add("own_bound", run.strategy->own_bound(model, estimate.batch));
    if (labels.apply()) labels.add(rows, evaluator.infer(estimate, random).latent.cpu());
    if (gaps) add_elbos(guided, estimate.batch, columns, random);
    Moments found;
    if (estimate.q) {
      found = moments(model.latent(), *estimate.q, kMomentSamples, random);
    } else if (model.latent().is_continuous()) {
      found = moments(*model.posterior(estimate.batch));
    }
    columns.add("mean", found.mean);
    columns.add("variance", found.variance);
    moment_samples = found.samples;
  }

  Json figures = likelihood_figures(evaluator, examples, columns);
  if (columns.has("mean")) add_usage(scored, examples, columns, moment_samples, figures);
  if (columns.has("own_bound") && evaluator.kind() != "bound") {
    figures["elbo"] = finite_or_null(columns.mean("own_bound"));
    figures.erase("kl");
    figures.erase("reconstruction");
  }
  figures.update(labels.figures());
  if (gaps) {
    figures["gaps"] = {{"kind", evaluator.kind() == "exact" && is_affordable({}, model) ? "exact" : "estimated"},
                       {"total", finite_or_null(columns.mean("log_prob") - columns.mean("amortized"))},
                       {"approximation", finite_or_null(columns.mean("log_prob") - columns.mean("best"))},
                       {"amortization", finite_or_null(columns.mean("best") - columns.mean("amortized"))}};
  }
  return figures;
}

Json validation_score(const Run& run, const EncodedDataset& examples) {
  const Evaluator evaluator(run, examples, "auto", run.recipe.options.integer("valid-samples"));
  Random random = run.random("validation");
  Columns columns;
  for (const Rows& rows : evaluator.plan()) columns.add(evaluator.estimate(rows, run.recipe.frozen(), random));
  return likelihood_figures(evaluator, examples, columns);
}

Json bracket(const Run& run, int64_t count) {
  constexpr int64_t kBatchSize = 32;
  const torch::NoGradGuard no_gradient;
  const Model& model = *run.model;
  const AnnealingSettings settings{run.recipe.options.integer("ais-steps"), run.recipe.options.integer("ais-chains")};
  Random random = run.random("bracket");
  Columns columns;
  for (int64_t done = 0; done < count; done += kBatchSize) {
    // A sentence cut at the maximum length is scored as the prefix that it is, so its latent is still exact.
    const Simulation simulation = model.checked_simulate(std::min(kBatchSize, count - done), random, {});
    columns.add("forward", annealed_estimate(model, simulation.batch, settings, random));
    columns.add("reverse", reverse_annealed_estimate(model, simulation, settings, random));
    if (model.exact_is_affordable()) columns.add("exact", model.posterior(simulation.batch)->log_partition());
  }
  Json figures{{"examples", count},
               {"nll_lower", finite_or_null(-columns.mean("reverse"))},
               {"nll_upper", finite_or_null(-columns.mean("forward"))},
               {"width_stderr", standard_error(columns.all("reverse") - columns.all("forward"))}};
  if (columns.has("exact")) figures["nll_exact"] = finite_or_null(-columns.mean("exact"));
  return figures;
}

std::vector<std::string> warnings(const Json& score) {
  std::vector<std::string> found;
  if (!score.is_object()) return found;
  if (score.value("collapsed", false)) {
    found.emplace_back(
        "posterior collapse: the latent is unused, and says almost nothing about the example. "
        "See --kl-annealing, --free-bits, --word-dropout, --autoencoder-epochs and --encoder-updates");
  }
  if (score.value("impossible", 0) > 0) {
    found.push_back(fmt::format("{} examples are impossible under the model, so there is no nll",
                                score["impossible"].get<int64_t>()));
  }
  return found;
}

}  // namespace lvzoo
