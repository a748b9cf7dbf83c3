// The commands that put a stored run to use: `eval`, `infer` and `sample`.
#include <lvzoo/models/support/error.h>
#include <lvzoo/models/support/json_tensors.h>
#include <lvzoo/models/support/memory.h>
#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/commands/eval.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/loop/cluster.h>
#include <lvzoo/train/pipeline/run_figures.h>
#include <lvzoo/train/run/generate.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/run/splits.h>
#include <lvzoo/train/scoring/evaluator.h>
#include <lvzoo/train/scoring/score.h>
#include <lvzoo/train/store/folder.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

Run open_for_use(const Registry& registry, const std::filesystem::path& folder, const Options& given,
                 bool needs_labels) {
  use_threads(completed(given, machine_options()).integer("threads"));
  // How the run was scored when it was trained says nothing about this use of it.
  Options afresh{{"evaluator", "auto"}, {"gaps", "false"}};
  // New sentences seldom come with labels. In a table of bits, the name is what keeps that column out of the example.
  if (!needs_labels && read_config(folder).modality == Modality::Text) afresh.set("label-column", "");
  return Run::open(registry, folder,
                   afresh.with(only(given, joined({reading_options(), scoring_options(), machine_options()}))));
}

EncodedDataset examples_for(const Run& run, const std::string& source, Observer& observer) {
  return load_held_out(source, run, observer);
}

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
    case LatentKind::Chains:
      return {{"latent", to_json(latent.narrow(1, 0, length).squeeze(0))},
              {"marginals", to_json(marginals.narrow(1, 0, length).squeeze(0))}};
    case LatentKind::Tree:
      return {{"latent", spans_json(latent)}};
    default:
      return {{"latent", to_json(latent)}, {"scale", to_json(marginals)}};
  }
}

}  // namespace

std::vector<Option> eval_options() {
  return {Option::integer("bracket", 0, 0,
                          "instead of --data, simulate this many examples and bound their nll from both sides")};
}

std::vector<Option> sample_options() {
  return {Option::integer("count", 10, 1, "how many examples"),
          Option::non_negative("temperature", 1, "of the words or bits, given the latent"),
          Option::flag("greedy", "take the likeliest word or bit, as temperature 0 does"),
          Option::integer("max-length", 100, 1, "most tokens in a sentence"),
          Option::text("reconstruct", "a file whose examples to decode from their posterior means"),
          Option::text("interpolate", "a file whose first two examples to walk between, in --count steps")};
}

Json evaluate(const Registry& registry, const std::filesystem::path& run, const Options& given, Observer& observer) {
  const int64_t simulated = completed(given, eval_options()).integer("bracket");
  if (simulated == 0) required(given, "data");
  const Run opened = open_for_use(registry, run, given, /*needs_labels=*/true);
  if (simulated > 0) return bracket(opened, simulated);
  const EncodedDataset examples = examples_for(opened, given.text("data"), observer);
  Json figures = score(opened, examples);
  if (examples.data().true_nll) figures["true_nll"] = *examples.data().true_nll;
  for (const std::string& warning : warnings(figures)) observer.note("warning: " + warning);
  return figures;
}

void infer(const Registry& registry, const std::filesystem::path& run, const Options& given, Observer& observer,
           const std::function<void(const Json&)>& emit) {
  constexpr int64_t kHeldAtOnce = 4096;
  const std::string& source = required(given, "data");
  const Run opened = open_for_use(registry, run, given, /*needs_labels=*/false);
  const EncodedDataset examples = examples_for(opened, source, observer);
  const Options& options = opened.recipe.options;
  const Evaluator evaluator(opened, examples, options.text("evaluator"), options.integer("eval-samples"));
  Random random = opened.random("infer");
  // Batches are sorted by length, so answers wait until a stretch of the input is complete.
  for (int64_t first = 0; first < examples.size(); first += kHeldAtOnce) {
    std::vector<Json> answers(std::min(kHeldAtOnce, examples.size() - first));
    for (const Rows& rows : evaluator.plan(first, first + std::ssize(answers))) {
      const Evaluator::Estimate estimate = evaluator.estimate(rows, /*with_q=*/false, random);
      const Inferred inferred = evaluator.infer(estimate, random);
      for (int64_t i = 0; i < std::ssize(rows); ++i) {
        Json& answer = answers[rows[i] - first];
        answer = {{"line", examples.data().lines[rows[i]]},
                  {"log_prob", finite_or_null(estimate.log_prob[i].item<double>())},
                  {"latent", nullptr}};
        if (!answer["log_prob"].is_null())
          answer.update(
              describe(opened.model->latent(), inferred.latent[i], inferred.marginals[i], examples.length(rows[i])));
        if (estimate.batch.is_text()) answer["words"] = words_of(examples.data(), rows[i]);
      }
    }
    std::ranges::for_each(answers, emit);
  }
}

Json sample(const Registry& registry, const std::filesystem::path& run, const Options& given, Observer& observer) {
  constexpr int64_t kBatchSize = 256;
  const Options options = completed(given, sample_options());
  const SimulationSettings settings{options.integer("max-length"),
                                    options.flag("greedy") ? 0 : options.real("temperature")};
  const int64_t count = options.integer("count");
  const Run opened = open_for_use(registry, run, given, /*needs_labels=*/false);
  const DataShape& shape = opened.model->data();
  const auto width = static_cast<double>(shape.modality == Modality::Bits ? shape.size : settings.max_length);
  require_memory(48 * static_cast<double>(count) * width, fmt::format("--count {}", count));
  Random random = opened.random("sample");

  Json samples = Json::array();
  const auto add = [&](const Batch& batch) { std::ranges::copy(readable(opened, batch), std::back_inserter(samples)); };
  if (!options.text("reconstruct").empty()) {
    const EncodedDataset examples = examples_for(opened, options.text("reconstruct"), observer);
    for (int64_t row = 0; row < std::min(examples.size(), given.has("count") ? count : examples.size()); ++row) {
      add(reconstruct(opened, examples.batch({&row, 1}, opened.model->tensor_options()), random, settings));
    }
  } else if (!options.text("interpolate").empty()) {
    const EncodedDataset examples = examples_for(opened, options.text("interpolate"), observer);
    if (examples.size() < 2)
      throw InputError(examples.data().name + ": interpolation needs two examples, and there is one");
    add(interpolate(opened, examples.batch(Rows{0, 1}, opened.model->tensor_options()), count, random, settings));
  } else {
    for (int64_t done = 0; done < count; done += kBatchSize)
      add(opened.model->simulate(std::min(kBatchSize, count - done), random, settings).batch);
  }
  Json result{{"samples", std::move(samples)}};
  if (shape.modality == Modality::Bits) result["width"] = opened.image_width > 0 ? opened.image_width : shape.size;
  return result;
}

}  // namespace lvzoo
