// What a model's latent is. S counts samples, B examples and T positions.
#pragma once

#include <lvzoo/core/modality.h>
#include <lvzoo/models/distributions/distribution.h>

#include <optional>

namespace lvzoo {

enum class LatentKind {
  Bits,         // sizes: units by layer, nearest the data first; z [S, B, units] for each layer
  Category,     // sizes: {K}; z [S, B, K]
  Chains,       // sizes: {L, K}; z [S, B, L, T, K]
  Tree,         // sizes: {symbols}; z [S, B, 2 T - 1, 3], the spans of a Tree
  Gaussian,     // sizes: {D}; z [S, B, D]
  Categories,   // sizes: {V, K}, for V variables of K classes each; z [S, B, V, K]
  Product,      // of LatentSpace::parts; z [S, B, units], with the units of all the parts side by side
  Trajectory,   // sizes: {D}; z [S, B, T, D], which is 0 in the padding
  Proportions,  // sizes: {K}; z [S, B, K], the logarithms of shares that sum to 1
};

// In the plural, for messages: "binary units", "trees", ...
std::string name_of(LatentKind kind);

// Which trees there are.
struct TreeSpace {
  int64_t branching = 0;       // the first this many symbols can branch; 0 for all
  int64_t first_emitting = 0;  // this symbol and those after it can stand over a word
  int64_t ends = 0;            // tokens at the end of a sentence that are outside its tree
};

struct LatentSpace {
  LatentKind kind;
  std::vector<int64_t> sizes;
  // For bits: the share that is on before training. Layers that read the bits subtract it from them.
  double activity = 0.5;
  TreeSpace trees{};
  std::vector<LatentSpace> parts{};
  // For layers of bits: whether inputs enter at the top, so that every layer of q must read them.
  bool has_inputs_on_top = false;

  // Several latents at once, each of a fixed size.
  static LatentSpace product(std::vector<LatentSpace> parts);
  // The value of each part of a product, shaped as that part alone would have it.
  std::vector<Latents> split(const Latents& z) const;

  // The numbers in one value of the latent, where that does not depend on the example.
  int64_t units() const;
  // The inverse of as_units.
  Latents from_units(const Tensor& units) const;
  // How many values the latent has; infinite if they cannot be listed once for all examples.
  double configurations() const;
  // The number of tensors in a value of the latent.
  size_t layers() const;
  bool is_continuous() const;
  // Whether it is a fixed number of reals that may take any values.
  bool is_real_vector() const;
  bool is_proportions() const;
  bool is_chains() const { return is_per_position() && classes() > 0; }
  bool is_trajectory() const { return is_per_position() && is_continuous(); }
  bool is_binary() const;
  bool is_tree() const;
  bool is_product() const { return !parts.empty(); }
  // The classes of each variable, or 0 if they are not categorical.
  int64_t classes() const;
  // Whether it puts each example in one class.
  bool is_one_category() const;
  // Whether it is a fixed number of bits or of categories, each of which can be changed alone.
  bool is_combinatorial() const;
  // Whether each position of a sequence has latent variables of its own.
  bool is_per_position() const;
  // Whether a longer sequence has a larger latent.
  bool grows_with_length() const;

  // One sample as people read it, [B, ...]: layers side by side, and a class as its number.
  Tensor to_point(const Latents& z) const;
  Latents from_point(const Tensor& point, const torch::TensorOptions& options) const;
  // A number for each unit, [B, units], with an axis for the classes if there are several categories.
  Tensor by_variable(const Tensor& units) const;

  // Why no model of such data can have this latent, if none can.
  std::optional<std::string> why_invalid_for(Modality modality) const;
  // Throws a ContractError, which names `source`, unless z has this latent's layers and their widths.
  void check(const Latents& z, std::string_view source) const;
};

}  // namespace lvzoo
