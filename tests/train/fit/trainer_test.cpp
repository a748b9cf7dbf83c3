#include <lvzoo/core/error.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/fit/remedies.h>
#include <lvzoo/train/store/tensors.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/format.h>

#include "tests/support/library.h"
#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinAbs;

namespace {

std::string flags_of(const Options& options) {
  std::string flags;
  for (const auto& [name, value] : options.values()) flags += fmt::format(" --{} {}", name, value);
  return flags;
}

// Two kinds of example that share nothing, so that any latent has something to explain.
std::string two_kinds(Library& lvzoo, const std::string& model, int count) {
  if (reads_real_sequences(model)) {
    std::string rows = "series,a,b\n";
    Random random(count);
    for (int i = 0; i < 3 * count; ++i)
      rows += fmt::format("{},{},{}\n", i / 3, i / 3 % 2 + 0.2 * random.unit(), 0.2 * random.unit() - i / 3 % 2);
    return lvzoo.write(fmt::format("data{}.csv", count), rows) + " --sequence-column series";
  }
  const bool bits = registry().model(model).modalities.front() == Modality::Bits;
  const std::vector<std::string> kinds =
      bits             ? std::vector<std::string>{"1 1 1 0 0 0\n", "0 0 0 1 1 1\n", "1 1 0 0 0 0\n"}
      : model == "lda" ? std::vector<std::string>{"a a b b a b a b a b\n", "c d d c d d c d\n", "a b a b b a\n"}
                       : std::vector<std::string>{"a a b b\n", "c d d\n", "a b\n"};
  std::string lines;
  for (int i = 0; i < count; ++i) lines += kinds[i % 5 % 3];
  return lvzoo.write(fmt::format("data{}.txt", count), lines);
}

}  // namespace

TEST_CASE("every pair in the registry improves a held-out score or says why it is refused") {
  const std::string model = GENERATE(from_range(model_names()));
  Library lvzoo;
  const Options sizes =
      only(tiny_sizes(model).with({{"latent", "1"}, {"layers", "2"}}), registry().model(model).options);
  const std::string common = fmt::format(
      "--model {}{} --data {} --valid {} --lr 0.05 --guide-lr 0.02 --batch-size 20 --guide-embedding 4 --eval-samples "
      "5 ",
      model, flags_of(sizes), two_kinds(lvzoo, model, 40), two_kinds(lvzoo, model, 5));
  // These start at the unigram fit, and gain only once their symmetry breaks.
  const int epochs = model == "mixture" || model == "gaussian-bow" || model == "lda" || model == "linear-gaussian" ? 80
                     : model == "factorial-hmm"                                                                    ? 60
                                                                                                                   : 15;
  const auto before = lvzoo
                          .train("before", common + (refusal(registry(), model, "exact", sizes)
                                                         ? "--epochs 0"
                                                         : "--inference exact --epochs 0"))["valid"]["nll"]
                          .get<double>();
  for (const StrategySpec& strategy : registry().strategies()) {
    CAPTURE(model, strategy.name);
    const std::string flags = fmt::format("{}--epochs {} --patience 0 --inference {}", common, epochs, strategy.name);
    if (const Refusal reason = refusal(registry(), model, strategy.name, sizes)) {
      CHECK_THROWS_WITH(lvzoo.train(strategy.name, flags),
                        ContainsSubstring(*reason) && ContainsSubstring("These can: "));
      continue;
    }
    CHECK(lvzoo.train(strategy.name, flags)["valid"]["nll"].get<double>() < before - 0.05);
  }
}

TEST_CASE("a run paused in mid-epoch resumes to the same bits, under every strategy") {
  std::vector<std::pair<std::string, std::string>> cases{
      {"hmm", "em:stepwise"},
      {"hmm", "em:restarts=2:patience=5"},
      {"factorial-hmm", "gibbs"},
      {"lda", "gibbs"},
      {"lda", "vb:stepwise"},
      {"lda", "iwae"},
      {"linear-gaussian", "em"},
      {"vrnn", "fivo"},
      {"deep-markov", "jsa"},
      {"crnnlm", "reparam:encoder-updates=1"},
      {"vae", "semi-amortized:encoder=none"},
      {"sbn", "rws:optimizer=sgd:schedule=cosine:clip=1:weight-decay=0.1:l1-penalty=0.001"}};
  for (const StrategySpec& strategy : registry().strategies()) {
    const auto fits = [&](const std::string& model) {
      return !refusal(registry(), model, strategy.name, tiny_sizes(model));
    };
    cases.emplace_back(fits("sbn") ? "sbn" : fits("vae") ? "vae" : "hmm", strategy.name);
  }
  for (const auto& [model, entry] : cases) {
    CAPTURE(model, entry);
    Library lvzoo;
    const std::string flags = fmt::format(
        "--model {}{} --inference {} --data {} --valid {} --batch-size 2 --epochs 3 --kl-annealing linear "
        "--eval-samples 4 --refit-steps 3 --restarts 1",
        model, flags_of(tiny_sizes(model)), entry, two_kinds(lvzoo, model, 7), two_kinds(lvzoo, model, 3));
    const Json whole = lvzoo.train("whole", flags);
    lvzoo.pause_after(3);
    REQUIRE_THROWS_AS(lvzoo.train("broken", flags), Paused);
    lvzoo.pause_after(5);
    REQUIRE_THROWS_AS(lvzoo.resume("broken"), Paused);
    CHECK(lvzoo.resume("broken")["valid"] == whole["valid"]);
    CHECK(lvzoo.read("broken/model.safetensors") == lvzoo.read("whole/model.safetensors"));
    const NamedTensors state = read_tensors(lvzoo / "whole/checkpoint.safetensors").tensors;
    for (const auto& [name, tensor] : read_tensors(lvzoo / "broken/checkpoint.safetensors").tensors)
      CHECK(tensor.equal(state.at(name)));
    auto rows = std::pair(lvzoo.metrics("whole"), lvzoo.metrics("broken"));
    for (Json& row : rows.first) row.erase("seconds");
    for (Json& row : rows.second) row.erase("seconds");
    CHECK(rows.first == rows.second);
  }
}

TEST_CASE("a finished run is left alone, or extended to the bits of a longer one") {
  Library lvzoo;
  const std::string flags = "--model sbn --layers 4 --inference nvil --data bars --batch-size 200 --epochs ";
  const Json first = lvzoo.train("short", flags + "2");
  const auto written = std::filesystem::last_write_time(lvzoo / "short/result.json");
  CHECK(lvzoo.resume("short") == first);
  CHECK(std::filesystem::last_write_time(lvzoo / "short/result.json") == written);
  CHECK(lvzoo.resume("short", "--epochs 4")["epochs"] == 4);
  lvzoo.train("long", flags + "4");
  CHECK(lvzoo.read("short/model.safetensors") == lvzoo.read("long/model.safetensors"));
}

TEST_CASE("the total time covers validation, and goes on over a resumed run") {
  Library lvzoo;
  const Json first =
      lvzoo.train("run", "--model sbn --layers 4 --inference exact --data bars --epochs 30 --patience 0");
  const double total = first["total_seconds"];
  CHECK(total > first["train_seconds"].get<double>());
  const Json second = lvzoo.resume("run", "--epochs 31");
  CHECK(second["total_seconds"].get<double>() > second["train_seconds"].get<double>());
}

TEST_CASE("validation samples where an exact score is dear, and the final score stays exact") {
  Library lvzoo;
  const auto kinds = [&](const std::string& flags) {
    const Json result = lvzoo.train("run", flags + " --force true --data bars --batch-size 200 --epochs 1");
    CHECK(result["valid"]["nll_kind"] == "exact");
    return lvzoo.metrics("run").back()["valid_nll_kind"];
  };
  CHECK(kinds("--model sbn --layers 12 --inference rws") == "exact");
  CHECK(kinds("--model sbn --layers 13 --inference rws") == "importance");
  CHECK(kinds("--model sbn --layers 13 --inference rws --evaluator exact") == "exact");
  CHECK(kinds("--model sbn --layers 13 --inference gibbs") == "exact");
  CHECK(kinds("--model vae --latent 1 --hidden 4 --inference reparam") == "importance");
}

TEST_CASE("a dear validation is made less often, and a resumed run keeps its pace") {
  Library lvzoo;
  const std::string flags = "--model sbn --layers 12 --inference reinforce --data digits --patience 0 --epochs ";
  const auto epochs_of = [&](const std::string& run) {
    std::vector<int64_t> epochs;
    for (const Json& row : lvzoo.metrics(run)) epochs.push_back(row["epoch"]);
    return epochs;
  };
  const Json whole = lvzoo.train("whole", flags + "40");
  const std::vector<int64_t> epochs = epochs_of("whole");
  CHECK(epochs.size() < 20);
  CHECK(epochs.back() == 40);
  for (size_t i = 1; i < epochs.size(); ++i) CHECK(epochs[i] <= std::max(epochs[i - 1] + 1, epochs[i - 1] * 4 / 3));

  lvzoo.train("resumed", flags + "23");
  CHECK(lvzoo.resume("resumed", "--epochs 40")["test"]["nll"] == whole["test"]["nll"]);
  CHECK(epochs_of("resumed") == epochs);

  lvzoo.train("cheap", "--model sbn --layers 4 --inference reinforce --data digits --patience 0 --epochs 40");
  CHECK(epochs_of("cheap").size() == 40);
}

TEST_CASE("a closed-form checkpoint holds the weights twice and the counts once") {
  Library lvzoo;
  lvzoo.train(
      "run", "--model hmm --states 5 --inference em:acceleration=none --epochs 2 --data " + two_kinds(lvzoo, "hmm", 7));
  const auto floats_in = [&](const std::string& file) {
    int64_t count = 0;
    for (const auto& [name, tensor] : read_tensors(lvzoo / file).tensors)
      count += tensor.is_floating_point() ? tensor.numel() : 0;
    return count;
  };
  CHECK(floats_in("run/checkpoint.safetensors") == 3 * floats_in("run/model.safetensors"));
}

TEST_CASE("evaluation never changes training, and the seed does") {
  Library lvzoo;
  const std::string flags =
      "--model sbn --layers 30 --inference reinforce --data bars --batch-size 200 --epochs 2 --eval-samples 2 "
      "--ais-steps 5 ";
  const auto last_objective = [&](const std::string& run, const std::string& more) {
    lvzoo.train(run, flags + more);
    return lvzoo.metrics(run).back()["train_objective"].get<double>();
  };
  const double plain = last_objective("a", "");
  CHECK(last_objective("b", "--valid-samples 3 --audit") == plain);
  CHECK(last_objective("c", "--seed 1") != plain);
  CHECK(lvzoo.metrics("b").back()["guide_variance"].get<double>() > 0);
}

TEST_CASE("early stopping keeps the best weights, and a time budget ends a run") {
  Library lvzoo;
  const Json result =
      lvzoo.train("run", "--model mixture --components 2 --inference exact --patience 2 --lr 0.1 --data " +
                             lvzoo.write("a.txt", "a a\nb b\n") + " --valid " + lvzoo.write("b.txt", "a b x\n"));
  CHECK(result["stopped"] == "patience");
  CHECK(result["epochs"] == result["best_epoch"].get<int64_t>() + 2);
  CHECK(result["valid"]["nll"] == lvzoo.metrics("run")[result["best_epoch"].get<size_t>() - 1]["valid_nll"]);

  const Json timed = lvzoo.train("timed", "--model sbn --layers 3 --inference rws --data bars --max-seconds 0.2");
  CHECK(timed["stopped"] == "max-seconds");
  CHECK(timed["train_seconds"].get<double>() >= 0.2);
}

TEST_CASE("KL annealing warns, and leaves patience alone, under a strategy with no KL term") {
  for (const std::string strategy : {"exact", "em", "gibbs", "mean-field", "rloo"}) {
    CAPTURE(strategy);
    Library lvzoo;
    const Json result = lvzoo.train("run",
                                    "--model mixture --components 2 --patience 2 --lr 0.1 --epochs 20 --kl-annealing "
                                    "linear --anneal-epochs 50 --inference " +
                                        strategy + " --data " + lvzoo.write("a.txt", "a a\nb b\n") + " --valid " +
                                        lvzoo.write("b.txt", "a b x\n"));
    const bool has_kl_term = strategy == "rloo";
    CHECK(result["stopped"] == (has_kl_term ? "epochs" : "patience"));
    CHECK((lvzoo.notes().find("have no effect") == std::string::npos) == has_kl_term);
  }
}

TEST_CASE("a frozen model stays as it is while its guide improves") {
  Library lvzoo;
  const Json start = lvzoo.train("start", "--model sbn --layers 5 --inference exact --data bars --epochs 5");
  const Json fitted = lvzoo.train("fitted", "--init start --freeze model --inference enumerate --data bars --epochs 4");
  CHECK(fitted["test"]["nll"] == start["test"]["nll"]);
  CHECK(lvzoo.metrics("fitted").back()["valid_elbo"] > lvzoo.metrics("fitted").front()["valid_elbo"]);

  const Json score = lvzoo.eval("fitted", "--data bars --gaps");
  const Json& gaps = score["gaps"];
  CHECK(gaps["kind"] == "exact");
  CHECK_THAT(gaps["total"].get<double>(), WithinAbs(-score["nll"].get<double>() - score["elbo"].get<double>(), 1e-4));
  CHECK(gaps["approximation"].get<double>() > 0);
  CHECK(gaps["amortization"].get<double>() > 0);
  for (const std::string evaluator : {"importance", "refit --refit-steps 100", "ais --ais-steps 30"}) {
    CHECK_THAT(lvzoo.eval("start", "--data bars --evaluator " + evaluator)["nll"].get<double>(),
               WithinAbs(score["nll"].get<double>(), 0.1));
  }
}

TEST_CASE("a mixture's family holds its posterior, so its whole gap is amortization") {
  Library lvzoo;
  lvzoo.train("run", "--model mixture --components 3 --inference enumerate --data bars --epochs 2");
  const Json gaps = lvzoo.eval("run", "--data bars --gaps")["gaps"];
  CHECK(gaps["approximation"].get<double>() < 0.01 * gaps["total"].get<double>() + 1e-4);
}

TEST_CASE("a q equal to the prior is reported as collapsed") {
  Library lvzoo;
  lvzoo.train(
      "run",
      "--model vae --latent 3 --hidden 4 --inference reparam --data bars --epochs 1 --eval-samples 5 --ais-steps 5");
  TensorFile weights = read_tensors(lvzoo / "run/model.safetensors");
  for (const auto& [name, tensor] : under_prefix(weights.tensors, "guide.head.")) tensor.zero_();
  write_tensors(lvzoo / "run/model.safetensors", weights);
  const Json score = lvzoo.eval("run", "--data bars");
  CHECK(score["kl"] == 0);
  CHECK(score["active_units"] == 0);
  CHECK(score["collapsed"] == true);
  CHECK_THAT(lvzoo.notes(), ContainsSubstring("posterior collapse"));
}

TEST_CASE("the remedies follow their schedules, and free bits put a floor under the KL term") {
  const auto remedies = [](const Options& options) { return Remedies(RunSettings::parse(options).collapse); };
  CHECK(remedies({}).kl_weight(0) == 1);
  const Remedies cycles = remedies({{"kl-annealing", "cyclical"}, {"anneal-epochs", "2"}, {"autoencoder-epochs", "1"}});
  for (const auto& [epochs, weight] : std::map<double, double>{{0.5, 0}, {2, 0.5}, {4, 1}, {5.5, 0.25}})
    CHECK(cycles.kl_weight(epochs) == weight);

  // Below the floor, the KL term costs nothing: the gradient is that of the reconstruction alone.
  const Run run = tiny_run("vae", "reparam");
  const Batch batch = tiny_batch(*run.model);
  const auto guide_gradient = [&](const std::string& free_bits, double kl_weight) {
    Random random(1);
    const Step step{*run.model, run.guide.get(), batch, random, 0, 0, kl_weight};
    return gradient(remedies({{"free-bits", free_bits}}).with_free_bits(run.strategy->objective(step), step),
                    run.guide->parameters());
  };
  CHECK(distance(guide_gradient("100", 1), guide_gradient("0", 0)) < 1e-12);
  CHECK(distance(guide_gradient("1e-9", 1), guide_gradient("0", 1)) < 1e-12);
  CHECK(distance(guide_gradient("0", 1), guide_gradient("0", 0)) > 0.01);
}

TEST_CASE("a warm start takes over another run's clusters") {
  Library lvzoo;
  const std::string data = " --data sentences --components 3";
  const Json teacher = lvzoo.train("teacher", "--model mixture --inference em --restarts 2" + data);
  const Json student =
      lvzoo.train("student",
                  "--model rnnlm-mixture --embedding 8 --hidden 8 --lr 0.02 --inference exact --epochs "
                  "3 --init-epochs 2 --init-assignments teacher" +
                      data);
  CHECK(student["test"]["many_to_one"].get<double>() > teacher["test"]["many_to_one"].get<double>() - 0.05);
  CHECK_THROWS_AS(lvzoo.train("wrong", "--model hmm --inference em --data sentences --init-assignments teacher"),
                  InputError);
}

TEST_CASE("a loss that is not finite stops the run and keeps usable weights") {
  Library lvzoo;
  const Json result = lvzoo.train("run", "--model vae --latent 3 --hidden 4 --inference reparam --data bars --lr 1e6");
  CHECK(result["status"] == "failed");
  CHECK_THAT(result["stopped"].get<std::string>(), ContainsSubstring("at step") && ContainsSubstring("--lr"));
  CHECK(lvzoo.eval("run", "--data bars --eval-samples 3")["nll"].is_number());
}
