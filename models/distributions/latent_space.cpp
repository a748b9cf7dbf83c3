#include <lvzoo/core/error.h>
#include <lvzoo/models/distributions/latent_space.h>

#include <fmt/ranges.h>

namespace lvzoo {
namespace {

struct LatentTraits {
  const char* name;
  size_t sizes = 1;  // entries in LatentSpace::sizes, or 0 if there is one for each of any number of layers
  bool continuous = false;
  bool per_position = false;
  bool needs_sequence = false;
  int64_t width = 0;  // of the last axis of z, or 0 if the sizes give it
};

LatentTraits latent_traits(LatentKind kind) {
  switch (kind) {
    case LatentKind::Bits:
      return {.name = "binary units", .sizes = 0};
    case LatentKind::Category:
      return {.name = "categories"};
    case LatentKind::Chains:
      return {.name = "chains of states", .sizes = 2, .per_position = true, .needs_sequence = true};
    case LatentKind::Tree:
      return {.name = "trees", .needs_sequence = true, .width = 3};
    case LatentKind::Gaussian:
      return {.name = "continuous vectors", .continuous = true};
    case LatentKind::Categories:
      return {.name = "several categories", .sizes = 2};
  }
  throw std::logic_error("unknown kind of latent");
}

}  // namespace

std::string name_of(LatentKind kind) { return latent_traits(kind).name; }

int64_t LatentSpace::units() const {
  return kind == LatentKind::Categories ? sizes[0] * sizes[1] : std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
}

Latents LatentSpace::from_units(const Tensor& units) const {
  return kind == LatentKind::Categories ? Latents{units.unflatten(2, sizes)}
                                        : torch::split_with_sizes_copy(units, sizes, 2);
}

double LatentSpace::configurations() const {
  switch (kind) {
    case LatentKind::Bits:
      return std::pow(2, units());
    case LatentKind::Category:
      return static_cast<double>(units());
    case LatentKind::Categories:
      return std::pow(sizes[1], sizes[0]);
    case LatentKind::Chains:
    case LatentKind::Tree:
    case LatentKind::Gaussian:
      break;
  }
  return INFINITY;
}

size_t LatentSpace::layers() const { return latent_traits(kind).sizes == 0 ? sizes.size() : 1; }
bool LatentSpace::is_continuous() const { return latent_traits(kind).continuous; }
bool LatentSpace::is_per_position() const { return latent_traits(kind).per_position; }

bool LatentSpace::grows_with_length() const { return latent_traits(kind).needs_sequence; }

std::optional<std::string> LatentSpace::why_invalid_for(Modality modality) const {
  const LatentTraits traits = latent_traits(kind);
  if (traits.needs_sequence && !is_sequence(modality)) {
    return fmt::format("the model's latent is made of {}, which need sequences, and its data is vectors of {}",
                       traits.name, traits_of(modality).name);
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
  const LatentTraits traits = latent_traits(kind);
  for (size_t layer = 0; layer < z.size(); ++layer) {
    const int64_t width = traits.width > 0    ? traits.width
                          : traits.sizes == 2 ? sizes.back()
                          : z.size() > 1      ? sizes[layer]
                                              : units();
    if (z[layer].defined() && z[layer].dim() > 0 && z[layer].size(-1) == width) continue;
    throw ContractError(fmt::format("{} has the wrong shape: layer {} is [{}], and should be [samples, batch, ..., {}]",
                                    source, layer, fmt::join(z[layer].sizes(), ", "), width));
  }
}

}  // namespace lvzoo
