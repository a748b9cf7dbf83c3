// q over a product of latents: q(z | x) = prod_i q_i(z_i | x), with each part's default family.
#pragma once

#include <lvzoo/inference/guides/guide.h>

namespace lvzoo {

std::shared_ptr<Family> product_family(const LatentSpace& latent, const Options& options);

}  // namespace lvzoo
