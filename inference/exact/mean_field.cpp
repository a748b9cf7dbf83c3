// mean-field  Coordinate ascent on a lower bound under a q that is a product over blocks, and then a gradient step
//             on that bound with q held (Jordan, Ghahramani, Jaakkola and Saul 1999). For chains, --guide factorized
//             makes every position a block; otherwise each chain is one.
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

class MeanField : public Strategy {
 public:
  explicit MeanField(const Options& options)
      : sweeps_(options.integer("sweeps")), whole_chains_(options.text("guide") != "factorized") {}

  Objective objective(const Step& step) override {
    const Tensor bound = own_bound(step.model, step.batch);
    return {bound, bound.detach()};
  }

  Tensor own_bound(const Model& model, const Batch& batch) const override {
    const auto bound = dynamic_cast<const Blockwise&>(model).factorized_bound(batch, whole_chains_);
    for (int64_t sweep = 0; sweep < sweeps_; ++sweep) bound->sweep();
    return bound->value();
  }

  Target model_target() const override { return {Target::Kind::Likelihood}; }

 private:
  int64_t sweeps_;
  bool whole_chains_;
};

}  // namespace

StrategySpec mean_field() {
  return {.name = "mean-field",
          .summary = "coordinate ascent on a factorized lower bound",
          .options = {Option::integer("sweeps", 4, 1, "passes over the blocks at each step")},
          .make = from_options<MeanField>,
          .refusal = needs_blocks,
          .uses_guide = no_guide,
          .honours_kl_weight = false};
}

}  // namespace lvzoo::strategies
