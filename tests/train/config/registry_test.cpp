// An emission and a guide family from outside the library, through its public headers alone.
#include <lvzoo/models/distributions/categorical.h>
#include <lvzoo/models/distributions/markov_chain.h>
#include <lvzoo/models/networks/layers.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/library.h"
#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinAbs;

namespace {

// A word's index is Binomial(V - 1, p_k): an exponential family with one parameter for each class.
class BinomialEmission : public Emission {
 public:
  BinomialEmission(const DataShape& data, int64_t classes, bool closed_form)
      : trials_(static_cast<double>(data.size - 1)),
        closed_form_(closed_form),
        logit_(register_parameter("logit", initial_weights({classes}, 0.5))) {}

  Tensor natural_parameters() const override {
    return torch::stack({torch::log_sigmoid(logit_), torch::log_sigmoid(-logit_)}, 1);
  }
  Tensor log_prob(const Batch& batch, const Tensor& natural) const override { return of_words(batch.x, natural); }
  Tensor sample(const Tensor& classes, Random& random, double temperature) const override {
    return random.index(of_words(torch::arange(trials_ + 1), natural_parameters()).t(), classes, temperature);
  }
  bool can_maximize() const override { return closed_form_; }
  void maximize(const Tensor& statistics) override {
    logit_.copy_((statistics.select(1, 0) / statistics.select(1, 1)).log());
  }

 private:
  Tensor of_words(const Tensor& words, const Tensor& natural) const {
    const Tensor outcomes = torch::stack({words.to(natural.dtype()), trials_ - words.to(natural.dtype())}, -1);
    return outcomes.matmul(natural.t()) + std::lgamma(trials_ + 1) - (outcomes + 1).lgamma().sum(-1, /*keepdim=*/true);
  }

  double trials_;
  bool closed_form_;
  Tensor logit_;
};

// Not one of the library's distributions, so nothing is known of it in closed form.
struct Opaque : Distribution {
  explicit Opaque(std::shared_ptr<Distribution> inner) : inner(std::move(inner)) {}
  Draw draw(int64_t samples, Sampler& sampler) const override { return inner->draw(samples, sampler); }
  Terms log_prob(const Latents& z) const override { return inner->log_prob(z); }
  std::shared_ptr<Distribution> inner;
};

// Independent classes whose logits share a learned scale.
class Sharpened : public Family {
 public:
  Sharpened(const LatentSpace& latent, double start)
      : latent_(latent), scale_(register_parameter("scale", torch::full({1}, start))) {}

  std::shared_ptr<Distribution> distribution(const Batch& batch, const Tensor& encoded) const override {
    if (!latent_.is_per_position()) return std::make_shared<Opaque>(std::make_shared<Categorical>(scale_ * encoded));
    return std::make_shared<Opaque>(
        std::make_shared<MarkovChain>((scale_ * encoded).unsqueeze(1), Tensor(), batch.mask));
  }
  int64_t inputs() const override { return latent_.sizes.back(); }

 private:
  LatentSpace latent_;
  Tensor scale_;
};

struct Extended : Library {
  Extended() {
    for (const bool closed_form : {true, false}) {
      known.add(EmissionSpec{closed_form ? "binomial" : "binomial-by-gradient",
                             {ValueKind::Token},
                             [=](const DataShape& data, int64_t classes, const Options&) {
                               return std::make_shared<BinomialEmission>(data, classes, closed_form);
                             }});
    }
    for (const LatentKind latent : {LatentKind::Category, LatentKind::Chains}) {
      known.add(GuideFamilySpec{
          .name = "sharpened",
          .latent = latent,
          .make = [](const LatentSpace& space,
                     const Options& options) { return std::make_shared<Sharpened>(space, options.real("sharpness")); },
          .options = {Option::positive("sharpness", 1, "where the scale starts")}});
    }
    // The vocabulary is <unk> a b c d e, so two classes explain low and high indices better than one can.
    std::string lines;
    for (int i = 0; i < 10; ++i) lines += "a a a b a a\na b b b a a\nc e e d e\nd c d\na b c\n";
    data = " --no-eos --holdout 0 --data " + write("words.txt", lines);
  }
  std::string data;
};

}  // namespace

TEST_CASE("an outside emission and an outside guide family train together") {
  const std::string model = GENERATE("mixture --components", "hmm --states");
  CAPTURE(model);
  Extended lvzoo;
  const auto nll = [&](const std::string& run, const std::string& flags) {
    return lvzoo.train(run, flags + lvzoo.data)["train"]["nll"].get<double>();
  };
  const double one_class = nll("one", "--emission binomial --inference em --model " + model + " 1");
  const std::string two = "--model " + model + " 2 --lr 0.1 --batch-size 25 --epochs 80 --guide-embedding 4 ";
  const double closed_form = nll("em", two + "--emission binomial --inference em");
  CHECK(closed_form < one_class - 1);

  // The emission's own update climbs, and ends where gradients end.
  const std::vector<Json> curve = lvzoo.metrics("em");
  for (size_t i = 1; i < curve.size(); ++i)
    CHECK(curve[i]["train_objective"].get<double>() > curve[i - 1]["train_objective"].get<double>() - 1e-5);
  CHECK_THAT(nll("gradient", two + "--emission binomial-by-gradient --inference em"), WithinAbs(closed_form, 0.05));

  const double sampled =
      nll("rws", two + "--emission binomial --guide-lr 0.02 --inference rws:guide=sharpened:sharpness=2");
  CHECK_THAT(sampled, WithinAbs(closed_form, 0.15));
  const Run run = Run::open(lvzoo.known, lvzoo / "rws");
  CHECK(run.weights().contains("model.emission.logit"));
  CHECK(run.weights().at("guide.family.scale").item<double>() != 2);
  CHECK(lvzoo.eval("rws", lvzoo.data)["nll"] == sampled);
  CHECK(lvzoo.sample("rws", "--count 3 --max-length 4")["samples"].size() == 3);
}

TEST_CASE("outside parts are refused, with the reason, where they do not fit") {
  Extended lvzoo;
  const auto train = [&](const std::string& flags) { return lvzoo.train("run", flags + lvzoo.data); };
  CHECK_THROWS_WITH(train("--model hmm --emission binomial --inference vb"),
                    ContainsSubstring("wholly of probability tables"));
  CHECK_THROWS_WITH(train("--model hmm --emission bernoulli --inference em"), ContainsSubstring("words.txt:"));
  CHECK_THROWS_WITH(train("--model hmm --emission binomal --inference em"),
                    ContainsSubstring("did you mean 'binomial'"));
  CHECK_THROWS_WITH(train("--model sbn --inference rws:guide=sharpened"), ContainsSubstring("not over binary units"));
}
