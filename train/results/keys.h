// The JSON key of each field of each record, for serialization.cpp.
#pragma once

#include <lvzoo/train/results/audit.h>
#include <lvzoo/train/results/comparison.h>
#include <lvzoo/train/results/listing.h>

#include <array>

namespace lvzoo {

// The names of each enum's values, in their order.
constexpr auto value_names(NllKind /*any*/) { return std::array{"exact", "importance", "ais", "bound", "particles"}; }
constexpr auto value_names(WarningKind /*any*/) {
  return std::array{"worse-than-baseline", "unconverged",          "unreliable-score",
                    "posterior-collapse",  "impossible-examples",  "no-effect",
                    "degenerate",          "worse-than-branching", "one-token-sequences"};
}
constexpr auto value_names(Criterion /*any*/) { return std::array{"nll", "negative_elbo", "bic"}; }
constexpr auto value_names(Verdict /*any*/) {
  return std::array{"best", "better", "worse", "equivalent", "unresolved"};
}
constexpr auto value_names(RateChoice /*any*/) { return std::array{"none", "fixed", "grid", "search"}; }
constexpr auto value_names(SplitName /*any*/) { return std::array{"train", "valid", "test"}; }

// `key` is a JsonWriter or a JsonReader. An empty optional is left out, or is null under `nullable`. `named` stores a
// bool as one of two words.
void fields(InferenceGaps& r, auto& key) {
  key.named("kind", r.exact, "exact", "estimated");
  key("total", r.total);
  key("approximation", r.approximation);
  key("amortization", r.amortization);
  key("error", r.error);
}

void fields(Warning& r, auto& key) {
  key("kind", r.kind);
  key("message", r.message);
}

void fields(Score& r, auto& key) {
  key("examples", r.examples);
  key("tokens", r.tokens);
  key("nll", r.nll);
  key("nll_stderr", r.nll_stderr);
  key("nll_kind", r.nll_kind);
  key("impossible", r.impossible);
  key("samples", r.samples);
  key("ais_steps", r.ais_steps);
  key("annealed_examples", r.annealed_examples);
  key("nll_error", r.nll_error);
  key("pareto_k", r.pareto_k);
  key("reliable", r.reliable);
  key("baseline_nll", r.baseline_nll);
  key("perplexity", r.perplexity);
  key("nll_per_step", r.nll_per_step);
  key("npmi", r.npmi);
  key("elbo", r.elbo);
  key("reconstruction", r.reconstruction);
  key("kl", r.kl);
  key("effective_samples", r.effective_samples);
  key("active_units", r.active_units);
  key("kl_by_dimension", r.kl_by_dimension);
  key("mutual_information", r.mutual_information);
  key("collapsed", r.collapsed);
  key("accuracy", r.accuracy);
  key("many_to_one", r.many_to_one);
  key("one_to_one", r.one_to_one);
  key("v_measure", r.v_measure);
  key("sentence_f1", r.sentence_f1);
  key("right_branching_f1", r.right_branching_f1);
  key("left_branching_f1", r.left_branching_f1);
  key("bracket_f1", r.bracket_f1);
  key("right_branching_bracket_f1", r.right_branching_bracket_f1);
  key("left_branching_bracket_f1", r.left_branching_bracket_f1);
  key("gaps", r.gaps);
  key("true_nll", r.true_nll);
  key("warnings", r.warnings);
}

void fields(NllBracket& r, auto& key) {
  key("examples", r.examples);
  key("nll_lower", r.nll_lower);
  key("nll_upper", r.nll_upper);
  key("width_stderr", r.width_stderr);
  key("nll_exact", r.nll_exact);
}

void fields(GradientVariances& r, auto& key) {
  key("inference", r.inference);
  key("model_variance", r.model_variance);
  key("guide_variance", r.guide_variance);
}

void fields(EpochRecord& r, auto& key) {
  key("restart", r.restart);
  key("epoch", r.epoch);
  key("step", r.step);
  key("seconds", r.seconds);
  key("train_objective", r.train_objective);
  key("model_variance", r.model_variance);
  key("guide_variance", r.guide_variance);
  key("valid_nll", r.valid_nll);
  key("valid_elbo", r.valid_elbo);
  key("valid_kl", r.valid_kl);
  key("valid_nll_kind", r.valid_nll_kind);
  key("valid_samples", r.valid_samples);
  key("share_of_pass", r.share_of_pass);
  key("along", r.along);
  key("valid_accuracy", r.valid_accuracy);
  key("valid_importance_nll", r.valid_importance_nll);
}

void fields(CandidateFit& r, auto& key) {
  key("size", r.size);
  key("covariance", r.covariance);
  key("log_likelihood", r.log_likelihood);
  key("free_parameters", r.free_parameters);
  key("bic", r.bic);
  key("starts", r.starts);
  key("degenerate", r.degenerate);
  key("chosen", r.chosen);
}

void fields(SearchRecord& r, auto& key) {
  key("starts", r.starts);
  key("starts_at_best", r.starts_at_best);
  key("candidates", r.candidates);
}

void fields(FitStatistics& r, auto& key) {
  key("log_likelihood", r.log_likelihood);
  key("free_parameters", r.free_parameters);
  key("observations", r.observations);
  key("aic", r.aic);
  key("bic", r.bic);
  key("entropy", r.entropy);
  key("converged", r.converged);
  key("degenerate", r.degenerate);
  key("starts", r.starts);
  key.nullable("starts_at_best", r.starts_at_best);
  key("candidates", r.candidates);
}

void fields(Progress& r, auto& key) {
  key("restart", r.restart);
  key("epoch", r.epoch);
  key("batch", r.batch);
  key("step", r.step);
  key("total_epochs", r.total_epochs);
  key("total_steps", r.total_steps);
  key("seconds", r.seconds);
  key("objective_sum", r.objective_sum);
  key("examples", r.examples);
  key("objectives", r.objectives);
  key("converged", r.converged);
  key("restart_best", r.restart_best);
  key("stale_epochs", r.stale_epochs);
  key("best", r.best);
  key("best_epoch", r.best_epoch);
  key("failure", r.failure);
  key("curve", r.curve);
  key("objective_since_record", r.objective_since_record);
  key("examples_since_record", r.examples_since_record);
  key("best_step", r.best_step);
  key("total_seconds", r.total_seconds);
  key("search", r.search);
}

void fields(ClusterSummary& r, auto& key) {
  key("name", r.name);
  key("size", r.size);
  key("weight", r.weight);
  key("top_words", r.top_words);
  key("means", r.means);
  key("deviations", r.deviations);
  key("probabilities", r.probabilities);
  key("start", r.start);
  key("transitions", r.transitions);
  key("duration", r.duration);
  key("stationary", r.stationary);
}

void fields(ParameterEstimate& r, auto& key) {
  key("class", r.of_class);
  key("parameter", r.parameter);
  key("column", r.column);
  key("level", r.level);
  key("input", r.input);
  key("value", r.value);
  key("standard_error", r.standard_error);
  key("withheld", r.withheld);
}

void fields(RunResult& r, auto& key) {
  key("model", r.model);
  key("inference", r.inference);
  key("seed", r.seed);
  key("lr", r.lr);
  key.named("status", r.ok, "ok", "failed");
  key("stopped", r.stopped);
  key("epochs", r.epochs);
  key("best_epoch", r.best_epoch);
  key("steps", r.steps);
  key("train_seconds", r.train_seconds);
  key("total_seconds", r.total_seconds);
  key("parameters", r.parameters);
  key("vocabulary_size", r.vocabulary_size);
  key("version", r.version);
  key("data_hash", r.data_hash);
  key.nullable("valid", r.valid);
  key.nullable("test", r.test);
  key("train", r.train);
  key("true_nll", r.true_nll);
  key("code", r.code);
  key.nullable("train_samples", r.train_samples);
  key("best_step", r.best_step);
  key("records", r.records);
  key("fit", r.fit);
  key("clusters", r.clusters);
  key("topics", r.topics);
  key("states", r.states);
  key("estimates", r.estimates);
  key("warnings", r.warnings);
  key("path", r.path);
  key("varied", r.varied);
  key("fold", r.fold);
}

void fields(Rates& r, auto& key) {
  key("lr", r.lr);
  key("guide_lr", r.guide_lr);
}

void fields(RateTrial& r, auto& key) {
  key("rates", r.rates);
  key("validations", r.validations);
  key("seconds", r.seconds);
  key("finished", r.finished);
  key("score", r.score);
}

void fields(RateSearch& r, auto& key) {
  key("chosen", r.chosen);
  key("at_edge", r.at_edge);
  key("trials", r.trials);
  key("options_digest", r.options_digest);
}

void fields(SummaryRow& r, auto& key) {
  key("inference", r.inference);
  key("split", r.split);
  key("nll_mean", r.nll_mean);
  key("nll_ci95", r.nll_ci95);
  key.nullable("nll_kind", r.nll_kind);
  key.nullable("samples", r.samples);
  key("train_seconds", r.train_seconds);
  key("seeds", r.seeds);
  key("failed", r.failed);
  key("lr", r.lr);
  key("valid_nll_mean", r.valid_nll_mean);
  key("elbo_mean", r.elbo_mean);
  key("kl_mean", r.kl_mean);
  key("perplexity_mean", r.perplexity_mean);
  key("many_to_one_mean", r.many_to_one_mean);
  key("sentence_f1_mean", r.sentence_f1_mean);
  key("branching_f1", r.branching_f1);
  key("difference", r.difference);
  key("difference_ci95", r.difference_ci95);
  key.nullable("verdict", r.verdict);
  key("verdict_ci", r.verdict_ci);
  key.nullable("seeds_needed", r.seeds_needed);
  key.nullable("examples_needed", r.examples_needed);
  key("seeds_ci", r.seeds_ci);
  key("data_ci", r.data_ci);
  key("at_budget", r.at_budget);
  key.nullable("no_verdict", r.no_verdict);
  key("nll_error_mean", r.nll_error_mean);
  key.nullable("train_samples", r.train_samples);
  key("unconverged", r.unconverged);
  key("worse_than_baseline", r.worse_than_baseline);
  key("elbo_ci95", r.elbo_ci95);
  key("valid_nll_ci95", r.valid_nll_ci95);
  key("guide_variance_along", r.guide_variance_along);
  key("model_variance_along", r.model_variance_along);
  key("bic", r.bic);
  key("log_likelihood", r.log_likelihood);
  key("free_parameters", r.free_parameters);
  key("nll_per_step_mean", r.nll_per_step_mean);
  key("chosen_by_bic", r.chosen_by_bic);
  key("rates", r.rates);
  key("rate_choice", r.rate_choice);
  key("search_seconds", r.search_seconds);
  key("search_at_edge", r.search_at_edge);
  key("name", r.name);
  key("group", r.group);
  key("varied", r.varied);
  key("settings", r.settings);
}

void fields(DataGroup& r, auto& key) {
  key("varied", r.varied);
  key("reference", r.reference);
  key("margin", r.margin);
  key("baseline_nll", r.baseline_nll);
  key("true_nll", r.true_nll);
}

void fields(ComparisonResult& r, auto& key) {
  key("model", r.model);
  key("data", r.data);
  key("command", r.command);
  key("lr_grid", r.lr_grid);
  key("criterion", r.criterion);
  key("ranked_by_bic", r.ranked_by_bic);
  key("reference", r.reference);
  key("margin", r.margin);
  key("folds", r.folds);
  key("automatic_seeds", r.automatic_seeds);
  key("baseline_nll", r.baseline_nll);
  key("code", r.code);
  key("audit_along", r.audit_along);
  key("unfinished_runs", r.unfinished_runs);
  key("groups", r.groups);
  key("summary", r.summary);
  key("runs", r.runs);
  key("report", r.report);
  key("true_nll", r.true_nll);
}

void fields(GradientAudit& r, auto& key) {
  key("target", r.target);
  key("variance", r.variance);
  key("snr", r.snr);
  key("variance_seconds", r.variance_seconds);
  key("bias", r.bias);
  key("bias_stderr", r.bias_stderr);
  key("relative_bias", r.relative_bias);
  key("cosine", r.cosine);
  key("biased", r.biased);
}

void fields(EstimatorAudit& r, auto& key) {
  key("inference", r.inference);
  key("target", r.target);
  key("samples", r.samples);
  key("seconds", r.seconds);
  key.nullable("model", r.model);
  key.nullable("guide", r.guide);
  key("name", r.name);
}

void fields(AuditResult& r, auto& key) {
  key("model", r.model);
  key("data", r.data);
  key("command", r.command);
  key("examples", r.examples);
  key("repeats", r.repeats);
  key("false_alarm_rate", r.false_alarm_rate);
  key("estimators", r.estimators);
}

void fields(Listing::Item& r, auto& key) {
  key("name", r.name);
  key("summary", r.summary);
}

void fields(Listing::Pair& r, auto& key) {
  key("model", r.model);
  key("inference", r.inference);
  key("supported", r.supported);
  key.nullable("reason", r.reason);
}

void fields(Listing& r, auto& key) {
  key("models", r.models);
  key("strategies", r.strategies);
  key("pairs", r.pairs);
}

}  // namespace lvzoo
