#include <lvzoo/core/error.h>
#include <lvzoo/models/distributions/latent_space.h>

#include <fmt/ranges.h>

namespace lvzoo {
namespace {

enum class Variable { Bit, Class, Real, Share, Span, Mixed };
// What the variables are repeated over.
enum class Extent { Once, Fixed, Positions, Spans };

struct LatentTraits {
  const char* name;
  Variable variable;
  Extent extent;
  size_t sizes = 1;  // entries in LatentSpace::sizes, or 0 if there is one for each of any number of layers
};

LatentTraits latent_traits(LatentKind kind) {
  switch (kind) {
    case LatentKind::Bits:
      return {"binary units", Variable::Bit, Extent::Fixed, 0};
    case LatentKind::Category:
      return {"categories", Variable::Class, Extent::Once};
    case LatentKind::Chains:
      return {"chains of states", Variable::Class, Extent::Positions, 2};
    case LatentKind::Tree:
      return {"trees", Variable::Span, Extent::Spans};
    case LatentKind::Gaussian:
      return {"continuous vectors", Variable::Real, Extent::Fixed};
    case LatentKind::Categories:
      return {"several categories", Variable::Class, Extent::Fixed, 2};
    case LatentKind::Product:
      return {"several kinds of latent", Variable::Mixed, Extent::Fixed};
    case LatentKind::Trajectory:
      return {"trajectories", Variable::Real, Extent::Positions};
    case LatentKind::Proportions:
      return {"proportions", Variable::Share, Extent::Fixed};
  }
  throw std::logic_error("unknown kind of latent");
}

bool has_several_categories(const LatentSpace& space) { return space.is_combinatorial() && space.classes() > 0; }

}  // namespace

std::string name_of(LatentKind kind) { return latent_traits(kind).name; }

LatentSpace LatentSpace::product(std::vector<LatentSpace> parts) {
  int64_t units = 0;
  for (const LatentSpace& part : parts) {
    if (part.grows_with_length() || part.is_proportions())
      throw ContractError("a product of latents cannot hold " + name_of(part.kind));
    units += part.units();
  }
  return {.kind = LatentKind::Product, .sizes = {units}, .parts = std::move(parts)};
}

std::vector<Latents> LatentSpace::split(const Latents& z) const {
  std::vector<Latents> values;
  values.reserve(parts.size());
  int64_t first = 0;
  for (const LatentSpace& part : parts) {
    values.push_back(part.from_units(z.front().narrow(2, first, part.units())));
    first += part.units();
  }
  return values;
}

int64_t LatentSpace::units() const {
  return has_several_categories(*this) ? sizes[0] * sizes[1] : std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
}

Latents LatentSpace::from_units(const Tensor& units) const {
  return has_several_categories(*this) ? Latents{by_variable(units)} : torch::split_with_sizes_copy(units, sizes, 2);
}

Tensor LatentSpace::by_variable(const Tensor& units) const {
  return has_several_categories(*this) ? units.unflatten(-1, sizes) : units;
}

Tensor LatentSpace::to_point(const Latents& z) const {
  const Tensor sample = torch::cat(z, 2).squeeze(0);
  return classes() > 0 ? sample.argmax(-1) : sample;
}

Latents LatentSpace::from_point(const Tensor& point, const torch::TensorOptions& options) const {
  const Tensor sample = point.unsqueeze(0);
  if (is_tree()) return {sample};
  return classes() > 0 ? Latents{indicators(sample, classes(), options)} : from_units(sample.to(options.dtype()));
}

double LatentSpace::configurations() const {
  if (is_one_category()) return static_cast<double>(classes());
  if (!is_combinatorial()) return INFINITY;
  return is_binary() ? std::pow(2, units()) : std::pow(classes(), sizes[0]);
}

size_t LatentSpace::layers() const { return latent_traits(kind).sizes == 0 ? sizes.size() : 1; }
bool LatentSpace::is_continuous() const { return latent_traits(kind).variable == Variable::Real || is_proportions(); }

bool LatentSpace::is_real_vector() const {
  return latent_traits(kind).variable == Variable::Real && !grows_with_length();
}

bool LatentSpace::is_proportions() const { return latent_traits(kind).variable == Variable::Share; }
bool LatentSpace::is_binary() const { return latent_traits(kind).variable == Variable::Bit; }
bool LatentSpace::is_tree() const { return latent_traits(kind).extent == Extent::Spans; }
bool LatentSpace::is_per_position() const { return latent_traits(kind).extent == Extent::Positions; }
bool LatentSpace::grows_with_length() const { return is_per_position() || is_tree(); }
int64_t LatentSpace::classes() const { return latent_traits(kind).variable == Variable::Class ? sizes.back() : 0; }
bool LatentSpace::is_one_category() const { return classes() > 0 && latent_traits(kind).extent == Extent::Once; }

bool LatentSpace::is_combinatorial() const {
  return latent_traits(kind).extent == Extent::Fixed && (is_binary() || classes() > 0);
}

std::optional<std::string> LatentSpace::why_invalid_for(Modality modality) const {
  const LatentTraits traits = latent_traits(kind);
  if (grows_with_length() && !is_sequence(modality)) {
    return fmt::format("the model's latent is made of {}, which need sequences, and its data is vectors of {}",
                       traits.name, name_of(modality));
  }
  if (sizes.size() < std::max<size_t>(1, traits.sizes) || std::ranges::min(sizes) < 1) {
    return fmt::format("the model's LatentSpace has the sizes [{}], and {} need {} above 0", fmt::join(sizes, ", "),
                       traits.name, traits.sizes == 2 ? "two sizes" : "a size");
  }
  return std::nullopt;
}

void LatentSpace::check(const Latents& z, std::string_view source) const {
  if (z.size() != layers()) {
    throw ContractError(fmt::format("{} has the wrong shape: it holds {} tensor(s), and the latent has {} layer(s)",
                                    source, z.size(), layers()));
  }
  constexpr int64_t kNumbersInASpan = 3;
  for (size_t layer = 0; layer < z.size(); ++layer) {
    const int64_t width = is_tree() ? kNumbersInASpan : classes() > 0 ? classes() : sizes[layer];
    if (z[layer].defined() && z[layer].dim() > 0 && z[layer].size(-1) == width) continue;
    throw ContractError(fmt::format("{} has the wrong shape: layer {} is [{}], and should be [samples, batch, ..., {}]",
                                    source, layer, fmt::join(z[layer].sizes(), ", "), width));
  }
}

}  // namespace lvzoo
