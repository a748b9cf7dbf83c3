#include <lvzoo/models/support/error.h>
#include <lvzoo/train/commands/for_cli.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/data/read.h>
#include <lvzoo/train/loop/trainer.h>
#include <lvzoo/train/scoring/evaluator.h>

#include <fmt/ranges.h>

namespace lvzoo {
namespace {

constexpr int64_t kPasses = 4;
constexpr const char* kImages = "mnist/train-images-idx3-ubyte.gz";
constexpr const char* kVowels = "vowels/train.csv.gz";

struct Workload {
  std::string name;
  std::string model;
  std::string inference;
  std::string file;
  int64_t examples;  // 0 for all
  Options options;
  bool evaluates = false;
};

std::vector<Workload> all_workloads() {
  const Options gaussian{{"emission", "gaussian"}, {"columns", "c1:c12"}, {"tolerance", "0"}};
  return {
      {"sbn-reinforce", "sbn", "reinforce", kImages, 12'000, {{"layers", "200"}, {"batch-size", "24"}}},
      {"sbn-rws", "sbn", "rws:samples=5", kImages, 6'000, {{"layers", "200,200,200"}, {"batch-size", "24"}}},
      {"sbn-eval", "sbn", "rws", kImages, 400, {{"layers", "200"}, {"eval-samples", "1000"}}, true},
      {"mixture-em", "mixture", "em", "yahoo/val.txt", 0, {{"components", "50"}, {"tolerance", "0"}}},
      {"hmm-em", "hmm", "em", "ptb/test.txt", 0, {{"states", "45"}, {"tolerance", "0"}}},
      {"neural-hmm", "neural-hmm", "exact", "ptb/test.txt", 0, {{"states", "64"}}},
      {"crnnlm", "crnnlm", "reparam", "ptb/test.txt", 0, {{"hidden", "256"}, {"latent", "32"}}},
      {"gaussian-hmm", "hmm", "em", kVowels, 0, gaussian.with({{"states", "16"}, {"sequence-column", "sequence"}})},
      {"gaussian-mixture", "mixture", "em", kVowels, 0, gaussian.with({{"components", "16"}, {"covariance", "full"}})},
  };
}

// Notes the wall-clock time at which each pass ends, so that nothing the trainer does between passes goes uncounted.
class Laps : public Observer {
 public:
  void epoch(const Json& /*row*/) override { ends_.push_back(std::chrono::steady_clock::now()); }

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

Dataset read_workload(const Workload& workload, const Recipe& recipe, const std::filesystem::path& folder) {
  const ReadingSettings reading = RunSettings::parse(recipe.options).reading;
  Dataset data =
      read_dataset((folder / workload.file).string(), {.modality = possible_modalities(recipe, std::nullopt).front(),
                                                       .columns = reading.columns,
                                                       .sequence_column = reading.sequence_column});
  if (workload.examples == 0) return data;
  Rows first(std::min(workload.examples, data.size()));
  std::iota(first.begin(), first.end(), 0);
  data = data.select(first);
  binarize_once(data);
  return data;
}

Json measure(const Registry& registry, const Workload& workload, const Options& given) {
  const Options options = workload.options.with({{"epochs", std::to_string(kPasses)}, {"holdout", "0"}})
                              .with(only(given, machine_options()));
  const Recipe recipe = resolve(registry, workload.model, workload.inference, options);
  const RunSettings settings = RunSettings::parse(recipe.options);
  use_threads(settings.machine.threads);
  Laps laps;
  const Splits splits =
      make_splits(read_workload(workload, recipe, required(given, "data-dir")), recipe, std::nullopt, laps);
  Run run = Run::build(recipe, splits.vocabulary, splits.shape);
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
  const auto items = static_cast<double>(text ? splits.train.tokens() : splits.train.size());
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
