#include <lvzoo/train/config/settings.h>

#include <algorithm>

namespace lvzoo {

std::vector<Option> source_options() {
  return {Option::text("data", "a file, - for standard input, or digits, bars or sentences"),
          Option::text("valid", "validation file"),
          Option::text("test", "test file, scored once at the end"),
          Option::share("holdout", 0.1, "share of --data kept for validation when there is no --valid"),
          Option::choice("data-kind", {"auto", "bits", "text"}, "for a model that takes both"),
          Option::integer("min-count", 1, 1, "rarer words become <unk>"),
          Option::integer("vocab-size", 0, 0, "most words in the vocabulary; 0 for no limit"),
          Option::flag("no-eos", "do not model where sentences end"),
          Option::integer("max-length", 0, 0, "leave longer sentences out of training; 0 for no limit")};
}

std::vector<Option> reading_options() {
  return {Option::flag("lowercase", "lower-case the text"),
          Option::choice("tokens", {"word", "char"}, "what a token is"),
          Option::text("text-column", "the column or key that holds the text"),
          Option::text("label-column", "the column or key that holds the labels, which only score"),
          Option::choice("binarize", {"threshold", "dynamic"},
                         "how grey levels become bits; dynamic resamples each epoch")};
}

std::vector<Option> training_options() {
  return {
      Option::integer("epochs", 100, 0, "passes over the data"),
      Option::non_negative("max-seconds", 0, "time budget for training, evaluation excluded; 0 for none"),
      Option::integer("patience", 20, 0, "stop after this many epochs with no better validation score; 0 never stops"),
      Option::integer("batch-size", 32, 1, "examples in a step"),
      Option::choice("optimizer", {"adam", "sgd"}, "the update rule"),
      Option::positive("lr", 0.003, "learning rate"),
      Option::non_negative("guide-lr", 0, "learning rate of the guide and the baselines; 0 follows --lr"),
      Option::choice("schedule", {"constant", "cosine"},
                     "how the learning rate changes over the epochs or the time budget"),
      Option::share("average", 0.05,
                    "score and keep an average of the weights over about this share of the steps so far"),
      Option::non_negative("weight-decay", 0, "decoupled weight decay"),
      Option::non_negative("clip", 0, "largest norm of the model's gradient and of the guide's; 0 for no limit"),
      Option::integer("restarts", 1, 1, "train this many times and keep the best, chosen without labels"),
      Option::text("init", "a run whose weights and vocabulary to start from"),
      Option::text("init-assignments", "a run whose posteriors to imitate for the first epochs"),
      Option::integer("init-epochs", 3, 1, "epochs of that imitation"),
      Option::choice("freeze", {"none", "model"}, "model trains the guide alone"),
      Option::flag("audit", "measure the variance of the gradient after every epoch"),
      Option::non_negative("checkpoint-seconds", 60, "longest time between checkpoints")};
}

std::vector<Option> collapse_options() {
  return {Option::choice("kl-annealing", {"none", "linear", "cyclical"}, "how the weight of the KL term rises to 1"),
          Option::positive("anneal-epochs", 3, "length of the rise; a cycle holds the weight at 1 for as long again"),
          Option::integer("autoencoder-epochs", 0, 0, "first epochs with no KL term"),
          Option::non_negative("free-bits", 0, "nats of KL in each latent dimension that cost nothing"),
          Option::integer("encoder-updates", 0, 0, "extra steps of the guide alone after each joint step"),
          Option::integer("encoder-epochs", 3, 1, "first epochs that have those steps")};
}

std::vector<Option> scoring_options() {
  return {Option::choice("evaluator", {"auto", "exact", "importance", "refit", "ais", "bound"},
                         "how log p(x) is found; auto is exact where affordable, else importance"),
          Option::integer("eval-samples", 1000, 1, "samples per example in an importance estimate"),
          Option::integer("valid-samples", 20, 1, "the same, for the validation after each epoch"),
          Option::integer("ais-steps", 500, 1, "temperatures in annealed importance sampling"),
          Option::integer("ais-chains", 16, 1, "its chains per example"),
          Option::integer("refit-steps", 1000, 1, "steps to fit a guide to a frozen model"),
          Option::flag("gaps", "split log p(x) - ELBO into its approximation and amortization gaps")};
}

std::vector<Option> machine_options() {
  Option device{"device", "cpu", "where to compute", "cpu, cuda or cuda:N", [](const std::string& name) {
                  return name == "cpu" || name == "cuda" ||
                         (name.size() == 6 && name.starts_with("cuda:") && name.back() >= '0' && name.back() <= '9');
                }};
  return {Option::integer("seed", 0, 0, "of all random numbers"),
          Option::integer("threads", 0, 0, "threads for each run; 0 shares out the cores"), std::move(device),
          Option::choice("precision", {"float32", "float64", "bf16"},
                         "bf16 speeds up the large products of LSTM training")};
}

}  // namespace lvzoo
