#include <lvzoo/core/embedded.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/core/option_sets.h>
#include <lvzoo/models/grammars/compound_pcfg.h>
#include <lvzoo/models/grammars/derivations.h>

namespace lvzoo {
namespace {

// [..., symbols, E + D] from embeddings [symbols, E] and z [..., D].
Tensor beside_latent(const Tensor& embeddings, const Tensor& z) {
  std::vector<int64_t> shape = z.sizes().vec();
  shape.back() = embeddings.size(0);
  shape.push_back(-1);
  return torch::cat({embeddings.expand(shape), z.unsqueeze(-2).expand(shape)}, -1);
}

}  // namespace

CompoundPcfg::CompoundPcfg(const DataShape& data, const Sizes& sizes, bool learned_prior)
    : GaussianModel(data, sizes.latent, learned_prior), sizes_(sizes) {
  const int64_t symbols = sizes.nonterminals + sizes.preterminals;
  const int64_t inputs = sizes.embedding + sizes.latent;
  nonterminal_embedding_ = register_parameter(
      "nonterminal_embedding", initial_weights({sizes.nonterminals, sizes.embedding}, kSymbolEmbeddingScale));
  preterminal_embedding_ = register_parameter(
      "preterminal_embedding", initial_weights({sizes.preterminals, sizes.embedding}, kSymbolEmbeddingScale));
  root_ = register_module("root", std::make_shared<Dense>(sizes.latent, symbols, 0.1));
  binary_ = register_module(
      "binary", std::make_shared<ResidualMlp>(inputs, sizes.hidden, symbols * symbols, Tensor(), kRuleGain));
  emission_ =
      register_module("emission", std::make_shared<ResidualMlp>(inputs, sizes.hidden, data.size, Tensor(), kRuleGain));
}

Tensor CompoundPcfg::binary_rules(const Tensor& z) const {
  const int64_t symbols = sizes_.nonterminals + sizes_.preterminals;
  return binary_->forward(beside_latent(nonterminal_embedding_, z)).log_softmax(-1).unflatten(-1, {symbols, symbols});
}

// A grammar ends its own sentences, so it never emits the end symbol.
Tensor CompoundPcfg::word_bias() const {
  const Tensor& bias = emission_->output().bias;
  return selectable(bias.masked_fill(torch::arange(data().size, bias.device()) == data().end.value_or(-1), kLogZero));
}

Grammar CompoundPcfg::grammar(const Tensor& z) const {
  const Tensor features = emission_->features(beside_latent(preterminal_embedding_, z));
  const Tensor emission = selected(kernels::linear(features, emission_->output().weight, word_bias()).log_softmax(1));
  return {root_->forward(z.unsqueeze(0)).squeeze(0).log_softmax(0), binary_rules(z),
          torch::constant_pad_nd(emission, {0, 0, sizes_.nonterminals, 0}, kLogZero)};
}

Tree CompoundPcfg::parses_by_sample(const Batch& batch, const Tensor& z) const {
  const int64_t ends = data().end ? 1 : 0;
  const Tensor words = batch.x.narrow(1, 0, batch.x.size(1) - ends);
  const Tensor& weight = emission_->output().weight;
  const Tensor bias = word_bias();
  const Tensor features = emission_->features(beside_latent(preterminal_embedding_, z));
  // The normalizer is any word's logit less its log-probability, which the kernel finds in bounded memory.
  const int64_t any_word = data().end == 0 ? 1 : 0;
  const Tensor flat = features.flatten(0, 2);
  const Tensor log_normalizer =
      flat.mv(weight[any_word]) + bias[any_word] -
      kernels::word_log_prob(flat, weight, bias, torch::full({flat.size(0)}, any_word, words.options()));
  const Tensor logits = torch::embedding(weight, words).matmul(features.mT()) +
                        torch::embedding(emission_->output().bias.unsqueeze(1), words);
  const Tensor leaves = logits - log_normalizer.view({z.size(0), z.size(1), 1, -1});
  return {root_->forward(z).log_softmax(2).expand({-1, batch.size(), -1}).flatten(0, 1),
          binary_rules(z).expand({-1, batch.size(), -1, -1, -1}).flatten(0, 1),
          torch::constant_pad_nd(leaves.flatten(0, 1), {sizes_.nonterminals, 0}, kLogZero),
          (batch.lengths - ends).repeat(z.size(0))};
}

Tensor CompoundPcfg::log_likelihood(const Batch& batch, const Latents& z) const {
  return parses_by_sample(batch, z.front()).log_partition().view({-1, batch.size()});
}

Simulation CompoundPcfg::simulate(int64_t count, Random& random, const SimulationSettings& settings) const {
  const torch::NoGradGuard no_gradient;
  Derivations drawn(data(), random, settings.max_length);
  std::vector<Tensor> kept;
  while (drawn.size() < count) {
    for (const Tensor& z : prior().sample(count - drawn.size(), random).z.front().squeeze(1).unbind()) {
      if (drawn.attempt({grammar(z), settings.temperature})) kept.push_back(z);
    }
  }
  return {drawn.batch(tensor_options().device()), {torch::stack(kept).unsqueeze(0)}};
}

Batch CompoundPcfg::decode(const Tensor& z, Random& random, const SimulationSettings& settings) const {
  const torch::NoGradGuard no_gradient;
  Derivations drawn(data(), random, settings.max_length);
  for (int64_t i = 0; i < z.size(0); ++i) {
    const CumulativeRules rules(grammar(z[i]), settings.temperature);
    while (drawn.size() == i) drawn.attempt(rules);
  }
  return drawn.batch(z.device());
}

double CompoundPcfg::footprint(int64_t length) const {
  const int64_t symbols = sizes_.nonterminals + sizes_.preterminals;
  return Tree::footprint(length, sizes_.nonterminals, symbols) +
         24 * static_cast<double>(symbols * (sizes_.nonterminals * symbols + 2 * sizes_.hidden));
}

int64_t CompoundPcfg::shared_nodes_at_once(const Batch& batch) const {
  constexpr double kBytesAtOnce = 64e6;
  return std::max<int64_t>(
      1, std::llround(kBytesAtOnce / footprint(batch.positions()) / static_cast<double>(batch.size())));
}

std::vector<Exhibit> CompoundPcfg::exhibits() const {
  const Tensor words = grammar(prior().mean().squeeze(0)).emission.slice(0, sizes_.nonterminals).exp();
  return {{Exhibit::Kind::Probabilities, "Words by symbol, at the prior's mean", words, "symbol", sizes_.nonterminals}};
}

ModelSpec CompoundPcfg::spec() {
  return {
      .name = "compound-pcfg",
      .summary = "neural grammar whose rules depend on a Gaussian latent of each sentence",
      .modalities = {Modality::Text},
      .options = joined({width_options(), GrammarModel::symbol_options(1), latent_options(16)}),
      .make =
          [](const DataShape& data, const Options& options) {
            const Sizes sizes{options.integer("latent"), options.integer("nonterminals"),
                              options.integer("preterminals"), options.integer("embedding"), options.integer("hidden")};
            return std::make_shared<CompoundPcfg>(data, sizes, options.flag("learn-prior"));
          },
      .defaults = [](const Options& options) -> Options {
        return {{"lr", "0.002"},
                {"patience", "2"},
                {"max-length", "40"},
                {"kl-annealing", "linear"},
                {"free-bits", "0.25"},
                {"encoder", "lstm"},
                {"guide-embedding", options.text("embedding")},
                {"guide-hidden", options.text("hidden")},
                {"valid-samples", "4"},
                {"eval-samples", "50"}};
      },
      .emits_end = false,
      .script = std::string(embedded_file("models/grammars/compound_pcfg.torchscript")),
  };
}

}  // namespace lvzoo
