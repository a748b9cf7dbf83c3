#include "tests/support/tiny.h"

#include <lvzoo/core/optimizers/optimizer.h>
#include <lvzoo/train/store/tensors.h>

namespace lvzoo::testing {
namespace {

// Walks the tree of possible draws depth first, one leaf for each pass.
class Odometer : public Random {
 public:
  Odometer() : Random(0) {}

  Tensor bits(const Tensor& logits, torch::IntArrayRef shape) override {
    const Tensor on = logits.detach().expand(shape).flatten();
    return choose(torch::stack({(-on).sigmoid(), on.sigmoid()}, 1)).view(shape).to(logits.dtype());
  }
  Tensor category(const Tensor& logits, torch::IntArrayRef shape) override {
    const Tensor chances = logits.detach().expand(shape).reshape({-1, shape.back()}).softmax(1);
    return indicators(choose(chances), shape.back(), logits.options()).view(shape);
  }

  double probability() const { return probability_; }
  bool advance() {
    while (!digits_.empty() && ++digits_.back().first == digits_.back().second) digits_.pop_back();
    next_ = 0;
    probability_ = 1;
    return !digits_.empty();
  }

 private:
  Tensor choose(const Tensor& chances) {
    std::vector<int64_t> choices;
    for (int64_t site = 0; site < chances.size(0); ++site) {
      const Tensor possible = chances[site].nonzero();
      if (next_ == digits_.size()) digits_.emplace_back(0, possible.size(0));
      choices.push_back(possible[digits_[next_++].first].item<int64_t>());
      probability_ *= chances.accessor<double, 2>()[site][choices.back()];
    }
    return torch::tensor(choices);
  }

  std::vector<std::pair<int64_t, int64_t>> digits_;  // value and base
  size_t next_ = 0;
  double probability_ = 1;
};

using Spans = std::vector<int64_t>;

std::vector<Spans> every_tree(int64_t start, int64_t end, int64_t branching, int64_t symbols) {
  std::vector<Spans> trees;
  for (int64_t symbol = 0; symbol < (end - start == 1 ? symbols : branching); ++symbol) {
    if (end - start == 1) trees.push_back({start, end, symbol});
    for (int64_t split = start + 1; split < end; ++split) {
      for (const Spans& left : every_tree(start, split, branching, symbols)) {
        for (const Spans& right : every_tree(split, end, branching, symbols)) {
          trees.push_back({start, end, symbol});
          trees.back().insert(trees.back().end(), left.begin(), left.end());
          trees.back().insert(trees.back().end(), right.begin(), right.end());
        }
      }
    }
  }
  return trees;
}

}  // namespace

const Registry& registry() {
  static const Registry built_in = Registry::built_in();
  return built_in;
}

Options tiny_sizes(const std::string& model) {
  const Options all{{"layers", "2,1"},     {"components", "3"},   {"states", "2"},  {"chains", "2"},
                    {"nonterminals", "2"}, {"preterminals", "1"}, {"latent", "2"},  {"embedding", "3"},
                    {"hidden", "4"},       {"variables", "2"},    {"classes", "3"}, {"topics", "3"}};
  Options sizes;
  for (const Option& option : registry().model(model).options) {
    if (all.has(option.name)) sizes.set(option.name, all.text(option.name));
  }
  return sizes;
}

std::vector<std::string> model_names() {
  std::vector<std::string> names;
  for (const ModelSpec& spec : registry().models()) names.push_back(spec.name);
  return names;
}

std::vector<std::string> enumerable_model_names() {
  std::vector<std::string> names = model_names();
  std::erase_if(names, [](const std::string& name) { return name == "lda" || reads_real_sequences(name); });
  return names;
}

bool reads_real_sequences(const std::string& model) {
  const Modality first = registry().model(model).modalities.front();
  return is_sequence(first) && !has_vocabulary(first);
}

Run tiny_run(const std::string& model, const std::string& entry, const Options& options) {
  const Options all = tiny_sizes(model)
                          .with({{"precision", "float64"}, {"guide-embedding", "3"}, {"baseline-hidden", "3"}})
                          .with(options);
  const Setup setup = resolve(registry(), model, entry, all);
  const bool bits = setup.model.modalities.front() == Modality::Bits || setup.options.text("data-kind") == "bits";
  DataShape shape = bits ? DataShape::bits(kBits) : DataShape::text(kWords, kEnd);
  if (reads_real_sequences(model)) shape = DataShape::of(sequences_of(ValueKind::Real), kBits, std::nullopt);
  if (setup.options.flag("no-eos")) shape.end.reset();
  shape.examples = 4;
  shape.tokens = bits ? 0 : 16;
  Run run = Run::build(setup, {}, shape);
  perturb(*run.model, 1);
  if (run.guide) perturb(*run.guide, 2, 0.3);
  run.reset_strategy(shape);
  perturb(*run.strategy, 3);
  return run;
}

void perturb(const torch::nn::Module& module, uint64_t seed, double scale) {
  const torch::NoGradGuard no_gradient;
  Random random(seed);
  for (const Tensor& parameter : module.parameters())
    parameter.add_(random.normal(parameter.sizes(), parameter.options()), scale);
}

Batch sentences(const std::vector<std::vector<int64_t>>& lines) {
  std::vector<Tensor> rows;
  std::vector<int64_t> lengths;
  for (const auto& line : lines) {
    rows.push_back(torch::tensor(line));
    lengths.push_back(std::ssize(line));
  }
  Batch batch = Batch::text(torch::pad_sequence(rows, /*batch_first=*/true), torch::tensor(lengths));
  batch.rows = torch::arange(batch.size());
  batch.first_tokens = batch.lengths.cumsum(0) - batch.lengths;
  return batch;
}

Batch tiny_batch(const Model& model) {
  if (model.data().modality == Modality::Text) return sentences({{2, 3, kEnd}, {3, kEnd}, {0, 2, 2, 3, kEnd}});
  if (is_sequence(model.data().modality)) {
    Batch batch = Batch::sequences(1 + Random(9).normal({3, 5, kBits}, torch::kDouble), torch::tensor({3, 1, 5}));
    batch.rows = torch::arange(3);
    batch.first_tokens = batch.lengths.cumsum(0) - batch.lengths;
    return batch;
  }
  return {.x = torch::tensor({{1.0, 0.0, 1.0}, {0.0, 0.0, 1.0}, {1.0, 1.0, 0.0}}, model.tensor_options()),
          .rows = torch::arange(3)};
}

Tensor gradient(const Tensor& value, const std::vector<Tensor>& parameters) {
  return torch::flatten_dense_tensors(gradients_of(value, parameters));
}

std::vector<Tensor> model_and_guide(const Run& run) {
  std::vector<Tensor> parameters = run.model->parameters();
  if (run.setup.uses_guide()) std::ranges::copy(run.guide->parameters(), std::back_inserter(parameters));
  return parameters;
}

double distance(const Tensor& a, const Tensor& b) { return (a - b).abs().max().item<double>(); }

Latents every_latent(const Model& model, const Batch& one) {
  const LatentSpace& space = model.latent();
  if (space.kind == LatentKind::Tree) {
    const int64_t branching = model.posterior(one)->potentials()[1].size(0);
    std::vector<Tensor> trees;
    for (const Spans& tree : every_tree(0, one.x.size(1) - 1, branching, space.units()))
      trees.push_back(torch::tensor(tree).view({1, -1, 3}));
    return {torch::stack(trees)};
  }
  const bool bits = space.kind == LatentKind::Bits;
  const int64_t base = bits ? 2 : space.sizes.back();
  const int64_t sites = bits                                 ? space.units()
                        : space.kind == LatentKind::Category ? 1
                                                             : space.sizes[0] * one.positions();
  const Tensor digits = torch::cartesian_prod(std::vector<Tensor>(sites, torch::arange(base))).view({-1, 1, sites});
  if (bits) return torch::split_with_sizes_copy(digits.to(torch::kDouble), space.sizes, 2);
  const Tensor z = indicators(digits, base, model.tensor_options());
  if (space.kind == LatentKind::Categories) return {z};
  return {space.kind == LatentKind::Chains ? z.unflatten(2, {space.sizes[0], -1}) : z.squeeze(2)};
}

Batch row_of(const Batch& batch, int64_t row) { return batch.select(torch::tensor({row})); }

Tensor expectation(const std::function<Tensor(Random&)>& experiment) {
  Odometer odometer;
  Tensor sum = torch::zeros({}, torch::kDouble);
  do {
    const Tensor result = experiment(odometer);
    if (odometer.probability() > 0) sum = sum + odometer.probability() * result;
  } while (odometer.advance());
  return sum;
}

Listing listing(const Run& run, const Batch& one) {
  const Latents all = every_latent(*run.model, one);
  const Tensor log_p = run.model->log_joint(one, all).squeeze(1);
  const Tensor log_q = total(run.guide->forward(one)->log_prob(all)).squeeze(1);
  const Tensor possible = log_p.isfinite() | log_q.isfinite();
  return {log_p.index({possible}), log_q.index({possible})};
}

Tensor brute_force_bound(const Run& run, const Batch& batch, int64_t samples) {
  std::vector<Tensor> bounds;
  for (int64_t row = 0; row < batch.size(); ++row) {
    const auto [log_p, log_q] = listing(run, row_of(batch, row));
    const Tensor tuples =
        torch::cartesian_prod(std::vector<Tensor>(samples, torch::arange(log_p.size(0)))).view({-1, samples});
    const Tensor value = (log_p - log_q).index({tuples}).logsumexp(1) - std::log(samples);
    bounds.push_back((log_q.index({tuples}).sum(1).exp() * value).sum());
  }
  return torch::stack(bounds);
}

Tensor expected_gradient(const Run& run, const Batch& batch, const std::vector<Tensor>& parameters, double kl_weight,
                         double progress) {
  // One step first, so that moving baselines hold something; every draw then starts from that same state.
  Random first(1);
  run.strategy->objective({*run.model, run.guide.get(), batch, first});
  const NamedTensors state = cloned(named_tensors(*run.strategy, ""));
  return expectation([&](Random& random) {
    copy_tensors(state, named_tensors(*run.strategy, ""), "state");
    const Step step{*run.model, run.guide.get(), batch, random, 1, 0, kl_weight, /*rescale=*/false, nullptr, progress};
    return gradient(run.strategy->objective(step).surrogate, parameters);
  });
}

}  // namespace lvzoo::testing
