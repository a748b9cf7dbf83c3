#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;

namespace {

// A category's noise depends on the sample and the class alone, so that more positions change no draw.
struct SameAtEveryPosition : Random {
  SameAtEveryPosition() : Random(4) {}
  Tensor category(const Tensor& logits, torch::IntArrayRef shape) override {
    std::vector<int64_t> shared(shape.size(), 1);
    shared.front() = shape.front();
    shared.back() = shape.back();
    const Tensor noisy = logits.detach() + gumbel_noise(Random(4).uniform(shared, logits.options()));
    return indicators(noisy.expand(shape).argmax(-1), shape.back(), logits.options());
  }
};

}  // namespace

TEST_CASE("padding changes no loss and no gradient, for any model and guide") {
  for (const std::string& model : model_names()) {
    if (registry().model(model).modalities.front() != Modality::Text) continue;
    for (const std::string entry :
         {"exact", "vimco", "gumbel", "reinmax:guide=factorized", "rloo:encoder=lstm", "iwae:guide=iaf",
          "dreg:guide=planar", "gibbs", "mean-field", "double-cv", "straight-through", "ovis", "tvo", "enumerate"}) {
      if (refusal(registry(), model, entry, tiny_sizes(model))) continue;
      CAPTURE(model, entry);
      const auto outcome = [&](int64_t width, int64_t filler) {
        const Run run = tiny_run(model, entry);
        // Built by hand, since Batch::text would trim the padding and clear it.
        Batch batch = tiny_batch(*run.model);
        batch.mask = torch::constant_pad_nd(batch.mask, {0, width});
        batch.x = torch::constant_pad_nd(batch.x, {0, width}).masked_fill(~batch.mask, filler);
        SameAtEveryPosition random;
        const Objective objective = run.strategy->objective({*run.model, run.guide.get(), batch, random});
        if (!objective.surrogate.defined()) return objective.value;
        return torch::cat({objective.value, gradient(objective.surrogate, model_and_guide(run))});
      };
      CHECK(distance(outcome(0, 0), outcome(3, 2)) < 1e-12);
    }
  }
}

TEST_CASE("a guide encodes a sentence the same alone as in a batch") {
  const auto [model, entry] =
      GENERATE(table<std::string, std::string>({{"mixture", "rws"}, {"crnnlm", "rws"}, {"hmm", "rws"}}));
  const Run run = tiny_run(model, entry);
  const Batch batch = tiny_batch(*run.model);
  const Tensor alone = run.guide->encode(row_of(batch, 1))[0];
  CHECK(distance(run.guide->encode(batch)[1].narrow(0, 0, alone.size(0)), alone) < 1e-12);
}
