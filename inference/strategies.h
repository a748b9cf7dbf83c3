// The built-in strategies. The source file of each opens with its formula and its paper.
#pragma once

#include <lvzoo/inference/strategy.h>

namespace lvzoo::strategies {

StrategySpec exact();           // exact.cpp
StrategySpec enumerate();       // exact.cpp
StrategySpec em();              // em.cpp
StrategySpec vb();              // em.cpp
StrategySpec wake_sleep();      // wake_sleep.cpp
StrategySpec rws();             // wake_sleep.cpp
StrategySpec reinforce();       // reinforce.cpp
StrategySpec nvil();            // reinforce.cpp
StrategySpec rloo();            // leave_one_out.cpp
StrategySpec vimco();           // leave_one_out.cpp
StrategySpec disarm();          // disarm.cpp
StrategySpec gumbel();          // relaxed.cpp
StrategySpec gumbel_st();       // relaxed.cpp
StrategySpec reinmax();         // relaxed.cpp
StrategySpec reparam();         // pathwise.cpp
StrategySpec flow();            // pathwise.cpp
StrategySpec iwae();            // pathwise.cpp
StrategySpec dreg();            // pathwise.cpp
StrategySpec semi_amortized();  // semi_amortized.cpp
StrategySpec mean_field();      // mean_field.cpp
StrategySpec gibbs();           // gibbs.cpp

// A strategy that makes the guide of a frozen model a good proposal for importance sampling.
std::shared_ptr<Strategy> proposal_fitter(Model& model);

// A strategy that maximizes log p(x, z) + log q(z | x) for the latents that `assign` gives to each batch.
std::shared_ptr<Strategy> imitation(std::function<Latents(const Batch&)> assign);

}  // namespace lvzoo::strategies
