#include <lvzoo/core/error.h>
#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/inference/likelihood/importance.h>
#include <lvzoo/inference/particles/filter.h>
#include <lvzoo/train/data/parsing/unicode.h>
#include <lvzoo/train/export/self_check.h>
#include <lvzoo/train/export/torchscript.h>
#include <lvzoo/train/scoring/likelihood/evaluator.h>
#include <lvzoo/train/store/files.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/tiny.h"
#include "tests/train/data/scratch.h"

namespace lvzoo::testing {
namespace {

using c10::IValue;
using Catch::Matchers::ContainsSubstring;
using Lines = std::vector<std::string>;

constexpr int64_t kWidth = 6;
constexpr int64_t kRepeats = 24;
constexpr int64_t kSamples = 10;

// Calls that wait to be made on an export, all in one process that is not linked to lvzoo.
class Loader {
 public:
  using Answers = std::span<const IValue>;

  void call(const std::vector<IValue>& call, const std::function<void(const IValue&)>& check) {
    repeat(call, 1, [check](Answers answers) { check(answers.front()); });
  }

  void repeat(const std::vector<IValue>& call, size_t times, const std::function<void(Answers)>& check) {
    checks_.emplace_back([first = calls_.size(), times, check](Answers all) {
      INFO((all[first].isString() ? all[first].toStringRef() : ""));
      check(all.subspan(first, times));
    });
    calls_.insert(calls_.end(), times, c10::ivalue::Tuple::create(call));
  }

  void refuses(const std::vector<IValue>& bad_call, const std::string& message) {
    call(bad_call, [message](const IValue& error) { CHECK_THAT(error.toStringRef(), ContainsSubstring(message)); });
  }

  void run_on(const Run& run) const {
    const Scratch folder;
    const std::vector<char> calls = torch::pickle_save(c10::ivalue::Tuple::create(calls_));
    Lines words{LVZOO_EXPORT_LOADER, folder.write("model.pt", export_torchscript(run)),
                folder.write("calls", {calls.data(), calls.size()}), folder / "answers"};
    std::array<char*, 5> arguments{words[0].data(), words[1].data(), words[2].data(), words[3].data(), nullptr};
    pid_t process = 0;
    int status = -1;
    REQUIRE(posix_spawn(&process, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0);
    waitpid(process, &status, 0);
    REQUIRE(status == 0);
    const std::string bytes = read_file(folder / "answers");
    const std::vector<IValue> answers = torch::pickle_load({bytes.begin(), bytes.end()}).toTupleRef().elements().vec();
    for (const auto& check : checks_) check(answers);
  }

 private:
  std::vector<IValue> calls_;
  std::vector<std::function<void(Answers)>> checks_;
};

struct Exported {
  std::string model;
  std::string inference;
  Options options;
};

std::vector<Exported> every_export() {
  return {
      {"sbn", "exact", {{"layers", "4,3"}}},
      {"sbn", "rws", {{"layers", "3,2"}, {"autoregressive", "true"}}},
      {"sbn", "gibbs", {{"layers", "14,8"}, {"autoregressive", "true"}, {"guide-hidden", "5,4"}, {"activity", "0.2"}}},
      {"mixture", "em", {}},
      {"mixture", "em", {{"data-kind", "bits"}}},
      {"rnnlm-mixture", "exact", {}},
      {"rnnlm-mixture", "exact", {{"shared-net", "true"}}},
      {"hmm", "em", {{"states", "3"}, {"no-eos", "true"}}},
      {"neural-hmm", "vimco", {{"states", "3"}}},
      {"factorial-hmm", "exact", {{"chains", "3"}, {"states", "3"}}},
      {"factorial-hmm", "rws", {{"chains", "8"}, {"states", "3"}}},
      {"factorial-hmm", "rws:guide=factorized", {{"chains", "13"}}},
      {"pcfg", "em", {{"preterminals", "0"}, {"no-eos", "true"}}},
      {"pcfg", "exact", {{"precision", "float64"}}},
      {"neural-pcfg", "exact", {{"preterminals", "3"}}},
      {"compound-pcfg", "reparam", {{"latent", "3"}, {"preterminals", "3"}}},
      {"compound-pcfg", "exact", {{"latent", "1"}, {"preterminals", "3"}}},
      {"gaussian-bow", "exact", {{"latent", "2"}, {"learn-prior", "true"}}},
      {"gaussian-bow", "iwae:guide=planar", {{"latent", "3"}, {"guide-hidden", "4"}}},
      {"crnnlm", "exact", {{"latent", "1"}}},
      {"crnnlm", "flow", {{"latent", "3"}}},
      {"bernoulli-vae", "rloo", {{"latent", "5"}, {"learn-prior", "true"}}},
      {"bernoulli-vae", "arm", {{"latent", "22"}, {"activation", "relu"}}},
      {"categorical-vae", "exact", {{"learn-prior", "true"}, {"activation", "tanh"}}},
      {"categorical-vae", "gumbel", {{"variables", "14"}, {"hidden", "4,5"}}},
      {"lda", "gibbs", {}},
      {"linear-gaussian", "em", {}},
      {"deep-markov", "fivo", {}},
      {"vrnn", "fivo", {}},
      {"vrnn", "iwae", {}},
      {"vae", "reparam", {{"latent", "2"}}},
      {"vae", "semi-amortized", {{"latent", "3"}, {"hidden", "4,5"}, {"learn-prior", "true"}}}};
}

Run built(const Exported& variant, Lines words = {"<unk>", "</s>", "a", "b", "c"}) {
  const Options options = tiny_sizes(variant.model).with({{"guide-embedding", "3"}}).with(variant.options);
  const Setup setup = resolve(registry(), variant.model, variant.inference, options);
  const bool bits = setup.model.modalities.front() == Modality::Bits || setup.options.text("data-kind") == "bits";
  const auto end = setup.options.flag("no-eos") ? std::nullopt : std::optional<std::string>("</s>");
  const bool reals = reads_real_sequences(variant.model);
  const Vocabulary vocabulary = bits || reals ? Vocabulary() : Vocabulary(std::move(words), end);
  Run run = Run::build(setup, vocabulary,
                       reals  ? DataShape::of(sequences_of(ValueKind::Real), 2, std::nullopt)
                       : bits ? DataShape::bits(kWidth)
                              : DataShape::text(vocabulary.size(), vocabulary.end()));
  perturb(*run.model, 1, reals ? 0.1 : 0.7);
  if (run.guide) perturb(*run.guide, 2, 0.2);
  return run;
}

// A run with these probabilities for its tables, as `import` makes it.
Run with_tables(const Exported& variant, const Lines& words, const std::map<std::string, std::vector<double>>& tables) {
  Run run = built({variant.model, variant.inference, variant.options.with({{"precision", "float64"}})}, words);
  const torch::NoGradGuard no_gradient;
  for (const auto& [name, tensor] : named_tensors(*run.model, "")) {
    tensor.copy_(torch::tensor(tables.at(name), torch::kDouble).log().view(tensor.sizes()));
  }
  return run;
}

Batch random_batch(const Run& run, const std::vector<int64_t>& sentence_lengths, Random& random) {
  const int64_t count = std::ssize(sentence_lengths);
  const DataShape& data = run.model->data();
  if (data.modality == Modality::Bits) {
    return Batch::bits(random.uniform({count, kWidth}, run.model->tensor_options()).round());
  }
  Tensor lengths = torch::tensor(sentence_lengths);
  if (!has_vocabulary(data.modality))
    return Batch::sequences(random.normal({count, 32, data.size}, torch::kDouble), lengths);
  if (data.end && !run.setup.model.emits_end) lengths = lengths.clamp_min(2);
  const Tensor tokens = (2 + 3 * random.uniform({count, 32}, torch::kDouble)).to(torch::kLong);
  if (data.end) tokens.scatter_(1, lengths.unsqueeze(1) - 1, *data.end);
  return Batch::text(tokens, lengths);
}

// A call on a batch whose padding holds rubbish.
std::vector<IValue> on_batch(const std::string& method, const Batch& batch) {
  if (!batch.is_sequence()) return {method, batch.x, IValue()};
  return {method, batch.x.where(batch.is_text() ? batch.mask : batch.mask.unsqueeze(2), -99), batch.lengths};
}

Tensor stacked(Loader::Answers answers) {
  std::vector<Tensor> tensors;
  for (const IValue& answer : answers) tensors.push_back(answer.toTensor());
  return torch::stack(tensors);
}

// Whether two sets of independent draws, along the first axis, have the same means within five standard errors.
void check_same_means(const Tensor& found, const Tensor& expected) {
  REQUIRE(found.sizes() == expected.sizes());
  const Tensor error = ((found.var(0) + expected.var(0)) / found.size(0)).sqrt();
  CHECK(((found.mean(0) - expected.mean(0)).abs() / (error + 1e-5)).max().item<double>() < 5);
}

void expect_exact(Loader& loader, const Model& model, const Batch& batch, Random& random) {
  const Tensor scores = model.posterior(batch)->log_partition();
  // The first calls are profiled, and later ones run the optimized graph.
  loader.repeat(on_batch("forward", batch), 3, [scores](Loader::Answers answers) {
    REQUIRE(answers.front().toTensor().sizes() == scores.sizes());
    CHECK((stacked(answers) / scores - 1).abs().max().item<double>() < 1e-4);
  });
  const LatentSpace& space = model.latent();
  Tensor latent = infer(model, batch, nullptr, random).latent;
  if (space.kind == LatentKind::Chains) latent = latent.squeeze(1);
  loader.call(on_batch("infer", batch), [&model, batch, latent](const IValue& answer) {
    const Tensor& found = answer.toTensor();
    REQUIRE(found.sizes() == latent.sizes());
    if (model.latent().kind != LatentKind::Tree) {
      CHECK(distance(found, latent) < 1e-3);
      return;
    }
    // Trees that use the same rules in another order tie.
    const auto score = [&](const Tensor& spans) { return model.log_joint(batch, {spans.unsqueeze(0)}); };
    CHECK(distance(score(found), score(latent)) < 1e-3);
  });
}

void expect_estimated(Loader& loader, const Run& run, const Batch& batch, Random& random) {
  const auto q = run.guide ? run.guide->forward(batch) : nullptr;
  std::vector<Tensor> scores;
  std::vector<Tensor> latents;
  for (int64_t i = 0; i < kRepeats; ++i) {
    scores.push_back(is_scored_by_particles(*run.model)
                         ? particle_estimate(*run.model, batch, q.get(), kSamples, random)
                         : importance_estimate(*run.model, batch, *q, kSamples, random).log_likelihood);
    latents.push_back(infer(*run.model, batch, q.get(), random).latent.to(torch::kDouble));
  }
  std::vector<IValue> forward = on_batch("forward", batch);
  forward.emplace_back(kSamples);
  loader.repeat(forward, kRepeats,
                [scores](Loader::Answers answers) { check_same_means(stacked(answers), torch::stack(scores)); });
  loader.repeat(on_batch("infer", batch), kRepeats, [latents](Loader::Answers answers) {
    check_same_means(stacked(answers).to(torch::kDouble), torch::stack(latents));
  });
}

// The products of pairs of bits, or of pairs of indicators of the first three tokens.
Tensor pair_features(const Batch& batch) {
  const Tensor features = batch.is_text() ? torch::one_hot((batch.x + 1).mul(batch.mask).narrow(1, 0, 3), 6).flatten(1)
                          : batch.x.dim() == 3 ? batch.x.narrow(1, 0, 3).flatten(1)
                                               : batch.x;
  return (features.unsqueeze(1) * features.unsqueeze(2)).to(torch::kDouble);
}

void expect_samples(Loader& loader, const Model& model, Random& random) {
  constexpr int64_t kCount = 1500;
  constexpr int64_t kLongest = 12;
  const Tensor expected = pair_features(model.simulate(kCount, random, {.max_length = kLongest}).batch);
  loader.call({"sample", kCount, kLongest}, [expected](const IValue& answer) {
    if (answer.isTensor()) {
      check_same_means(pair_features(Batch::bits(answer.toTensor())), expected);
      return;
    }
    const auto& parts = answer.toTupleRef().elements();
    CHECK(parts[1].toTensor().max().item<int64_t>() <= int64_t{kLongest});
    check_same_means(pair_features(Batch::text(parts[0].toTensor(), parts[1].toTensor())), expected);
  });
}

void expect_probabilities(Loader& loader, const Batch& batch, const std::vector<double>& expected) {
  loader.call(on_batch("forward", batch), [expected](const IValue& answer) {
    CHECK(distance(answer.toTensor().exp(), torch::tensor(expected, torch::kDouble)) < 1e-12);
  });
}

void expect_latents(Loader& loader, const Batch& batch, const Tensor& expected) {
  loader.call(on_batch("infer", batch), [expected](const IValue& answer) { CHECK(answer.toTensor().equal(expected)); });
}

void expect_ids(Loader& loader, const Run& run, const Lines& lines) {
  const Options& options = run.setup.options;
  const Lines& words = run.vocabulary.words();
  std::vector<std::vector<int64_t>> rows;
  for (const std::string& line : lines) {
    rows.emplace_back();
    for (const std::string& token : tokenize(line, options.flag("lowercase"), options.text("tokens") == "char")) {
      const auto word = std::ranges::find(words, token);
      rows.back().push_back(word == words.end() || token == "</s>" ? 0 : word - words.begin());
    }
    rows.back().push_back(kEnd);
  }
  loader.call({"encode", lines}, [expected = sentences(rows)](const IValue& answer) {
    CHECK(answer.toTupleRef().elements()[0].toTensor().equal(expected.x));
    CHECK(answer.toTupleRef().elements()[1].toTensor().equal(expected.lengths));
  });
}

void expect_text(Loader& loader, const Batch& batch, const Lines& expected) {
  loader.call(on_batch("decode", batch), [expected](const IValue& answer) { CHECK(answer.to<Lines>() == expected); });
}

}  // namespace

TEST_CASE("An export scores, infers and samples as its model does, with LibTorch alone", "[export]") {
  const Exported variant = GENERATE(from_range(every_export()));
  CAPTURE(variant.model, variant.inference, variant.options.values());
  const Run run = built(variant);
  const torch::NoGradGuard no_gradient;
  Random random(3);
  Loader loader;
  for (const std::vector<int64_t>& lengths : {std::vector<int64_t>{1}, {4, 30, 1, 2, 17, 3, 9}}) {
    const Batch batch = random_batch(run, lengths, random);
    if (run.model->exact_is_affordable()) {
      expect_exact(loader, *run.model, batch, random);
    } else {
      expect_estimated(loader, run, batch, random);
    }
  }
  expect_samples(loader, *run.model, random);
  loader.run_on(run);
}

TEST_CASE("The export tests leave out no model", "[export]") {
  const std::vector<Exported> tested = every_export();
  for (const std::string& model : model_names()) CHECK(std::ranges::count(tested, model, &Exported::model) > 0);
}

TEST_CASE("An exported HMM gives the likelihoods known by hand, and refuses bad input", "[export]") {
  const Run run =
      with_tables({"hmm", "exact", {{"no-eos", "true"}}}, {"0", "1"},
                  {{"start", {0.6, 0.4}}, {"transition", {0.7, 0.3, 0.4, 0.6}}, {"emission", {0.9, 0.1, 0.2, 0.8}}});
  const Batch batch = sentences({{0}, {0, 1}, {0, 1, 0}});
  const std::vector<double> known{0.62, 0.209, 0.10893};
  Loader loader;
  expect_probabilities(loader, batch, known);
  for (int64_t row = 0; row < 3; ++row) expect_probabilities(loader, row_of(batch, row), {known[row]});
  loader.refuses({"encode", Lines{"0", "1 2"}}, "lines[1]: '2' is not one of the model's words");
  loader.refuses({"forward", batch.x + 1, batch.lengths}, "tokens must be from 0 to 1");
  loader.refuses({"forward", batch.x, batch.lengths + 1}, "one number from 1 to 3");
  loader.run_on(run);
}

TEST_CASE("In an export, an impossible sentence leaves the others unharmed", "[export]") {
  Loader chain;
  const Batch symbols = sentences({{0, 0, 1}, {1, 0}});
  expect_probabilities(chain, symbols, {0.25, 0});
  expect_latents(chain, symbols, torch::tensor({{0, 0, 1}, {-1, -1, -1}}));
  chain.run_on(with_tables({"hmm", "exact", {{"no-eos", "true"}}}, {"0", "1"},
                           {{"start", {1, 0}}, {"transition", {0.5, 0.5, 0, 1}}, {"emission", {1, 0, 0, 1}}}));

  Loader tree;
  expect_probabilities(tree, sentences({{0, 2}, {0, 0, 2}, {0, 0, 0, 2}, {0, 1, 2}, {2}}), {0.6, 0.144, 0.06912, 0, 0});
  expect_latents(tree, sentences({{0, 2}, {1, 2}, {2}}), torch::tensor({{{0, 1, 0}}, {{-1, -1, -1}}, {{-1, -1, -1}}}));
  tree.run_on(with_tables({"pcfg", "exact", {{"nonterminals", "1"}, {"preterminals", "0"}}}, {"a", "b", "</s>"},
                          {{"root", {1}}, {"phrase_rules", {0.4, 0.6, 0, 0}}, {"word_rules", {}}}));
}

TEST_CASE("Hostile words stay text in an export", "[export]") {
  const Lines words{"<unk>", "</s>", R"(""")", "'''", "</script>", "=1+1", R"(\input)", "{}", {"a\0b", 3}, "É", "é"};
  const std::string line = fmt::format("{}", fmt::join(words.begin() + 2, words.end(), " "));
  const Run run = built({"mixture", "em", {}}, words);
  Loader loader;
  expect_ids(loader, run, {line, "é </s> unheard", ""});
  expect_text(loader, sentences({{2, 3, 4, 5, 6, 7, 8, 9, 10, kEnd}, {kEnd}}), {line, ""});
  loader.run_on(run);
}

TEST_CASE("An export splits and lower-cases text as lvzoo does", "[export]") {
  const std::string tokens = GENERATE("word", "char");
  const Run run = built({"mixture", "em", {{"lowercase", "true"}, {"tokens", tokens}}},
                        {"<unk>", "</s>", "é", "σ", "ж", "i", "𐐨", "ⱥ", "語", "éσж"});
  Loader loader;
  expect_ids(loader, run, {"ÉΣЖ İ\u00A0𐐀\u3000Ⱥ\t語\u2028É", " \u0085é\u200Bσ\x1F語😀 "});
  expect_text(loader, sentences({{2, 8, kEnd}}), {tokens == "word" ? "é 語" : "é語"});
  loader.run_on(run);
}

TEST_CASE("The self-check notices an export that differs from its run", "[export]") {
  const Run run = built({"vae", "reparam", {{"latent", "3"}}});
  const std::string bytes = export_torchscript(run);
  perturb(*run.guide, 5, 0.05);
  CHECK_THROWS_WITH(check_export(run, bytes), ContainsSubstring("forward disagrees with vae"));
}

TEST_CASE("A model with no script is refused by name", "[export]") {
  Run run = built({"hmm", "em", {}});
  run.setup.model.name = "my-model";
  run.setup.model.script.clear();
  CHECK_THROWS_AS(export_torchscript(run), InputError);
  CHECK_THROWS_WITH(export_torchscript(run), ContainsSubstring("my-model has no TorchScript export"));
}

}  // namespace lvzoo::testing
