#include <lvzoo/core/error.h>
#include <lvzoo/core/option_sets.h>
#include <lvzoo/models/distributions/categorical.h>
#include <lvzoo/models/model.h>

#include <fmt/ranges.h>

namespace lvzoo {

Terms Model::log_joint_terms(const Batch& batch, const Latents& z) const {
  Terms terms = log_prior(batch, z);
  terms.insert(terms.begin(), log_likelihood(batch, z));
  return terms;
}

Terms Model::checked_log_joint_terms(const Batch& batch, const Latents& z) const {
  latent_.check(z, "the z given to the model");
  Terms terms = log_joint_terms(batch, z);
  // A z without its sample axis is scored by broadcasting, and says nothing about the shape of the result.
  const bool has_samples = z.front().dim() >= 3;
  const int64_t own_batch = has_samples ? z.front().size(1) : 1;
  const std::array shape{z.front().size(0), std::max(batch.size(), own_batch)};
  for (size_t i = 0; i < terms.size(); ++i) {
    // A sum over too many axes would broadcast too. Only the prior of a z that all examples share may lack their axis.
    const bool fits = terms[i].defined() && (!has_samples || terms[i].sizes().equals(shape) ||
                                             (i > 0 && terms[i].sizes().equals({shape[0], own_batch})));
    if (fits) continue;
    throw ContractError(fmt::format("the model's {} has the shape [{}], and should be [samples, batch], here [{}]",
                                    i == 0 ? "log_likelihood" : "log_prior", fmt::join(terms[i].sizes(), ", "),
                                    fmt::join(shape, ", ")));
  }
  return terms;
}

Simulation Model::checked_simulate(int64_t count, Random& random, const SimulationSettings& settings) const {
  Simulation simulation = simulate(count, random, settings);
  const Tensor& x = simulation.batch.x;
  if (!x.defined() || x.dim() < (is_tensor(data_.modality) ? 1 : 2) || x.size(0) != count) {
    throw ContractError(
        fmt::format("the model's simulate gave examples of the shape [{}], and should give [{}, values]",
                    fmt::join(x.sizes(), ", "), count));
  }
  latent_.check(simulation.z, "the z from the model's simulate");
  return simulation;
}

std::vector<Tensor> Model::prior_logits(const Latents& /*z*/) const {
  const auto prior = prior_distribution();
  const NamedTensors tensors = prior ? prior->parameter_tensors() : NamedTensors();
  if (!tensors.contains("logits")) return {};
  return {tensors.at("logits")};
}

torch::TensorOptions Model::tensor_options() const {
  const std::vector<Tensor> all = parameters();
  if (all.empty()) throw ContractError("the model has no parameter; make each with register_parameter");
  return all.front().options();
}

std::optional<std::string> Model::why_intractable() const {
  if (latent_.is_one_category() || latent_.configurations() <= std::pow(2, kMostEnumeratedBits)) return std::nullopt;
  if (!latent_.is_combinatorial()) return "the model gives no exact posterior";
  if (latent_.is_binary()) {
    return fmt::format("{0} hidden units have 2^{0} configurations, and enumeration stops at {1} units",
                       latent_.units(), kMostEnumeratedBits);
  }
  return fmt::format("{0} variables of {1} classes have {1}^{0} configurations, and enumeration stops at 2^{2}",
                     latent_.sizes[0], latent_.classes(), kMostEnumeratedBits);
}

std::unique_ptr<Structure> Model::posterior(const Batch& batch) const {
  if (const auto reason = why_intractable()) throw std::logic_error(*reason);
  const Nodes nodes = all_latents(batch);
  if (latent_.is_one_category()) {
    return std::make_unique<Categorical>(log_joint(batch, nodes.make(0, nodes.count)).t());
  }
  const auto score = [this, batch](const Latents& z) { return log_joint(batch, z); };
  return std::make_unique<Enumeration>(nodes, score, parameters());
}

bool Model::exact_is_affordable() const {
  constexpr double kMostProductsPerExample = 1 << 26;
  if (why_intractable()) return false;
  if (latent_.is_one_category() || std::isinf(latent_.configurations())) return true;
  return static_cast<double>(data_.size) * latent_.configurations() <= kMostProductsPerExample;
}

double Model::footprint(int64_t length) const {
  const int64_t observed = data_.values_in(16 * length);
  return 16.0 * static_cast<double>(observed + latent_.units());
}

Nodes Model::all_latents(const Batch& batch) const {
  if (latent_.is_one_category()) return Nodes::categories(latent_.classes(), tensor_options());
  if (latent_.is_combinatorial()) {
    const int64_t at_once = shared_nodes_at_once(batch);
    return latent_.is_binary() ? Nodes::bits(latent_.sizes, at_once, tensor_options())
                               : Nodes::categories(latent_.sizes[0], latent_.classes(), at_once, tensor_options());
  }
  throw ContractError(fmt::format("{} cannot be listed, so a model that calls them tractable must override posterior",
                                  name_of(latent_.kind)));
}

int64_t Model::shared_nodes_at_once(const Batch& batch) const {
  constexpr int64_t kFloatsAtOnce = int64_t{1} << 21;
  return std::max<int64_t>(1, kFloatsAtOnce / (data_.size + batch.size()));
}

bool ModelSpec::takes_any_emission() const {
  return std::ranges::all_of(emission_options(),
                             [&](const Option& option) { return find_option(options, option.name) != nullptr; });
}

std::vector<Tensor> Tabular::log_tables() const {
  std::vector<Tensor> tables = table_logits();
  for (Tensor& table : tables) table = table.log_softmax(-1);
  if (const ExponentialFamily* part = parametric_part()) tables.push_back(part->natural_parameters());
  if (const InputTable* table = input_table()) tables.push_back(table->natural_parameters());
  return tables;
}

}  // namespace lvzoo
