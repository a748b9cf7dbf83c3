// The built-in strategies. The source file of each opens with its formula and its paper.
#pragma once

#include <lvzoo/inference/strategy.h>

namespace lvzoo::strategies {

StrategySpec exact();             // exact/exact.cpp
StrategySpec enumerate();         // exact/exact.cpp
StrategySpec em();                // exact/em.cpp
StrategySpec vb();                // exact/em.cpp
StrategySpec wake_sleep();        // monte_carlo/wake_sleep.cpp
StrategySpec rws();               // monte_carlo/wake_sleep.cpp
StrategySpec reinforce();         // score_function/reinforce.cpp
StrategySpec nvil();              // score_function/reinforce.cpp
StrategySpec rloo();              // score_function/leave_one_out.cpp
StrategySpec vimco();             // score_function/leave_one_out.cpp
StrategySpec ovis();              // score_function/ovis.cpp
StrategySpec tvo();               // score_function/tvo.cpp
StrategySpec rebar();             // score_function/rebar.cpp
StrategySpec relax();             // score_function/rebar.cpp
StrategySpec double_cv();         // score_function/double_cv.cpp
StrategySpec arm();               // score_function/arm.cpp
StrategySpec disarm();            // score_function/disarm.cpp
StrategySpec gumbel();            // relaxed/relaxed.cpp
StrategySpec gumbel_st();         // relaxed/relaxed.cpp
StrategySpec reinmax();           // relaxed/relaxed.cpp
StrategySpec straight_through();  // relaxed/straight_through.cpp
StrategySpec gumbel_rao();        // relaxed/gumbel_rao.cpp
StrategySpec reparam();           // pathwise/pathwise.cpp
StrategySpec flow();              // pathwise/pathwise.cpp
StrategySpec iwae();              // pathwise/pathwise.cpp
StrategySpec dreg();              // pathwise/pathwise.cpp
StrategySpec semi_amortized();    // pathwise/semi_amortized.cpp
StrategySpec fivo();              // particles/fivo.cpp
StrategySpec mean_field();        // exact/mean_field.cpp
StrategySpec gibbs();             // monte_carlo/gibbs.cpp
StrategySpec jsa();               // monte_carlo/jsa.cpp

// For code that needs one of these without going through options.
struct RwsSettings {
  int64_t samples;
  double wake_share;  // of the guide's update; the rest comes from dreams
};
std::shared_ptr<Strategy> make_rws(const RwsSettings& settings);
// log q(z | x), [count], for examples that the model dreams: the objective of the sleep update.
Tensor sleep_phase(const Step& step, int64_t count);
std::shared_ptr<Strategy> make_dreg(int64_t samples);

// What `em` and `gibbs` become for a model that is SelfMaximizing, or an Admixture.
std::shared_ptr<Strategy> make_own_em(SelfMaximizing& model, const DataShape& data, const Options& options);
std::shared_ptr<Strategy> make_collapsed_gibbs(const Admixture& model, const DataShape& data, const Options& options);

// Batch EM in fewer passes. The buffers of `em` must be the sums of its statistics over the present pass, and no more.
std::shared_ptr<Strategy> accelerated(const Model& model, std::shared_ptr<Strategy> em);

// A strategy that makes the guide of a frozen model a good proposal for importance sampling. For a discrete latent
// it is reweighted wake-sleep with both updates, after `sleep_steps` of the sleep update alone.
std::shared_ptr<Strategy> proposal_fitter(const Model& model, int64_t sleep_steps);

// A strategy that maximizes log p(x, z) + log q(z | x) for the latents that `assign` gives to each batch.
std::shared_ptr<Strategy> imitation(std::function<Latents(const Batch&)> assign);

}  // namespace lvzoo::strategies
