#include <lvzoo/core/device.h>
#include <lvzoo/inference/monte_carlo/persistent_chains.h>

namespace lvzoo::strategies {

PersistentChains::PersistentChains(const Model& model, const DataShape& data) : latent_(model.latent()) {
  // For each token, chains keep a state number each, a trajectory its step, and a tree keeps two spans. All else keeps
  // its units by example.
  const int64_t width = is_tree() ? 6 : latent_.is_per_position() ? latent_.sizes[0] : latent_.units();
  stored_ = register_buffer("latents",
                            initial_weights({latent_.grows_with_length() ? data.tokens : data.examples, width}, 0));
}

// Where each position [B, T] is stored. The padding repeats the sentence's last token.
Tensor PersistentChains::positions(const Batch& batch) const {
  const Tensor offsets = torch::arange(batch.x.size(1)).minimum(batch.lengths.unsqueeze(1) - 1);
  return sent_beside(stored_, batch.first_tokens.unsqueeze(1) + offsets);
}

Latents PersistentChains::recall(const Batch& batch) const {
  if (!latent_.grows_with_length())
    return latent_.from_units(stored_.index({sent_beside(stored_, batch.rows)}).unsqueeze(0));
  if (is_tree()) {
    const Tensor counts = 2 * (batch.lengths - latent_.trees.ends).unsqueeze(1) - 1;
    const Tensor used = sent_beside(stored_, torch::arange(counts.max().item<int64_t>()) < counts);
    const Tensor spans = stored_.index({positions(batch)}).view({batch.size(), -1, 3}).narrow(1, 0, used.size(1));
    return {spans.to(torch::kLong).where(used.unsqueeze(2), -1).unsqueeze(0)};
  }
  if (latent_.is_trajectory()) return {(stored_.index({positions(batch)}) * batch.mask.unsqueeze(2)).unsqueeze(0)};
  const Tensor states = indicators(stored_.index({positions(batch)}), latent_.sizes[1], stored_.options());
  return {(states * batch.mask.unsqueeze(2).unsqueeze(3)).transpose(1, 2).unsqueeze(0)};
}

void PersistentChains::keep(const Batch& batch, const Latents& z) {
  if (!latent_.grows_with_length()) {
    stored_.index_put_({sent_beside(stored_, batch.rows)}, as_units(z).squeeze(0));
    return;
  }
  const Tensor value = z.front().squeeze(0);
  const Tensor by_token =
      is_tree()
          ? torch::constant_pad_nd(value, {0, 0, 0, 2 * batch.positions() - value.size(1)}).view({batch.size(), -1, 6})
      : latent_.is_chains() ? value.argmax(3).transpose(1, 2)
                            : value;
  const Tensor present = sent_beside(
      stored_, (torch::arange(batch.positions()) < batch.lengths.unsqueeze(1)).flatten().nonzero().squeeze(1));
  stored_.index_put_({positions(batch).flatten().index({present})},
                     by_token.to(stored_.dtype()).flatten(0, 1).index({present}));
}

}  // namespace lvzoo::strategies
