#include <lvzoo/core/json_tensors.h>
#include <lvzoo/train/queries/answer_json.h>
#include <lvzoo/train/queries/answers.h>
#include <lvzoo/train/results/serialization.h>

namespace lvzoo {
namespace {

Json by_layer(const Tensor& values, const LatentSpace& space) {
  if (!space.is_binary()) return to_json(values);
  Json layers = Json::array();
  for (const Tensor& layer : values.split_with_sizes(space.sizes)) layers.push_back(to_json(layer));
  return layers;
}

Json origin_json(const Origin& origin) {
  Json line{{"row", origin.row}, {"line", origin.line}};
  if (origin.sequence) line["sequence"] = *origin.sequence;
  if (origin.id) line["id"] = *origin.id;
  if (!origin.ids.empty()) line["id"] = origin.ids;
  return line;
}

// Vectors, or lists of them, with each class as its level.
void name_levels(Json& values, const Names& names) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].is_array()) {
      name_levels(values[i], names);
    } else if (!names.levels[i].empty()) {
      values[i] = names.levels[i].at(values[i].get<size_t>());
    }
  }
}

}  // namespace

Json answer_json(const Answer& answer, const LatentSpace& space) {
  Json line = origin_json(answer.origin);
  if (answer.log_prob_kind) {
    line["log_prob"] = finite_or_null(answer.log_prob);
    line["log_prob_kind"] = serialized(*answer.log_prob_kind);
  }
  line["latent"] = answer.latent.defined() ? by_layer(answer.latent, space) : Json();
  if (!answer.labels.empty())
    line["label"] = space.is_per_position() ? Json(answer.labels) : Json(answer.labels.front());
  if (answer.marginals.defined()) line[name_of_marginals(space)] = by_layer(answer.marginals, space);
  if (answer.tree.defined() && !space.is_tree()) line["tree"] = to_json(answer.tree);
  if (answer.tree.defined()) line["minimum_risk_tree"] = to_json(answer.minimum_risk_tree);
  if (answer.words) line["words"] = *answer.words;
  return line;
}

Json prediction_json(const Prediction& prediction) {
  Json line = origin_json(prediction.origin);
  line["step"] = prediction.step;
  line["state"] = prediction.state.defined() ? to_json(prediction.state) : Json();
  if (prediction.label) line["label"] = *prediction.label;
  if (prediction.mean.defined()) line["mean"] = to_json(prediction.mean);
  if (prediction.variance.defined()) line["variance"] = to_json(prediction.variance);
  if (!prediction.words.empty()) line["next"] = serialized(prediction.words);
  if (!prediction.levels.empty()) line["next"] = serialized(prediction.levels);
  return line;
}

Json samples_json(const Samples& samples) {
  Json result{{"samples", has_vocabulary(samples.modality) ? Json(samples.sentences) : to_json(samples.values)}};
  if (!samples.names.levels.empty()) name_levels(result["samples"], samples.names);
  if (has_typed_columns(samples.modality)) result["columns"] = samples.names.columns;
  if (samples.modality == Modality::Bits) result["width"] = samples.width;
  return result;
}

}  // namespace lvzoo
