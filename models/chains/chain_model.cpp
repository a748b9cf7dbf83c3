#include <lvzoo/core/device.h>
#include <lvzoo/core/json_tensors.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/models/chains/chain_emission.h>
#include <lvzoo/models/chains/chain_model.h>
#include <lvzoo/models/structures/chain.h>

#include <fmt/format.h>

namespace lvzoo {

Tensor chain_log_prior(const ChainTables& tables, const Batch& batch, const Tensor& z) {
  const Tensor next = torch::einsum(tables.transition.dim() == 4 ? "...bltj,btjk->...bltk" : "...ltj,ljk->...ltk",
                                    {z.slice(-2, 0, -1), selectable(tables.transition)});
  const Tensor steps = (next * z.slice(-2, 1)).sum({-3, -1}).where(batch.mask.slice(1, 1), 0);
  return weighted_sum(z.select(-2, 0), tables.start).sum(-1) + selected(steps.sum(-1));
}

Terms ChainModel::log_prior(const Batch& batch, const Latents& z) const {
  return {chain_log_prior(chain_tables_for(batch), batch, z.front())};
}

Tensor ChainModel::log_likelihood(const Batch& batch, const Latents& z) const {
  return ChainEmission(chain_tables().emission, batch, emission_module()).log_likelihood(z.front());
}

Terms ChainModel::log_joint_terms(const Batch& batch, const Latents& z) const {
  const ChainTables tables = chain_tables_for(batch);
  return {ChainEmission(tables.emission, batch, emission_module()).log_likelihood(z.front()),
          chain_log_prior(tables, batch, z.front())};
}

Simulation ChainModel::simulate(int64_t count, Random& random, const SimulationSettings& settings) const {
  const torch::NoGradGuard no_gradient;
  const Tensor& inputs = settings.inputs;
  Batch given = inputs.defined() ? drawn_sequences(inputs, data()) : Batch();
  given.inputs = inputs;
  const auto [start, transition, emission] = inputs.defined() ? chain_tables_for(given) : chain_tables();
  const Tensor rows = torch::arange(count, start.device());
  const Tensor chains = torch::arange(start.size(0), start.device());
  std::vector<Tensor> path;
  std::vector<Tensor> words;
  Context context;
  Tensor ended = rows < 0;
  while (std::ssize(words) < settings.max_length && !all_by_now(ended, std::ssize(words))) {
    const int64_t t = std::ssize(path);
    const Tensor logits = t == 0                  ? start
                          : transition.dim() == 4 ? transition.select(1, t - 1).index({rows.unsqueeze(1), path.back()})
                                                  : transition.index({chains, path.back()});
    if (inputs.defined()) context.inputs = inputs.select(1, t);
    path.push_back(random.category(logits, sample_shape(count, start)).argmax(2));
    if (emission_module() != nullptr) {
      context.past.push_back(
          emission_module()->sample_after(context, path.back().squeeze(1), random, settings.temperature));
      words.push_back(context.past.back());
    } else if (start.size(0) == 1 && start.size(1) < count) {
      words.push_back(random.index(emission[0], path.back().squeeze(1), settings.temperature));
    } else {
      words.push_back(random.index(emission.index({chains, path.back()}).sum(1), rows, settings.temperature));
    }
    if (const auto end = data().end) ended |= words.back() == *end;
  }
  const Batch batch = drawn_sequences(torch::stack(words, 1), data());
  const Tensor z = indicators(torch::stack(path, 2), start.size(1), start.options());
  return {batch, {(z * batch.mask.view({count, 1, -1, 1})).unsqueeze(0)}};
}

std::optional<std::string> ChainModel::why_intractable() const {
  const int64_t chains = latent().sizes[0];
  const int64_t states = latent().sizes[1];
  if (chains == 1 || std::pow(states, chains) <= kMostJointStates) return std::nullopt;
  return fmt::format("{0} chains of {1} states have {1}^{0} joint states, and exact inference stops at {2}", chains,
                     states, kMostJointStates);
}

std::unique_ptr<Structure> ChainModel::posterior_of(const ChainTables& tables, const Batch& batch,
                                                    const Emission* module) {
  if (tables.start.size(0) == 1 && !batch.labels.defined()) {
    const auto scores =
        module != nullptr ? module->by_value(batch, tables.emission[0]) : word_rows(tables.emission.squeeze(0), batch);
    if (scores)
      return std::make_unique<Chain>(tables.start, tables.transition, scores->first, scores->second, batch.lengths);
  }
  const Tensor by_position = ChainEmission(tables.emission, batch, module).joint_log_probabilities();
  return std::make_unique<Chain>(tables.start, tables.transition, by_position, batch.lengths);
}

double ChainModel::footprint(int64_t length) const {
  const double varying = data().inputs() > 0 ? 96 * std::pow(latent().sizes[1], 3) : 0;
  if (has_typed_columns(data().modality))
    return static_cast<double>(length) * (emission_module()->footprint() + varying);
  const auto chains = static_cast<double>(latent().sizes[0]);
  const double per_chain = why_intractable() ? data().size + latent().sizes[1] : std::pow(latent().sizes[1], chains);
  return 16 * chains * per_chain * static_cast<double>(length);
}

std::vector<Exhibit> ChainModel::exhibits() const {
  const auto [start, transition, emission] = chain_tables();
  std::vector<Exhibit> exhibits;
  for (int64_t chain = 0; chain < start.size(0); ++chain) {
    const std::string suffix = start.size(0) == 1 ? "" : fmt::format(" of chain {}", chain);
    Tensor logits = emission[chain];
    if (start.size(0) > 1) logits = logits + emission.mean(1).sum(0) - logits.mean(0);  // other chains at their average
    const Tensor means = emission_module() != nullptr ? emission_module()->means() : logits.softmax(1);
    const auto kind = has_typed_columns(data().modality) ? Exhibit::Kind::Means : Exhibit::Kind::Probabilities;
    if (means.defined()) exhibits.push_back({kind, "States" + suffix, means, "state"});
    exhibits.push_back({Exhibit::Kind::Transitions, "Transitions" + suffix, transition[chain].exp(), "state"});
  }
  return exhibits;
}

std::optional<Json> ChainModel::tables() const {
  const auto [start, transition, emission] = chain_tables();
  if (emission_module() != nullptr) return std::nullopt;
  return Json{{"model", "hmm"},
              {"start", probabilities_json(start[0])},
              {"transition", probabilities_json(transition[0])},
              {"emission", probabilities_json(emission[0])}};
}

}  // namespace lvzoo
