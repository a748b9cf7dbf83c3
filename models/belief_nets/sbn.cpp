#include <lvzoo/core/embedded.h>
#include <lvzoo/core/error.h>
#include <lvzoo/core/json_tensors.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/models/belief_nets/sbn.h>
#include <lvzoo/models/distributions/bernoulli.h>

#include <fmt/ranges.h>

namespace lvzoo {
namespace {

ImportedTables read_sbn(const Json& tables, int64_t /*words*/) {
  const Json layers = tables.value("layers", Json());
  if (!layers.is_array() || layers.empty()) throw InputError("'layers' must be a list that is not empty");
  const auto has_lateral = [](const Json& layer) { return layer.contains("lateral"); };
  const bool autoregressive = tables.contains("prior_lateral") || std::ranges::any_of(layers, has_lateral);

  ImportedTables imported;
  const auto add = [&](size_t index, const Tensor& bias, const Json& source, const std::string& lateral_key) {
    const int64_t size = bias.size(0);
    imported.parameters[fmt::format("layer{}.bias", index)] = bias;
    if (!autoregressive) return;
    const Tensor lateral =
        source.contains(lateral_key) ? read_table(source, lateral_key, {size, size}) : torch::zeros({size, size});
    if (lateral.triu().any().item<bool>())
      throw InputError("'" + lateral_key + "' must be 0 on and above its diagonal");
    imported.parameters[fmt::format("layer{}.lateral", index)] = lateral;
  };
  Tensor bias = read_table(tables, "prior", {-1});
  add(layers.size(), bias, tables, "prior_lateral");
  std::vector<int64_t> hidden;
  for (const Json& layer : layers) {
    hidden.insert(hidden.begin(), bias.size(0));
    const Tensor weight = read_table(layer, "weight", {-1, hidden.front()});
    bias = read_table(layer, "bias", {weight.size(0)}) + 0.5 * weight.sum(1);
    imported.parameters[fmt::format("layer{}.weight", layers.size() - hidden.size())] = weight;
    add(layers.size() - hidden.size(), bias, layer, "lateral");
  }
  imported.options = {{"layers", fmt::format("{}", fmt::join(hidden, ","))},
                      {"autoregressive", autoregressive ? "true" : "false"},
                      {"activity", "0.5"}};
  imported.width = bias.size(0);
  return imported;
}

}  // namespace

SigmoidLayer::SigmoidLayer(int64_t above, const Tensor& initial_bias, bool autoregressive, double activity)
    : activity_(activity) {
  const int64_t size = initial_bias.size(0);
  if (above > 0) weight = register_parameter("weight", initial_weights({size, above}, 0.5 / std::sqrt(above)));
  bias = register_parameter("bias", initial_bias);
  if (autoregressive) lateral_ = register_parameter("lateral", initial_weights({size, size}, 0));
}

Tensor SigmoidLayer::logits_from(const Tensor& above, const Tensor& shift) const {
  return with_shift(weight.defined() ? kernels::linear(kernels::shifted(above, -activity_), weight, bias) : bias,
                    shift);
}

Tensor SigmoidLayer::logits(const Tensor& above, const Tensor& own, const Tensor& shift) const {
  const Tensor from_outside = logits_from(above, shift);
  return lateral_.defined() ? from_outside + kernels::linear(own, lateral(), {}) : from_outside;
}

Tensor SigmoidLayer::sample(const Tensor& above, const Tensor& shift, int64_t count, Sampler& sampler,
                            double temperature) const {
  const int64_t size = bias.size(0);
  const Tensor logits = logits_from(above, shift).expand({1, count, size}).clone();
  if (!lateral_.defined()) return sampler.bits(logits / temperature, logits.sizes());
  const Tensor later = lateral().t();
  std::vector<Tensor> units;
  for (int64_t unit = 0; unit < size; ++unit) {
    units.push_back(sampler.bits(logits.narrow(2, unit, 1) / temperature, {1, count, 1}));
    logits.addcmul_(units.back(), later[unit]);
  }
  return torch::cat(units, 2);
}

Sbn::Sbn(const DataShape& data, const std::vector<int64_t>& hidden, bool autoregressive, double activity,
         const InputRoles& roles)
    : Model(data,
            {.kind = LatentKind::Bits, .sizes = hidden, .activity = activity, .has_inputs_on_top = roles.latent}) {
  if (hidden.empty()) throw InputError("--layers needs at least one hidden layer");
  for (size_t index = 0; index <= hidden.size(); ++index) {
    const Tensor bias = (index == 0 ? data.frequency : torch::full({hidden[index - 1]}, activity)).logit();
    const int64_t above = index < hidden.size() ? hidden[index] : 0;
    layers_.push_back(register_module(fmt::format("layer{}", index),
                                      std::make_shared<SigmoidLayer>(above, bias, autoregressive, activity)));
  }
  by_inputs_ = register_inputs(*this, data, roles, hidden.back(), data.size);
}

Tensor Sbn::shift_of(size_t index, const Tensor& inputs) const {
  if (!by_inputs_) return {};
  return index == 0                    ? by_inputs_->emission_shift(inputs)
         : index + 1 == layers_.size() ? by_inputs_->prior_shift(inputs)
                                       : Tensor();
}

Terms Sbn::log_prior(const Batch& batch, const Latents& z) const {
  latent().check(z, "the z given to the belief net");
  Terms terms;
  for (size_t l = 0; l < z.size(); ++l) {
    const Tensor logits =
        layers_[l + 1]->logits(l + 1 < z.size() ? z[l + 1] : Tensor(), z[l], shift_of(l + 1, batch.inputs));
    terms.push_back(Bernoulli(logits).log_density(z[l]));
  }
  return terms;
}

std::shared_ptr<Distribution> Sbn::prior_distribution() const {
  if (latent().layers() > 1 || has_inputs_on_top() || layers_.back()->lateral().defined()) return nullptr;
  return std::make_shared<Bernoulli>(layers_.back()->bias.unsqueeze(0));
}

std::vector<Tensor> Sbn::prior_logits(const Latents& z) const {
  latent().check(z, "the z given to the belief net");
  if (has_inputs_on_top()) return {};
  std::vector<Tensor> logits;
  logits.reserve(z.size());
  for (size_t l = 0; l < z.size(); ++l)
    logits.push_back(layers_[l + 1]->logits(l + 1 < z.size() ? z[l + 1] : Tensor(), z[l]));
  return logits;
}

Tensor Sbn::log_likelihood(const Batch& batch, const Latents& z) const {
  return Bernoulli(layers_.front()->logits(z.front(), batch.x, shift_of(0, batch.inputs))).log_density(batch.x);
}

Simulation Sbn::simulate(int64_t count, Random& random, const SimulationSettings& settings) const {
  const torch::NoGradGuard no_gradient;
  Sampler hard(random);
  GreedySampler greedy(random);
  Latents z(layers_.size() - 1);
  Tensor above;
  for (size_t l = z.size(); l > 0; --l)
    above = z[l - 1] = layers_[l]->sample(above, shift_of(l, settings.inputs), count, hard, 1);
  const Tensor shift = shift_of(0, settings.inputs);
  const Tensor x = settings.temperature == 0 ? layers_.front()->sample(above, shift, count, greedy, 1)
                                             : layers_.front()->sample(above, shift, count, hard, settings.temperature);
  return {Batch::bits(x.squeeze(0)), z};
}

int64_t Sbn::shared_nodes_at_once(const Batch& batch) const {
  // Lateral weights and inputs give every example logits of its own.
  const int64_t copies = layers_.front()->lateral().defined() || by_inputs_ ? batch.size() : 1;
  return std::max<int64_t>(1, Model::shared_nodes_at_once(batch) / copies);
}

std::vector<Exhibit> Sbn::exhibits() const {
  return {{Exhibit::Kind::Weights, "Learned features", layers_.front()->weight.t(), "hidden unit"}};
}

std::optional<Json> Sbn::tables() const {
  if (by_inputs_) return std::nullopt;
  const SigmoidLayer& top = *layers_.back();
  Json tables{{"prior", to_json(top.bias)}, {"layers", Json::array()}};
  if (top.lateral().defined()) tables["prior_lateral"] = to_json(top.lateral());
  for (size_t l = layers_.size() - 1; l > 0; --l) {
    const SigmoidLayer& layer = *layers_[l - 1];
    tables["layers"].push_back({{"weight", to_json(layer.weight)}, {"bias", to_json(layer.uncentred_bias())}});
    if (layer.lateral().defined()) tables["layers"].back()["lateral"] = to_json(layer.lateral());
  }
  return tables;
}

ModelSpec Sbn::spec() {
  return {
      .name = "sbn",
      .summary = "sigmoid belief net over binary vectors",
      .modalities = {Modality::Bits},
      .options = {Option::sizes("layers", "10", "hidden layers, nearest the data first"),
                  Option::flag("autoregressive", "also connect each unit to the earlier units of its layer"),
                  Option::probability("activity", 0.5, "share of the hidden units that are on before training"),
                  input_roles_option("prior", "prior")},
      .make =
          [](const DataShape& data, const Options& options) {
            return std::make_shared<Sbn>(data, options.sizes("layers"), options.flag("autoregressive"),
                                         options.real("activity"), InputRoles::of(data, options));
          },
      .defaults = [](const Options& options) -> Options {
        // Adam moves every weight by about the learning rate, so a unit with more parents needs a lower one.
        const LatentSpace latent{LatentKind::Bits, options.sizes("layers")};
        return {{"lr", fmt::format("{:.2g}", 0.1 * std::pow(std::max<int64_t>(latent.units(), 8), -0.8))}};
      },
      .read_tables = read_sbn,
      .script = std::string(embedded_file("models/belief_nets/sbn.torchscript")),
  };
}

}  // namespace lvzoo
