#include <lvzoo/core/embedded.h>
#include <lvzoo/core/error.h>
#include <lvzoo/core/json_tensors.h>
#include <lvzoo/core/kernels/structures/topics.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/core/option_sets.h>
#include <lvzoo/models/distributions/dirichlet.h>
#include <lvzoo/models/networks/layers.h>
#include <lvzoo/models/topics/lda.h>

#include <numbers>

namespace lvzoo {
namespace {

// The topics' chances of the words in one batch. Each word's are divided by their largest, so that none underflows.
struct WordChances {
  Tensor words;       // [B, T], as rows of the table
  Tensor table;       // [distinct words, K]
  Tensor log_factor;  // [B]: what the division took away

  WordChances(const Tensor& log_table, const Batch& batch) {
    const Tensor used = batch.x.flatten().bincount({}, log_table.size(1)) > 0;
    words = (used.cumsum(0) - 1).index({batch.x});
    const Tensor columns = log_table.index_select(1, used.nonzero().squeeze(1)).t(), largest = finite_max(columns, 1);
    table = (columns - largest).exp().contiguous();
    log_factor = columns.detach().amax(1).index({words}).where(batch.mask, 0).sum(1, /*keepdim=*/false, torch::kDouble);
  }

  // sum_t log sum_k exp(z_k) p(word_t | k), as [S, B].
  Tensor log_prob(const Tensor& z, const Tensor& mask) const {
    const Tensor chances = torch::embedding(table, words).matmul(z.exp().permute({1, 2, 0})).clamp_min(1e-30);
    return chances.log().where(mask.unsqueeze(2), 0).sum(1).t() + log_factor;
  }
};

// log p(z) = (concentration, -log normalizer) . (z, 1)
Tensor natural_dirichlet(const Tensor& log_concentration) {
  const Tensor concentration = log_concentration.to(torch::kDouble).exp();
  return torch::cat({concentration, -Dirichlet(concentration.unsqueeze(0)).log_normalizer()});
}

class LearnedConcentration : public ExponentialFamily {
 public:
  explicit LearnedConcentration(Tensor log_concentration) : log_concentration_(std::move(log_concentration)) {}

  Tensor natural_parameters() const override { return natural_dirichlet(log_concentration_); }

  void maximize(const Tensor& statistics) override {
    const Tensor concentration = log_concentration_.to(torch::kDouble).exp();
    log_concentration_.copy_(refitted_concentration(concentration, statistics.slice(0, 0, -1) / statistics[-1]).log());
  }

 private:
  Tensor log_concentration_;
};

class MeanFieldBound : public Structure {
 public:
  MeanFieldBound(const Batch& batch, const Tensor& log_table, const Tensor& natural) : potentials_{log_table, natural} {
    const WordChances chances(log_table, batch);
    const Tensor concentration = natural.slice(0, 0, -1);
    const Dirichlet q(kernels::mean_field_proportions({chances.words, batch.lengths, concentration}, chances.table));
    const Tensor mean_log = q.mean_log();
    value_ = chances.log_prob(mean_log.unsqueeze(0), batch.mask).squeeze(0) + (mean_log * concentration).sum(1) +
             natural[-1] + q.exact_entropy();
    proportions_ = q.exact_moments().value().mean;
  }

  Tensor log_partition() const override { return value_; }
  std::vector<Tensor> potentials() const override { return potentials_; }
  std::vector<Tensor> counts() const override { return torch::autograd::grad({value_.sum()}, potentials_); }
  Tensor marginals() const override { return proportions_; }
  Tensor best() const override { return proportions_; }

 private:
  std::vector<Tensor> potentials_;
  Tensor value_, proportions_;
};

ImportedTables read_lda(const Json& tables, int64_t words) {
  const Tensor concentration = read_table(tables, "concentration", {-1});
  if (concentration.min().item<double>() <= 0) throw InputError("every 'concentration' must be above 0");
  const int64_t topics = concentration.size(0);
  return {
      {{"topics", std::to_string(topics)}},
      {{"log_concentration", concentration.log()}, {"emission", read_log_table(tables, "emission", {topics, words})}}};
}

}  // namespace

Lda::Lda(const DataShape& data, int64_t topics, std::optional<double> concentration)
    : Model(data, {LatentKind::Proportions, {topics}}),
      emission_(register_parameter("emission", initial_weights({topics, data.size}, 0.3) + data.frequency.log())) {
  const Tensor initial =
      torch::full({topics}, std::log(concentration.value_or(std::min(0.5, 5.0 / static_cast<double>(topics)))));
  log_concentration_ =
      concentration ? register_buffer("log_concentration", initial) : register_parameter("log_concentration", initial);
  if (!concentration) prior_ = std::make_unique<LearnedConcentration>(log_concentration_);
}

std::shared_ptr<Distribution> Lda::prior_distribution() const {
  return std::make_shared<Dirichlet>(log_concentration_.exp().unsqueeze(0));
}

Terms Lda::log_prior(const Batch& /*batch*/, const Latents& z) const { return prior_distribution()->log_prob(z); }

Tensor Lda::log_likelihood(const Batch& batch, const Latents& z) const {
  return WordChances(emission_.log_softmax(1), batch).log_prob(z.front(), batch.mask).to(z.front().dtype());
}

std::unique_ptr<Structure> Lda::posterior_under(const Batch& batch, const std::vector<Tensor>& log_tables) const {
  return std::make_unique<MeanFieldBound>(batch, log_tables.front(),
                                          prior_ ? log_tables.back() : natural_dirichlet(log_concentration_));
}

// Any order of the words gives the same p(x), and a filter does worst when like words come together, as in a sorted
// bag. So it takes them in the order of t times the golden ratio, modulo 1.
Admixture::Filtered Lda::filter(const Batch& batch, int64_t particles, Random& random) const {
  const torch::NoGradGuard no_gradient;
  const WordChances chances(emission_.log_softmax(1), batch);
  const Tensor turns =
      (torch::arange(batch.positions(), batch.x.options().dtype(torch::kDouble)) * std::numbers::phi).frac();
  const Tensor words = chances.words.gather(1, turns.where(batch.mask, 1).argsort(/*stable=*/true, 1));
  const Tensor uniforms =
      random.uniform({batch.size(), batch.positions(), 3}, emission_.options().dtype(torch::kFloat));
  const auto found =
      kernels::filter_topics({words, batch.lengths, log_concentration_.exp()}, chances.table, particles, uniforms);
  return {found.log_likelihood + chances.log_factor, {found.mean, found.variance}};
}

Simulation Lda::simulate(int64_t count, Random& random, const SimulationSettings& settings) const {
  const torch::NoGradGuard no_gradient;
  const Tensor z = prior_distribution()->sample(count, random).z.front().squeeze(1);
  const Tensor rows = torch::arange(count, z.device()).unsqueeze(1).expand({-1, settings.max_length});
  return {Batch::text_until(random.index(emission_, random.index(z, rows), settings.temperature), data().end),
          {z.unsqueeze(0)}};
}

std::optional<std::string> Lda::why_intractable() const {
  return "the topics of N words have K^N configurations, and no dynamic program sums them";
}

double Lda::footprint(int64_t length) const {
  return 16.0 * static_cast<double>((length + 1) * (latent().units() + 4));
}

std::vector<Exhibit> Lda::exhibits() const {
  return {{Exhibit::Kind::Probabilities, "Topics", emission_.softmax(1), "topic"}};
}

std::optional<Json> Lda::tables() const {
  return Json{{"concentration", to_json(log_concentration_.exp())}, {"emission", probabilities_json(emission_)}};
}

ModelSpec Lda::spec() {
  return {.name = "lda",
          .summary = "latent Dirichlet allocation: topics of documents",
          .modalities = {Modality::Text},
          .options = {Option::integer("topics", 20, 1, "topics that the documents share"),
                      with_fallback(
                          or_auto(Option::positive(
                              "alpha", 1, "concentration of each document's topics; auto learns one for each topic")),
                          kAuto)},
          .make =
              [](const DataShape& data, const Options& options) {
                return std::make_shared<Lda>(
                    data, options.integer("topics"),
                    options.text("alpha") == kAuto ? std::nullopt : std::optional(options.real("alpha")));
              },
          .defaults = [](const Options&) -> Options {
            return {{"tokens", "term"},         {"stop-words", "auto"}, {"unknown-words", "omit"},
                    {"no-eos", "true"},         {"holdout", "0.05"},    {"lr", "0.03"},
                    {"guide-lr", "0.003"},      {"batch-size", "64"},   {"patience", "5"},
                    {"guide-embedding", "128"}, {"smoothing", "0.05"}};
          },
          .read_tables = read_lda,
          .script = std::string(embedded_file("models/topics/lda.torchscript")),
          .is_bag_of_words = true};
}

}  // namespace lvzoo
