#include <lvzoo/core/kernels/structures/topics.h>
#include <lvzoo/inference/likelihood/importance.h>
#include <lvzoo/models/distributions/dirichlet.h>
#include <lvzoo/train/scoring/coherence.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/format.h>

#include "tests/support/library.h"
#include "tests/support/tiny.h"

namespace lvzoo::testing {
namespace {

Tensor every_assignment(int64_t topics, int64_t words) {
  return torch::cartesian_prod(std::vector<Tensor>(words, torch::arange(topics))).view({-1, words});
}

// Of an ordered sequence with these counts, whose proportions are summed out.
Tensor log_polya(const Tensor& counts, const Tensor& concentration) {
  return ((counts + concentration).lgamma() - concentration.lgamma()).sum(-1) + concentration.sum().lgamma() -
         (counts + concentration).sum(-1).lgamma();
}

struct Summed {
  Tensor log_prob, proportions;
};

Summed enumerated(const Admixture& model, const Tensor& words) {
  const Tensor concentration = model.log_concentration().exp(),
               topics = every_assignment(concentration.size(0), words.size(0));
  const Tensor counts = torch::one_hot(topics, concentration.size(0)).sum(1);
  const Tensor joint =
      log_polya(counts, concentration) + model.topic_logits().log_softmax(1).index({topics, words}).sum(1);
  return {joint.logsumexp(0), joint.softmax(0).matmul(counts + concentration) / (concentration.sum() + words.size(0))};
}

// Prose about cooking or about sailing.
std::string two_subjects(int count) {
  const std::array<std::vector<std::string>, 2> subjects{split("Flour butter oven sugar dough", ' '),
                                                         split("Mast harbour anchor sail keel", ' ')};
  Random random(1);
  std::string text;
  for (int line = 0; line < count; ++line) {
    const auto word = [&] { return subjects[line % 2][random.next() % 5]; };
    text += fmt::format("The {}, and a {}; it isn't in my ({}) or \"{}\" of {}'s {}!\n", word(), word(), word(), word(),
                        word(), word());
  }
  return text;
}

}  // namespace

TEST_CASE("the estimate of a short document under LDA is unbiased, and converges to its enumeration") {
  const auto [topics, length] = GENERATE(table<int64_t, int64_t>({{3, 7}, {19, 3}}));
  const Run run = tiny_run("lda", "gibbs", {{"topics", std::to_string(topics)}});
  perturb(*run.model, 4, 1.5);
  const auto& model = dynamic_cast<const Admixture&>(*run.model);
  const torch::NoGradGuard no_gradient;
  const Batch batch =
      Batch::text(torch::tensor({{0, 2, 2, 3, 1, 0, 3}, {3, 1, 0, 0, 0, 0, 0}}), torch::tensor({length, int64_t{2}}));
  Random random(2);
  const Admixture::Filtered close = model.filter(batch, 20'000, random);
  constexpr int64_t kFilters = 40'000;
  const Tensor rough =
      model.filter(batch.select(torch::arange(2).repeat(kFilters)), 3, random).log_likelihood.view({kFilters, 2});
  for (int64_t row = 0; row < 2; ++row) {
    const Summed exact = enumerated(model, batch.x[row].index({batch.mask[row]}));
    CHECK(distance(close.log_likelihood[row], exact.log_prob) < 0.01);
    CHECK(distance(close.proportions.mean[row], exact.proportions) < 0.01);
    const Tensor ratios = (rough.select(1, row) - exact.log_prob).exp();
    CHECK(std::abs(ratios.mean().item<double>() - 1) < 4 * ratios.std().item<double>() / std::sqrt(kFilters));
  }
}

TEST_CASE("the filter finds a topic that the prior makes very rare, and an impossible word under every evaluator") {
  Library lvzoo;
  lvzoo.import("rare", Json::parse(R"({"model": "lda", "vocabulary": ["a", "b", "c"], "concentration": [1, 1e-7],
                                       "emission": [[0.999, 0.001, 0], [0.001, 0.999, 0]]})"));
  const Run run = Run::open(registry(), lvzoo / "rare");
  const Tensor exact =
      enumerated(dynamic_cast<const Admixture&>(*run.model), torch::tensor({0, 0, 0, 1, 1, 1, 1, 1, 1, 1})).log_prob;
  CHECK(std::abs(lvzoo.infer("rare", "a a a b b b b b b b\n")[0]["log_prob"].get<double>() - exact.item<double>()) <
        0.3);
  for (const std::string evaluator : {"auto", "importance"})
    CHECK(lvzoo.eval("rare", fmt::format("--refit-steps 1 --evaluator {} --data {}", evaluator,
                                         lvzoo.write("c.txt", "a c\n")))["impossible"] == 1);
}

TEST_CASE("the densities of LDA integrate to the enumeration, and its mean-field bound lies just below") {
  const Run run = tiny_run("lda", "iwae");
  const torch::NoGradGuard no_gradient;
  const Batch batch = tiny_batch(*run.model);
  Random random(3);
  const auto& tabular = dynamic_cast<const Tabular&>(*run.model);
  const auto bound = tabular.posterior_under(batch, tabular.log_tables());
  const Dirichlet wide(torch::full({3, 3}, 0.3, torch::kDouble));
  const Tensor sampled = importance_estimate(*run.model, batch, wide, 100'000, random).log_likelihood;
  const Tensor concentration = dynamic_cast<const Admixture&>(*run.model).log_concentration().exp();
  for (int64_t row = 0; row < batch.size(); ++row) {
    const Tensor words = batch.x[row].index({batch.mask[row]});
    const Tensor exact = enumerated(dynamic_cast<const Admixture&>(*run.model), words).log_prob;
    CHECK(distance(sampled[row], exact) < 0.03);
    CHECK((exact - bound->log_partition()[row]).item<double>() > 0);
    // The fixed point of the mean field.
    const Tensor posterior = bound->marginals()[row] * (concentration.sum() + words.size(0));
    const Tensor shares = (tabular.log_tables()[0].index_select(1, words).t() + posterior.digamma()).softmax(1);
    CHECK(distance(posterior, concentration + shares.sum(0)) < 0.01);
  }
}

TEST_CASE("a Dirichlet's samples carry the gradient of its mean, and its KL is that of its samples") {
  const Tensor concentration = torch::tensor({{0.05, 0.7, 4.0}}, torch::kDouble).requires_grad_();
  const Dirichlet q(concentration), prior(torch::full({1, 3}, 0.5, torch::kDouble));
  Random random(4);
  PathwiseSampler sampler(random);
  const Draw draw = q.draw(400'000, sampler);
  CHECK(distance(testing::gradient(draw.z.front().select(2, 1).exp(), {concentration}),
                 testing::gradient(q.exact_moments().value().mean.select(1, 1), {concentration})) < 2e-3);
  CHECK(distance((total(draw.log_prob) - total(prior.log_prob(draw.z))).mean(), q.exact_kl(prior)) < 0.06);
}

TEST_CASE("collapsed Gibbs visits the assignments of a corpus as often as their posterior says") {
  constexpr int64_t kTopics = 2, kVocabulary = 3, kVisits = 6000;
  constexpr double kSmoothing = 0.4;
  const Tensor words = torch::tensor({{0, 1}, {1, 2}}), concentration = torch::tensor({0.3, 0.9}, torch::kDouble);
  const Tensor all = torch::one_hot(every_assignment(kTopics, 4), kTopics).to(torch::kDouble);
  const Tensor by_word = all.mT().matmul(torch::one_hot(words.flatten(), kVocabulary).to(torch::kDouble));
  const Tensor expected = (log_polya(all.view({-1, 2, 2, kTopics}).sum(2), concentration).sum(1) +
                           log_polya(by_word, torch::full({kVocabulary}, kSmoothing, torch::kDouble)).sum(1))
                              .softmax(0);
  kernels::ResampledTopics state{torch::zeros_like(words), by_word[0].t()};
  const Tensor visits = torch::zeros_like(expected);
  Random random(5);
  for (int64_t visit = 0; visit < kVisits; ++visit) {
    state = kernels::resample_topics({words, torch::tensor({2, 2}), concentration}, state.assignments,
                                     state.word_counts, kSmoothing, 4, random.next());
    visits[(state.assignments.flatten() * torch::tensor({8, 4, 2, 1})).sum().item<int64_t>()] += 1;
  }
  CHECK(((visits - kVisits * expected).abs() / (kVisits * expected).sqrt()).max().item<double>() < 4.5);
}

TEST_CASE("NPMI is that of the pairs counted by hand") {
  const Run run = tiny_run("lda", "gibbs");
  Coherence coherence(*run.model);
  coherence.add(sentences({{0, 1, 1}, {0, 1}, {2}, {0, 3}}));
  // Of the six pairs of words, only (0, 1) and (0, 3) ever come together.
  const double expected =
      (std::log(0.5 / (0.75 * 0.5)) / -std::log(0.5) + std::log(0.25 / (0.75 * 0.25)) / -std::log(0.25) - 4) / 6;
  CHECK(std::abs(coherence.npmi().value_or(0) - expected) < 1e-12);
}

TEST_CASE("raw English gives its subjects as topics, under every kind of inference") {
  const std::string inference = GENERATE("gibbs", "em", "vb", "vb:stepwise", "reparam");
  CAPTURE(inference);
  Library lvzoo;
  const Json result = lvzoo.train("run", fmt::format("--model lda --topics 2 --inference {} --epochs 60 --data {}",
                                                     inference, lvzoo.write("prose.txt", two_subjects(300))));
  CHECK(result["vocabulary_size"] == 10);
  CHECK(result["valid"]["nll_kind"] == "particles");
  CHECK(result["valid"]["perplexity"].get<double>() < 6);
  const std::vector<Json> answers = lvzoo.infer("run", "Butter, and FLOUR.\nIt is not.\nThe keel of a submarine.\n");
  REQUIRE(answers.size() == 3);
  const size_t cooking = answers[0]["latent"][0] > 0.5 ? 0 : 1;
  CHECK(answers[0]["latent"][cooking] > 0.85);
  CHECK(answers[1]["latent"].is_null());
  CHECK(answers[2]["latent"][cooking] < 0.2);
  CHECK(answers[2]["words"] == Json::array({"keel"}));
  lvzoo.import("again", lvzoo.tables("run"));
  CHECK(std::abs(lvzoo.infer("again", "keel\n")[0]["log_prob"].get<double>() - answers[2]["log_prob"].get<double>()) <
        1e-4);
}

TEST_CASE("symbols that look like English words are kept, and text with nothing else is refused") {
  Library lvzoo;
  CHECK(lvzoo.train("letters", "--model lda --epochs 1 --data " +
                                   lvzoo.write("letters.txt", "a b 1\ni a 2\n"))["vocabulary_size"] == 5);
  CHECK_THROWS_WITH(
      lvzoo.train("none", "--model lda --data " + lvzoo.write("none.txt", "it is not that we do have one of them\n")),
      Catch::Matchers::ContainsSubstring("--stop-words none"));
}

}  // namespace lvzoo::testing
