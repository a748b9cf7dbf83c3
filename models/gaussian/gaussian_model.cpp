#include <lvzoo/models/gaussian/gaussian_model.h>
#include <lvzoo/models/networks/layers.h>

#include <fmt/format.h>

namespace lvzoo {

GaussianModel::GaussianModel(const DataShape& data, int64_t dimensions, bool learned_prior)
    : Model(data, {LatentKind::Gaussian, {dimensions}}) {
  const auto add = [&](const std::string& name) {
    const Tensor zeros = initial_weights({1, dimensions}, 0);
    return learned_prior ? register_parameter(name, zeros) : register_buffer(name, zeros);
  };
  prior_mean_ = add("prior_mean");
  prior_log_scale_ = add("prior_log_scale");
}

Simulation GaussianModel::simulate(int64_t count, Random& random, const SimulationSettings& settings) const {
  const torch::NoGradGuard no_gradient;
  const Tensor z = prior().sample(count, random).z.front().squeeze(1);
  return {decode(z, random, settings), {z.unsqueeze(0)}};
}

std::optional<std::string> GaussianModel::why_intractable() const {
  if (latent().units() <= kMostQuadratureDimensions) return std::nullopt;
  return fmt::format("the integral over {} latent dimensions has no closed form, and quadrature stops at {}",
                     latent().units(), kMostQuadratureDimensions);
}

std::unique_ptr<Structure> GaussianModel::posterior(const Batch& batch) const {
  if (const auto reason = why_intractable()) throw std::logic_error(*reason);
  const auto log_density = [this, batch](const Latents& z) { return log_joint(batch, z); };
  return std::make_unique<Enumeration>(
      quadrature(prior(), log_density, shared_nodes_at_once(batch), parameters(), fisher_coordinates()));
}

std::vector<Option> GaussianModel::latent_options(int64_t dimensions) {
  return {Option::integer("latent", dimensions, 1, "dimensions of the latent"),
          Option::flag("learn-prior", "learn the parameters of the prior")};
}

}  // namespace lvzoo
