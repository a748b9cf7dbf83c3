// a+b  An estimator for each part of a product of latents. The ELBO is E_q(z1) [f(z1) - log q(z1 | x)], where f(z1) is
//      the ELBO of the later parts given z1. So the first estimator takes the second's estimate of f, value and
//      gradient, as its log p(x, z1), and so on. The whole is unbiased if each is (Schulman et al. 2015). A bound on
//      several samples is not linear in f, so every part must estimate the ELBO.
#pragma once

#include <lvzoo/inference/strategy.h>

namespace lvzoo::strategies {

// The options of the first part keep their names, and those of the others end in -2, -3 and so on.
StrategySpec by_parts(const std::vector<StrategySpec>& parts);

}  // namespace lvzoo::strategies
