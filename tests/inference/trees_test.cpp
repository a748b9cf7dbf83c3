// Sampling and variational inference over trees, against a list of every tree.
#include <lvzoo/core/error.h>
#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/inference/exact/expectations.h>
#include <lvzoo/models/grammars/compound_pcfg.h>
#include <lvzoo/models/structures/tree_distribution.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include <numbers>

#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;

namespace {

// The score of one tree, read off its spans one rule at a time.
Tensor score_by_hand(const std::vector<Tensor>& tables, int64_t example, const Tensor& spans) {
  const auto span = spans.accessor<int64_t, 2>();
  Tensor score = tables[0][example][span[0][2]];
  for (int64_t i = 0; i < span.size(0); ++i) {
    const int64_t start = span[i][0], end = span[i][1], symbol = span[i][2];
    if (end - start == 1) {
      score = score + tables[2][example][start][symbol];
      continue;
    }
    int64_t right = i + 1;
    while (span[right][0] != span[i + 1][1]) ++right;
    score =
        score + tables[1][example][symbol][span[i + 1][2]][span[right][2]] + tables[3][example][start][end - 1][symbol];
  }
  return score;
}

}  // namespace

TEST_CASE("no tree is expected to have more brackets right than the minimum-risk tree") {
  const Run run = tiny_run("pcfg", "exact");
  const Batch batch = tiny_batch(*run.model);
  Random random(GENERATE(range(0, 10)));
  const int64_t symbols = run.model->latent().units();
  const auto table = [&](torch::IntArrayRef shape) { return random.normal(shape, torch::kDouble); };
  const int64_t branching = run.model->posterior(batch)->potentials()[1].size(0);
  const auto brackets_of = [](const Tensor& spans) {  // [..., start, end], as indicators
    return (torch::one_hot(spans.select(-1, 0).clamp_min(0), 5).unsqueeze(-1) *
            torch::one_hot(spans.select(-1, 1).clamp_min(0), 5).unsqueeze(-2))
        .sum(-3)
        .triu(2)
        .flatten(-2)
        .to(torch::kDouble);
  };
  for (int64_t row = 0; row < 3; ++row) {
    const Batch one = row_of(batch, row);
    const Tree tree(table({symbols}), table({branching, symbols, symbols}), table({1, one.positions() - 1, symbols}),
                    one.lengths - 1);
    const Tensor all = every_latent(*run.model, one).front();
    const Tensor posterior = (tree.score_branches(all) + tree.score_leaves(all)).squeeze(1).softmax(0);
    const Tensor brackets = brackets_of(all.squeeze(1));
    const Tensor chances = posterior.matmul(brackets);
    CHECK(distance(brackets_of(tree.minimum_risk()[0]).dot(chances), brackets.mv(chances).max()) < 1e-5);
  }
}

TEST_CASE("with rules by example and scores of spans, the sum, the best tree and the entropy equal brute force") {
  const Run run = tiny_run("pcfg", "exact", {{"nonterminals", "1"}});
  const Batch batch = tiny_batch(*run.model);
  Random random(1);
  const auto table = [&](torch::IntArrayRef shape) { return random.normal(shape, torch::kDouble).requires_grad_(); };
  const std::vector<Tensor> tables{table({3, 2}), table({3, 1, 2, 2}), table({3, 4, 2}), table({3, 4, 4, 1})};
  const Tree tree(tables[0], tables[1], tables[2], batch.lengths - 1, tables[3]);
  const TreeDistribution distribution(tree);
  Terms sums, entropies;
  for (int64_t row = 0; row < 3; ++row) {
    Terms each;
    for (const Tensor& spans : every_latent(*run.model, row_of(batch, row)).front().unbind())
      each.push_back(score_by_hand(tables, row, spans[0]));
    const Tensor scores = torch::stack(each);
    sums.push_back(scores.logsumexp(0));
    entropies.push_back(-(scores.softmax(0) * scores.log_softmax(0)).sum());
    CHECK(distance(distribution.log_prob({tree.best().unsqueeze(0)}).front()[0][row], scores.log_softmax(0).max()) <
          1e-12);
  }
  CHECK(distance(tree.log_partition(), torch::stack(sums)) < 1e-12);
  CHECK(distance(distribution.exact_entropy(), torch::stack(entropies)) < 1e-12);
  CHECK(distance(gradient(distribution.exact_entropy(), tables), gradient(torch::stack(entropies), tables)) < 1e-12);
}

TEST_CASE("drawn trees follow the posterior exactly, in a ragged batch too") {
  const auto [model, sizes] =
      GENERATE(table<std::string, Options>({{"pcfg", {{"nonterminals", "1"}}}, {"neural-pcfg", {}}}));
  CAPTURE(model);
  const torch::NoGradGuard no_gradient;
  const Run run = tiny_run(model, "exact", sizes);
  const Batch batch = sentences({{3, kEnd}, {0, 2, 2, 3, kEnd}, {2, 0, kEnd}});
  const TreeDistribution posterior(dynamic_cast<const Tree&>(*run.model->posterior(batch)));
  std::vector<Tensor> listed, expected;
  for (int64_t row = 0; row < batch.size(); ++row) {
    const Latents all = every_latent(*run.model, row_of(batch, row));
    listed.push_back(torch::constant_pad_nd(all.front().squeeze(1), {0, 0, 0, 7 - all.front().size(2)}, -1));
    expected.push_back(run.model->log_joint(row_of(batch, row), all).squeeze(1).softmax(0));
  }
  const Tensor found = expectation([&](Random& random) {
    const Tensor drawn = posterior.sample(1, random).z.front()[0];
    std::vector<Tensor> matches(batch.size());
    for (int64_t row = 0; row < batch.size(); ++row) matches[row] = (listed[row] == drawn[row]).flatten(1).all(1);
    return torch::cat(matches).to(torch::kDouble);
  });
  CHECK(distance(found, torch::cat(expected)) < 1e-12);

  Random random(2);
  const Draw draw = posterior.sample(20, random);
  CHECK(distance(run.model->log_joint(batch, draw.z) - total(draw.log_prob),
                 run.model->posterior(batch)->log_partition()) < 1e-10);
}

TEST_CASE("unbiased estimators are unbiased on both grammars") {
  const auto [entry, samples] = GENERATE(table<std::string, int64_t>({{"enumerate", 1},
                                                                      {"reinforce", 1},
                                                                      {"nvil", 1},
                                                                      {"rloo:samples=2", 1},
                                                                      {"tvo:samples=2:partitions=1", 1},
                                                                      {"vimco:samples=2", 2},
                                                                      {"ovis:samples=2", 2}}));
  const std::string model = GENERATE("pcfg", "neural-pcfg");
  CAPTURE(model, entry);
  const Run run = tiny_run(model, entry, {{"nonterminals", model == "pcfg" ? "1" : "2"}});
  const Batch batch = entry == "enumerate" ? tiny_batch(*run.model) : sentences({{0, 2, 3, kEnd}});
  const auto parameters = model_and_guide(run);
  CHECK(distance(expected_gradient(run, batch, parameters),
                 gradient(brute_force_bound(run, batch, samples), parameters)) < 1e-10);
}

TEST_CASE("the exact ELBO over trees follows the KL weight") {
  const Run run = tiny_run("pcfg", "enumerate");
  const Batch one = sentences({{0, 2, 3, kEnd}});
  const auto [log_p, log_q] = listing(run, one);
  const Tensor likelihood = run.model->log_likelihood(one, every_latent(*run.model, one)).squeeze(1);
  const Tensor weighted = (log_q.exp() * (likelihood + 0.3 * (log_p - likelihood - log_q))).sum();
  CHECK(distance(expected_gradient(run, one, model_and_guide(run), 0.3), gradient(weighted, model_and_guide(run))) <
        1e-10);
}

TEST_CASE("jsa gets back the trees that it kept, whatever their batch") {
  const Run run = tiny_run("pcfg", "jsa:samples=1:persist-after=0");
  struct NeverAccepts : Random {
    using Random::Random;
    Tensor bits(const Tensor& logits, torch::IntArrayRef shape) override { return logits.new_zeros(shape); }
  };
  const auto at_state = [&](const Batch& batch, uint64_t seed) {
    NeverAccepts random(seed);
    return run.strategy->objective({*run.model, run.guide.get(), batch, random}).surrogate;
  };
  const Batch batch = tiny_batch(*run.model);
  const Tensor first = at_state(batch, 1);
  CHECK(distance(at_state(batch, 2), first) < 1e-12);
  CHECK(distance(at_state(batch.select(torch::tensor({1, 0})), 3), first.index({torch::tensor({1, 0})})) < 1e-12);
}

TEST_CASE("a sampler that relaxes its values is refused by a tree") {
  struct Soft : Sampler {
    using Sampler::Sampler;
    Tensor category(const Tensor& logits, torch::IntArrayRef /*shape*/) override {
      return logits.softmax(-1).requires_grad_();
    }
  };
  const Run run = tiny_run("pcfg", "rws");
  Random random(0);
  Soft soft(random);
  CHECK_THROWS_AS(run.guide->forward(tiny_batch(*run.model))->draw(1, soft), InputError);
}

TEST_CASE("the compound grammar with one latent agrees with a sum over every tree on a fine grid") {
  const torch::NoGradGuard no_gradient;
  const Run run = tiny_run("compound-pcfg", "iwae", {{"latent", "1"}});
  const auto& model = dynamic_cast<const CompoundPcfg&>(*run.model);
  const Batch one = sentences({{0, 2, 3, kEnd}});
  const Tensor trees = every_latent(*tiny_run("pcfg", "exact").model, one).front();
  constexpr double kSpacing = 0.02;
  const Tensor grid = torch::arange(-7, 7, kSpacing, torch::kDouble);
  Terms likelihoods;
  for (const Tensor& z : grid.split(1)) {
    const Grammar rules = model.grammar(z);
    const Tree scores(rules.root, rules.binary, rules.emission.t().index({one.x.narrow(1, 0, 3)}), one.lengths - 1);
    likelihoods.push_back((scores.score_branches(trees) + scores.score_leaves(trees)).exp().sum());
  }
  const Tensor density = (-grid.square() / 2).exp() / std::sqrt(2 * std::numbers::pi);
  const Tensor truth = (torch::stack(likelihoods) * density * kSpacing).sum().log();
  CHECK(distance(model.log_likelihood(one, {grid.view({-1, 1, 1})}).squeeze(1), torch::stack(likelihoods).log()) <
        1e-10);
  CHECK(distance(model.posterior(one)->log_partition(), truth) < 2e-3);
  Random random(3);
  const Draw draw = model.prior().sample(50'000, random);
  CHECK(distance(model.log_likelihood(one, draw.z).exp().mean().log(), truth) < 0.03);
}
