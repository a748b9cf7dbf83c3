// The options that belong to no one model or strategy, and their parsed values. `--help` describes each.
#pragma once

#include <lvzoo/core/modality.h>
#include <lvzoo/core/optimizers/optimizer.h>
#include <lvzoo/core/option_table.h>
#include <lvzoo/train/data/read.h>
#include <lvzoo/train/data/topic_words.h>
#include <lvzoo/train/results/score.h>

#include <optional>

namespace lvzoo {

// As in "2of5".
struct Fold {
  int64_t number, count;  // the first is number 1

  static std::optional<Fold> parse(const std::string& text);
};

// Which files.
struct SourceSettings {
  std::string data, valid, test;
  double holdout;
  std::optional<Modality> data_kind;  // the file decides if unset
  std::optional<int64_t> min_count;   // the data decides if unset
  int64_t vocab_size;
  bool no_eos;
  int64_t max_length;
  bool supervised;
  int64_t label_weight;
  int64_t drop_longer;
  std::string fold;
  int64_t window;
};

enum class TokenUnit { Word, Character, Term };
enum class Binarization { Threshold, Dynamic };

// How a file becomes examples. A run passes these on to whatever reads data for it.
struct ReadingSettings {
  bool lowercase;
  TokenUnit tokens;
  std::string text_column, label_column;
  Binarization binarize;
  std::string columns, sequence_column, id_column;
  std::string missing;
  bool no_punctuation;
  std::optional<bool> quotes;
  std::string column_types, inputs, time_column;
  std::optional<bool> has_header;
  Decimal decimal;
  LevelCase level_case;
  bool split_words;
  std::string plain_lines;
  bool allow_grey;
  StopWords stop_words;
  bool omits_unknown_words;

  // Whether words outside the vocabulary are left out, and not read as <unk>.
  bool omits_words() const { return omits_unknown_words || stop_words != StopWords::None; }
};

enum class Schedule { Constant, Cosine };

struct TrainingSettings {
  int64_t epochs;
  double max_seconds;
  int64_t patience;
  double patience_share;
  int64_t batch_size;
  UpdateRule optimizer;
  double lr, guide_lr;
  Schedule schedule;
  double average;
  double weight_decay;
  double clip;
  std::optional<int64_t> restarts;  // the data decides if unset
  std::string init, init_assignments;
  int64_t init_epochs;
  bool frozen;
  bool audit;
  double checkpoint_seconds;
  int64_t steps, log_every;  // 0 for no limit, and for a row after each epoch
  std::string audit_with;
  double l1_penalty;

  bool counts_in_steps() const { return steps > 0 || log_every > 0; }
  Criterion criterion() const { return frozen ? Criterion::NegativeElbo : Criterion::Nll; }
};

enum class KlAnnealing { None, Linear, Cyclical };

// Remedies for an unused latent.
struct CollapseSettings {
  KlAnnealing kl_annealing;
  double anneal_epochs;
  int64_t autoencoder_epochs;
  double free_bits;
  int64_t encoder_updates, encoder_epochs;
  // Declared by the models that have a decoder to drop from, and 0 for the rest.
  double word_dropout, unit_dropout;
};

enum class EvaluatorChoice { Auto, Exact, Importance, Refit, Ais, Bound, Particles };

struct ScoringSettings {
  EvaluatorChoice evaluator;
  int64_t eval_samples, valid_samples;
  int64_t ais_steps, ais_chains;
  bool always_anneal;
  int64_t refit_steps;
  bool gaps;
  double score_tolerance;
  std::optional<bool> standard_errors;
};

enum class Precision { Float32, Float64, Bfloat16 };

// The seed, and where and how to compute.
struct MachineSettings {
  int64_t seed;
  int64_t threads;
  std::string device;
  Precision precision;
};

struct RunSettings {
  SourceSettings source;
  ReadingSettings reading;
  TrainingSettings training;
  CollapseSettings collapse;
  ScoringSettings scoring;
  MachineSettings machine;
  std::optional<int64_t> samples;  // for each example in a step, if the strategy declares --samples

  // Options that are not given take their defaults. A bad value throws an InputError.
  static RunSettings parse(const Options& options);
};

// The length of a run for schedules and warm-ups, where no budget says.
constexpr int64_t kUsualEpochs = 100;
constexpr int64_t kUsualPatience = 20;

// What --epochs and --patience default to under a budget in seconds or in steps.
Options no_epoch_limits();

std::vector<Option> source_options();
std::vector<Option> reading_options();
std::vector<Option> training_options();
std::vector<Option> collapse_options();
std::vector<Option> scoring_options();
std::vector<Option> machine_options();

// What the commands that write a folder or a file have in common.
struct OutputSettings {
  std::string out;
  bool force;
  std::string command;  // the shell line, to be stored; the command line passes it
};
const OptionTable<OutputSettings>& output_table();

}  // namespace lvzoo
