#include <lvzoo/models/support/json_tensors.h>
#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/queries/answers.h>
#include <lvzoo/train/queries/open_run.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/run/generate.h>
#include <lvzoo/train/run/splits.h>

namespace lvzoo {
namespace {

Json by_layer(const Tensor& values, const LatentSpace& space) {
  if (space.kind != LatentKind::Bits) return to_json(values);
  Json layers = Json::array();
  for (const Tensor& layer : values.split_with_sizes(space.sizes)) layers.push_back(to_json(layer));
  return layers;
}

}  // namespace

void infer(const Registry& registry, const std::filesystem::path& run, const Options& given, Observer& observer,
           const std::function<void(const Json&)>& emit) {
  const std::string& source = required(given, "data");
  const Run opened = open_with_options(registry, run, given, /*needs_labels=*/false, observer);
  const EncodedDataset examples = load_held_out(source, opened, observer);
  const LatentSpace& space = opened.model->latent();
  answer_each(opened, examples, {}, observer, [&](const Answer& answer) {
    Json line{{"line", examples.data().lines[answer.example]},
              {"log_prob", finite_or_null(answer.log_prob)},
              {"log_prob_kind", serialized(answer.log_prob_kind.value())},
              {"latent", answer.latent.defined() ? by_layer(answer.latent, space) : Json()}};
    if (answer.marginals.defined()) line[name_of_marginals(space)] = by_layer(answer.marginals, space);
    if (has_vocabulary(examples.data().modality)) line["words"] = words_of(examples.data(), answer.example);
    emit(line);
  });
}

}  // namespace lvzoo
