#include <lvzoo/inference/monte_carlo/persistent_chains.h>

namespace lvzoo::strategies {

PersistentChains::PersistentChains(const Model& model, const DataShape& data) : latent_(model.latent()) {
  // Chains keep one state number for each token; all else keeps its units for each example.
  stored_ =
      register_buffer("latents", latent_.is_per_position() ? initial_weights({data.tokens, latent_.sizes[0]}, 0)
                                                           : initial_weights({data.examples, latent_.units()}, 0));
}

// Where each position [B, T] is stored. The padding repeats the sentence's last token.
Tensor PersistentChains::positions(const Batch& batch) const {
  const Tensor offsets = torch::arange(batch.x.size(1)).minimum(batch.lengths.unsqueeze(1) - 1);
  return (batch.first_tokens.unsqueeze(1) + offsets).to(stored_.device());
}

Latents PersistentChains::recall(const Batch& batch) const {
  if (!latent_.is_per_position()) return latent_.from_units(stored_.index({batch.rows}).unsqueeze(0));
  const Tensor states = indicators(stored_.index({positions(batch)}), latent_.sizes[1], stored_.options());
  return {(states * batch.mask.unsqueeze(2).unsqueeze(3)).transpose(1, 2).unsqueeze(0)};
}

void PersistentChains::keep(const Batch& batch, const Latents& z) {
  if (!latent_.is_per_position()) {
    stored_.index_put_({batch.rows}, as_units(z).squeeze(0));
    return;
  }
  const Tensor states = z.front().squeeze(0).argmax(3).transpose(1, 2).to(stored_.dtype());
  stored_.index_put_({positions(batch).index({batch.mask})}, states.index({batch.mask}));
}

}  // namespace lvzoo::strategies
