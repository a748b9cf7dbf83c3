// Chains and trees, fused, plain and exported, against a reference in log space, on tables and data that underflow.
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/models/structures/chain.h>
#include <lvzoo/models/structures/tree_distribution.h>
#include <lvzoo/train/export/torchscript.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include "tests/support/hostile.h"
#include "tests/support/log_space_reference.h"
#include "tests/support/tiny.h"

namespace lvzoo::testing {
namespace {

using Tables = std::vector<Tensor>;
using Scorer = std::function<Tensor(const Tables&)>;

// Three tables, of which the last has a row for each word, and some sentences.
struct HostileCase {
  Tables tables;
  Tensor words, lengths;
  Reference (*reference)(const Tensor&, const Tensor&, const Tensor&);

  Tensor sentence(int64_t b) const { return words[b].narrow(0, 0, lengths[b].item<int64_t>()); }
  Reference truth(int64_t b) const { return reference(tables[0], tables[1], tables[2].index({sentence(b)})); }
  bool is_double() const { return tables[0].scalar_type() == torch::kDouble; }
};

HostileCase hostile_chain(int64_t states, int64_t length, torch::Dtype type) {
  return {{hostile_table({states}).to(type), hostile_transition(states).to(type),
           hostile_table({states, kWords}).t().to(type)},
          long_runs(5, length, kWords),
          torch::tensor({length / 2, length, int64_t{1}, int64_t{2}, length}),
          reference_chain};
}

HostileCase hostile_grammar(int64_t branching, int64_t symbols, int64_t length, torch::Dtype type) {
  const Tensor rules = hostile_table({branching, symbols * symbols + kWords});
  const Tensor emission = torch::cat({rules.slice(1, symbols * symbols), hostile_table({symbols - branching, kWords})});
  return {{hostile_table({symbols}).to(type),
           rules.narrow(1, 0, symbols * symbols).unflatten(1, {symbols, symbols}).to(type), emission.t().to(type)},
          long_runs(4, length, kWords),
          torch::tensor({length / 2, length, int64_t{1}, int64_t{3}}),
          reference_tree};
}

bool agree(const Tensor& found, const Tensor& truth, double tolerance) {
  return found.to(torch::kDouble).allclose(truth.to(torch::kDouble), tolerance, tolerance);
}

// Each sentence's log-partition, and then the counts with the weights 1, 2, ... for the sentences.
Tables true_score_and_counts(const HostileCase& drawn) {
  Tables all{torch::empty(drawn.lengths.sizes(), torch::kDouble)};
  for (const Tensor& table : drawn.tables) all.push_back(torch::zeros(table.sizes(), torch::kDouble));
  for (int64_t b = 0; b < drawn.words.size(0); ++b) {
    const Reference truth = drawn.truth(b);
    all[0][b] = truth.log_partition;
    all[1] += (b + 1) * truth.counts[0];
    all[2] += (b + 1) * truth.counts[1];
    all[3].index_add_(0, drawn.sentence(b), (b + 1) * truth.counts[2]);
  }
  return all;
}

Tensor sentence_weights(const Tensor& scores) { return torch::arange(1, scores.size(0) + 1).to(scores.dtype()); }

void check_score_and_counts(const HostileCase& drawn, const Tables& truth, const Scorer& score, bool twice = false) {
  Tables leaves;
  for (const Tensor& table : drawn.tables) leaves.push_back(table.clone().requires_grad_());
  const Tensor found = score(leaves);
  CHECK(agree(found, truth[0], drawn.is_double() ? 1e-11 : 1e-5));
  const Tables counts = torch::autograd::grad({found}, leaves, {sentence_weights(found)}, twice, twice);
  for (size_t i = 0; i < counts.size(); ++i) CHECK(agree(counts[i], truth[i + 1], drawn.is_double() ? 1e-7 : 1e-3));
  if (!twice) return;
  for (const Tensor& second : torch::autograd::grad({counts[1].square().sum()}, leaves))
    CHECK(second.isfinite().all().item<bool>());
}

Chain chain_of(const HostileCase& drawn, const Tables& tables) {
  return {tables[0].unsqueeze(0), tables[1].unsqueeze(0), tables[2], drawn.words, drawn.lengths};
}

Tree tree_of(const HostileCase& drawn, const Tables& tables) {
  return {tables[0], tables[1], torch::embedding(tables[2], drawn.words), drawn.lengths};
}

double path_score(const HostileCase& drawn, int64_t b, const Tensor& padded) {
  const Tensor words = drawn.sentence(b), path = padded.narrow(0, 0, words.size(0));
  return drawn.tables[0].index({path[0]}).item<double>() +
         drawn.tables[2].index({words, path}).sum(torch::kDouble).item<double>() +
         drawn.tables[1].index({path.slice(0, 0, -1), path.slice(0, 1)}).sum(torch::kDouble).item<double>();
}

double tree_score(const HostileCase& drawn, int64_t b, const Tensor& spans) {
  const Tree one(drawn.tables[0], drawn.tables[1], drawn.tables[2].index({drawn.words[b]}).unsqueeze(0),
                 drawn.lengths.narrow(0, b, 1));
  return (one.score_branches(spans.view({1, 1, -1, 3})) + one.score_leaves(spans.view({1, 1, -1, 3}))).item<double>();
}

using LatentScore = double (*)(const HostileCase&, int64_t, const Tensor&);

void check_best(const HostileCase& drawn, const Tensor& best, LatentScore score) {
  for (int64_t b = 0; b < drawn.words.size(0); ++b) {
    const double truth = drawn.truth(b).best_score;
    if (std::isfinite(truth)) CHECK(std::abs(score(drawn, b, best[b]) - truth) < 1e-5 * (1 - truth));
  }
}

// `marginals` is [B, T, K]. A draw from the posterior must be possible, and not absurdly improbable.
void check_posterior(const HostileCase& drawn, const Tensor& marginals, const Tensor& draws, LatentScore score) {
  for (int64_t b = 0; b < drawn.words.size(0); ++b) {
    const Reference truth = drawn.truth(b);
    const int64_t length = truth.counts[2].size(0);
    CHECK(agree(marginals[b].narrow(0, 0, length), truth.counts[2], drawn.is_double() ? 1e-8 : 1e-4));
    if (std::isfinite(truth.log_partition)) CHECK(score(drawn, b, draws[b]) > truth.log_partition - 6 * length - 20);
  }
}

torch::jit::Module exported_model(const std::string& model, const Options& sizes) {
  const Setup setup = resolve(registry(), model, "exact", sizes.with({{"no-eos", "true"}}));
  std::istringstream file(export_torchscript(
      Run::build(setup, Vocabulary({"a", "b", "c", "d"}, std::nullopt), DataShape::text(kWords, std::nullopt))));
  return torch::jit::load(file);
}

// `as_parameters` arranges tables, or their counts, as the export's parameters of these names, which are logits.
void check_export(torch::jit::Module& exported, const HostileCase& drawn, const std::array<const char*, 3>& names,
                  const std::function<Tables(const Tables&)>& as_parameters, LatentScore score) {
  const torch::jit::GraphOptimizerEnabledGuard unoptimized(false);
  const Tables truth = true_score_and_counts(drawn), counts = as_parameters({truth.begin() + 1, truth.end()});
  Tables logits = as_parameters(drawn.tables);
  for (size_t i = 0; i < names.size(); ++i) {
    logits[i] = logits[i].clone().requires_grad_();
    exported.attr("model").toModule().setattr(names.at(i), logits[i]);
  }
  const Tensor found = exported.forward({drawn.words, drawn.lengths}).toTensor();
  CHECK(agree(found, truth[0], drawn.is_double() ? 1e-11 : 1e-4));
  const Tables gradients = torch::autograd::grad({found}, logits, {sentence_weights(found)});
  for (size_t i = 0; i < names.size(); ++i) {
    const Tensor expected = counts[i] - logits[i].softmax(-1) * counts[i].sum(-1, /*keepdim=*/true);
    CHECK(agree(gradients[i], expected, drawn.is_double() ? 1e-7 : 2e-3));
  }
  check_best(drawn, exported.run_method("infer", drawn.words, drawn.lengths).toTensor(), score);
}

TEST_CASE("hostile chains keep their scores, counts, marginals, best paths and draws") {
  const auto type = GENERATE(torch::kFloat, torch::kDouble);
  for (uint64_t seed = 0; seed < 40; ++seed) {
    torch::manual_seed(seed);
    const HostileCase drawn = hostile_chain(std::array{2, 3, 5, 19}.at(seed % 4), seed % 5 == 0 ? 400 : 90, type);
    CAPTURE(type, seed);
    const Tables truth = true_score_and_counts(drawn);
    check_score_and_counts(drawn, truth, [&](const Tables& tables) { return chain_of(drawn, tables).log_partition(); });
    const Scorer plain = [&](const Tables& tables) {
      return kernels::plain::chain_log_partition(tables[0].unsqueeze(0), tables[1].unsqueeze(0), tables[2], drawn.words,
                                                 drawn.lengths);
    };
    check_score_and_counts(drawn, truth, plain, /*twice=*/seed % 7 == 1);
    const Chain chain = chain_of(drawn, drawn.tables);
    check_best(drawn, chain.best().squeeze(1), path_score);
    Random random(seed);
    check_posterior(drawn, chain.marginals().squeeze(1),
                    chain.directed().sample(1, random).z[0][0].squeeze(1).argmax(2), path_score);
  }
}

TEST_CASE("two hostile chains that emit together are one chain of their joint states") {
  const auto type = GENERATE(torch::kFloat, torch::kDouble);
  for (uint64_t seed = 0; seed < 20; ++seed) {
    torch::manual_seed(seed);
    CAPTURE(type, seed);
    HostileCase joint = hostile_chain(9, 80, type);
    const Tensor start = hostile_table({2, 3}).to(type);
    const Tensor transition = torch::stack({hostile_transition(3), hostile_transition(3)}).to(type);
    joint.tables[0] = (start[0].to(torch::kDouble).unsqueeze(1) + start[1]).flatten();
    joint.tables[1] =
        (transition[0].to(torch::kDouble).view({3, 1, 3, 1}) + transition[1].view({1, 3, 1, 3})).reshape({9, 9});
    const Tables truth = true_score_and_counts(joint);
    const Tensor emission = joint.tables[2].clone().requires_grad_();
    const Tensor found = Chain(start, transition, emission, joint.words, joint.lengths).log_partition();
    CHECK(agree(found, truth[0], 1e-5));
    CHECK(agree(torch::autograd::grad({found}, {emission}, {sentence_weights(found)})[0], truth[3], 1e-3));
  }
}

TEST_CASE("a million steps in float32 keep their counts") {
  torch::manual_seed(1);
  const int64_t length = 1'000'000;
  const HostileCase drawn{{torch::randn({2}), 5 * torch::eye(2), 3 * torch::randn({kWords, 2})},
                          (torch::arange(length) % 3).unsqueeze(0),
                          torch::tensor({length}),
                          reference_chain};
  const Tables truth = true_score_and_counts(drawn), counts = chain_of(drawn, drawn.tables).counts();
  for (size_t i = 0; i < counts.size(); ++i) CHECK(agree(counts[i].view_as(truth[i + 1]), truth[i + 1], 1e-4));
}

TEST_CASE("hostile grammars keep their scores, counts, marginals, best trees and draws") {
  const auto type = GENERATE(torch::kFloat, torch::kDouble);
  for (uint64_t seed = 0; seed < 40; ++seed) {
    torch::manual_seed(seed);
    const int64_t branching = 1 + drawn_below(4);
    const HostileCase drawn =
        hostile_grammar(branching, branching + 1 + drawn_below(3), seed % 10 == 0 ? 40 : 14, type);
    CAPTURE(type, seed);
    check_score_and_counts(
        drawn, true_score_and_counts(drawn),
        [&](const Tables& tables) { return tree_of(drawn, tables).log_partition(); },
        /*twice=*/seed % 7 == 1);
    const Tree tree = tree_of(drawn, drawn.tables);
    check_best(drawn, tree.best(), tree_score);
    Random random(seed);
    check_posterior(drawn, tree.marginals(), TreeDistribution(tree).sample(1, random).z[0][0], tree_score);
  }
}

TEST_CASE("an exported HMM keeps its scores, gradients and best paths on hostile tables") {
  torch::jit::Module exported = exported_model("hmm", {{"states", "3"}});
  const auto as_parameters = [](const Tables& tables) { return Tables{tables[0], tables[1], tables[2].t()}; };
  for (uint64_t seed = 0; seed < 40; ++seed) {
    torch::manual_seed(seed);
    CAPTURE(seed);
    check_export(exported, hostile_chain(3, 90, seed % 2 == 0 ? torch::kFloat : torch::kDouble),
                 {"start", "transition", "emission"}, as_parameters, path_score);
  }
}

TEST_CASE("an exported grammar keeps its scores, gradients and best trees on hostile rules") {
  torch::jit::Module exported = exported_model("pcfg", {{"nonterminals", "3"}, {"preterminals", "2"}});
  const auto as_parameters = [](const Tables& tables) {
    return Tables{tables[0], torch::cat({tables[1].flatten(1), tables[2].t().slice(0, 0, 3)}, 1),
                  tables[2].t().slice(0, 3)};
  };
  for (uint64_t seed = 0; seed < 40; ++seed) {
    torch::manual_seed(seed);
    CAPTURE(seed);
    check_export(exported, hostile_grammar(3, 5, 16, seed % 2 == 0 ? torch::kFloat : torch::kDouble),
                 {"root", "phrase_rules", "word_rules"}, as_parameters, tree_score);
  }
}

}  // namespace
}  // namespace lvzoo::testing
