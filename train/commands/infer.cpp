#include <lvzoo/models/support/json_tensors.h>
#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/commands/open_run.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/run/generate.h>
#include <lvzoo/train/run/splits.h>
#include <lvzoo/train/scoring/checked_likelihood.h>
#include <lvzoo/train/scoring/warnings.h>

namespace lvzoo {
namespace {

Json by_layer(const Tensor& units, const LatentSpace& space) {
  Json layers = Json::array();
  for (const Tensor& layer : units.split_with_sizes(space.sizes)) layers.push_back(to_json(layer));
  return layers;
}

Json describe(const LatentSpace& space, const Tensor& latent, const Tensor& marginals, int64_t length) {
  switch (space.kind) {
    case LatentKind::Bits:
      return {{"latent", by_layer(latent.to(torch::kLong), space)}, {"marginals", by_layer(marginals, space)}};
    case LatentKind::Category:
      return {{"latent", to_json(latent)}, {"posterior", to_json(marginals)}};
    case LatentKind::Categories:
      return {{"latent", to_json(latent)}, {"marginals", to_json(marginals)}};
    case LatentKind::Chains:
      return {{"latent", to_json(latent.narrow(1, 0, length).squeeze(0))},
              {"marginals", to_json(marginals.narrow(1, 0, length).squeeze(0))}};
    case LatentKind::Tree:
      return {{"latent", to_json(latent.index({latent.select(1, 0) >= 0}))}};
    case LatentKind::Gaussian:
      return {{"latent", to_json(latent)}, {"scale", to_json(marginals)}};
  }
  throw std::logic_error("unknown kind of latent");
}

}  // namespace

void infer(const Registry& registry, const std::filesystem::path& run, const Options& given, Observer& observer,
           const std::function<void(const Json&)>& emit) {
  constexpr int64_t kHeldAtOnce = 4096;
  const std::string& source = required(given, "data");
  const Run opened = open_with_options(registry, run, given, /*needs_labels=*/false, observer);
  const EncodedDataset examples = load_held_out(source, opened, observer);
  const ScoringSettings& settings = opened.settings->scoring;
  const Evaluator evaluator(opened, examples, settings.evaluator, settings.eval_samples);
  Random random = opened.random("infer");
  // Batches are sorted by length, so answers wait until a stretch of the input is complete.
  for (int64_t first = 0; first < examples.size(); first += kHeldAtOnce) {
    std::vector<Json> answers(std::min(kHeldAtOnce, examples.size() - first));
    FirstEstimates estimates;
    for (const Rows& rows : evaluator.plan(first, first + std::ssize(answers))) {
      const Evaluator::Estimate estimate = evaluator.estimate(rows, /*with_q=*/false, random);
      estimates.add(rows, estimate);
      const Inferred inferred = evaluator.infer(estimate, random);
      const Tensor possible = estimate.log_prob.isfinite().cpu();
      for (int64_t i = 0; i < std::ssize(rows); ++i) {
        Json& answer = answers[rows[i] - first];
        answer = {{"line", examples.data().lines[rows[i]]},
                  {"log_prob", nullptr},
                  {"log_prob_kind", nullptr},
                  {"latent", nullptr}};
        if (possible[i].item<bool>())
          answer.update(
              describe(opened.model->latent(), inferred.latent[i], inferred.marginals[i], examples.length(rows[i])));
        if (has_vocabulary(examples.data().modality)) answer["words"] = words_of(examples.data(), rows[i]);
      }
    }
    const CheckedLikelihood checked = check_likelihood(evaluator, estimates, Purpose::EveryExample, observer);
    if (!checked.reliable)
      observer.note(
          "warning: " +
          unreliable_score(checked.kind, checked.error.value(), checked.annealed_examples.has_value()).message);
    for (int64_t i = 0; i < std::ssize(answers); ++i) {
      answers[estimates.rows[i] - first].update({{"log_prob", finite_or_null(checked.log_prob[i].item<double>())},
                                                 {"log_prob_kind", serialized(checked.kind)}});
    }
    std::ranges::for_each(answers, emit);
  }
}

}  // namespace lvzoo
