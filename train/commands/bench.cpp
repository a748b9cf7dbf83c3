#include <lvzoo/core/error.h>
#include <lvzoo/train/commands/bench.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/data/read.h>
#include <lvzoo/train/fit/trainer.h>
#include <lvzoo/train/scoring/likelihood/evaluator.h>

#include <fmt/ranges.h>

namespace lvzoo {
namespace {

constexpr int64_t kPasses = 4;
constexpr const char* kImages = "mnist/train-images-idx3-ubyte.gz";
constexpr const char* kNews = "ptb/test.txt";
constexpr const char* kVowels = "vowels/train.csv.gz";

// What a workload takes of its file.
using Excerpt = std::function<Dataset(const Dataset&)>;

struct Workload {
  std::string name;
  std::string model;
  std::string inference;
  std::string file;
  Options options;
  Excerpt excerpt = std::identity();
  bool evaluates = false;
};

// The examples in order, again and again if there are fewer than `count`.
Excerpt first_images(int64_t count) {
  return [count](const Dataset& all) {
    Rows rows(count);
    for (int64_t i = 0; i < count; ++i) rows[i] = i % all.size();
    Dataset data = all.select(rows);
    binarize_once(data);
    return data;
  };
}

Dataset sentence_openings(const Dataset& all) {
  constexpr int64_t kSentences = 640, kWords = 12;
  Dataset data{.name = all.name, .modality = all.modality};
  std::map<int32_t, int32_t> renumbered;
  for (int64_t row = 0; row < all.size() && data.size() < kSentences; ++row) {
    if (all.length(row) < kWords) continue;
    for (const int32_t token : std::span(all.tokens).subspan(all.offsets[row], kWords)) {
      const auto [place, is_new] = renumbered.emplace(token, renumbered.size());
      if (is_new) data.words.push_back(all.words[token]);
      data.tokens.push_back(place->second);
    }
    data.offsets.push_back(std::ssize(data.tokens));
    data.lines.push_back(all.lines[row]);
  }
  return data;
}

Dataset letters_in_one_sequence(const Dataset& all) {
  Dataset data{.name = all.name, .modality = all.modality, .lines = {1}};
  std::map<char, int32_t> numbered;
  for (const int32_t token : all.tokens) {
    for (const char letter : all.words[token]) {
      const auto [place, is_new] = numbered.emplace(letter, numbered.size());
      if (is_new) data.words.emplace_back(1, letter);
      data.tokens.push_back(place->second);
    }
  }
  data.offsets.push_back(std::ssize(data.tokens));
  return data;
}

std::vector<Workload> all_workloads() {
  const Options em{{"tolerance", "0"}, {"restarts", "1"}};
  const Options gaussian =
      em.with({{"emission", "gaussian"}, {"covariance", "diagonal"}, {"precision", "float32"}, {"columns", "c1:c12"}});
  const auto net = [](const char* layers) { return Options{{"layers", layers}, {"batch-size", "24"}}; };
  return {
      {"sbn-small", "sbn", "rws:samples=5", "digits", net("10"), first_images(60'000)},
      {"sbn-reinforce", "sbn", "reinforce", kImages, net("200"), first_images(12'000)},
      {"sbn-rws", "sbn", "rws:samples=5", kImages, net("200,200,200"), first_images(12'000)},
      {"sbn-eval", "sbn", "rws", kImages, {{"layers", "200"}, {"eval-samples", "1000"}}, first_images(400), true},
      {"vae-iwae", "vae", "iwae:samples=5", kImages, {{"batch-size", "100"}}, first_images(12'000)},
      {"mixture-em", "mixture", "em", "yahoo/val.txt", em.with({{"components", "50"}})},
      {"hmm-em", "hmm", "em", kNews, em.with({{"states", "45"}})},
      {"hmm-large", "hmm", "em", kNews, em.with({{"states", "512"}})},
      {"hmm-long", "hmm", "em", kNews, em.with({{"states", "8"}}), letters_in_one_sequence},
      {"neural-hmm", "neural-hmm", "exact", kNews, {{"states", "64"}}},
      {"crnnlm", "crnnlm", "reparam", kNews, {{"hidden", "256"}, {"latent", "32"}}},
      {"pcfg", "pcfg", "exact", kNews, {{"nonterminals", "30"}, {"preterminals", "60"}}, sentence_openings},
      {"gaussian-hmm", "hmm", "em", kVowels, gaussian.with({{"states", "16"}, {"sequence-column", "sequence"}})},
      {"gaussian-mixture", "mixture", "em", kVowels, gaussian.with({{"components", "16"}, {"covariance", "full"}})},
  };
}

// Notes the wall-clock time at which each pass ends, so that nothing the trainer does between passes goes uncounted.
class Laps : public Observer {
 public:
  void epoch(const EpochRecord& /*record*/) override { ends_.push_back(std::chrono::steady_clock::now()); }

  double median_after_the_first() const {
    std::vector<double> seconds;
    for (size_t i = 1; i < ends_.size(); ++i)
      seconds.push_back(std::chrono::duration<double>(ends_[i] - ends_[i - 1]).count());
    if (std::ssize(ends_) < kPasses) throw std::runtime_error("the workload diverged");
    std::ranges::sort(seconds);
    return seconds[seconds.size() / 2];
  }

 private:
  std::vector<std::chrono::steady_clock::time_point> ends_;
};

Dataset read_workload(const Workload& workload, const Setup& setup, const std::filesystem::path& folder) {
  const ReadingSettings reading = RunSettings::parse(setup.options).reading;
  const std::string source = is_built_in(workload.file) ? workload.file : (folder / workload.file).string();
  return workload.excerpt(read_dataset(source, {.modality = possible_modalities(setup, std::nullopt).front(),
                                                .columns = reading.columns,
                                                .sequence_column = reading.sequence_column}));
}

Json measure(const Registry& registry, const Workload& workload, const Options& given) {
  const Options options = workload.options.with({{"epochs", std::to_string(kPasses)}, {"holdout", "0"}})
                              .with(only(given, machine_options()));
  const Setup setup = resolve(registry, workload.model, workload.inference, options);
  const RunSettings settings = RunSettings::parse(setup.options);
  use_threads(settings.machine.threads);
  Laps laps;
  const Splits splits =
      make_splits(read_workload(workload, setup, required(given, "data-dir")), setup, std::nullopt, laps);
  Run run = Run::build(setup, splits.vocabulary, splits.shape);
  if (workload.evaluates) {
    const Evaluator evaluator(run, splits.train, EvaluatorChoice::Auto, settings.scoring.eval_samples);
    Random random = run.random("score");
    for (int64_t pass = 0; pass < kPasses; ++pass) {
      for (const Rows& rows : evaluator.plan()) evaluator.estimate(rows, /*with_q=*/true, random).log_prob.cpu();
      laps.epoch({});
    }
  } else {
    Trainer(run, splits, nullptr, laps, Cluster()).fit([] {});
  }
  const bool text = is_sequence(splits.shape.modality);
  // A grammar does not parse the end symbol.
  const int64_t tokens = setup.model.emits_end ? splits.train.tokens() : splits.train.data().offsets.back();
  const auto items = static_cast<double>(text ? tokens : splits.train.size());
  return {{"workload", workload.name},
          {"per_second", std::round(items / laps.median_after_the_first())},
          {"unit", text ? "tokens" : "examples"}};
}

}  // namespace

void bench(const Registry& registry, const std::vector<std::string>& workloads, const Options& given,
           const std::function<void(const Json&)>& emit) {
  std::vector<std::string> names;
  for (const Workload& workload : all_workloads()) names.push_back(workload.name);
  for (const std::string& name : workloads) {
    if (std::ranges::count(names, name) > 0) continue;
    throw InputError(fmt::format("unknown workload '{}'{}\nThe choices are: {}", name, suggestion(name, names),
                                 fmt::join(names, ", ")));
  }
  for (const Workload& workload : all_workloads()) {
    if (workloads.empty() || std::ranges::count(workloads, workload.name) > 0) emit(measure(registry, workload, given));
  }
}

}  // namespace lvzoo
