// A new estimator with every model that has a guide, `compare` and `audit`:
//   new_estimator compare --model sbn --inference self-critical,nvil --data digits --out critical
//   new_estimator audit critical/nvil/seed-0 --inference self-critical,nvil --data digits
//
// REINFORCE whose baseline is the signal of the guide's own greedy choice (Rennie et al. 2017).
#include <lvzoo/train/cli/main.h>

using namespace lvzoo;

class SelfCritical : public Strategy {
 public:
  explicit SelfCritical(const Options& options) : samples_(options.integer("samples")) {}

  Objective objective(const Step& step) override {
    const Scored drawn = draw_and_score(step, samples_);
    GreedySampler greedy(step.random);
    const Scored best = score(step, drawn.q, drawn.q->draw(1, greedy));
    return drawn.with_elbo(drawn.log_p + (drawn.log_weight - best.log_weight).detach() * drawn.log_q);
  }

 private:
  int64_t samples_;
};

int main(int argc, char** argv) {
  Registry registry = Registry::built_in();
  registry.add(StrategySpec{.name = "self-critical",
                            .summary = "score-function gradient with a greedy baseline",
                            .options = {samples_option(1)},
                            .make = from_options<SelfCritical>});
  return lvzoo::main(argc, argv, registry);
}
