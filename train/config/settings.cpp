#include <lvzoo/train/config/settings.h>

#include <regex>

namespace lvzoo {
namespace {

Option device_option() {
  return {"device", "cpu", "where to compute", "cpu, cuda or cuda:N", [](const std::string& name) {
            return name == "cpu" || name == "cuda" ||
                   (name.size() == 6 && name.starts_with("cuda:") && name.back() >= '0' && name.back() <= '9');
          }};
}

const OptionTable<SourceSettings>& source_table() {
  using S = SourceSettings;
  static const OptionTable<S> table{
      {&S::data, Option::text("data", "a file, - for standard input, or digits, bars or sentences")},
      {&S::valid, Option::text("valid", "validation file")},
      {&S::test, Option::text("test", "test file, scored once at the end")},
      {&S::holdout,
       Option::share(
           "holdout", 0.1,
           "share of --data kept for validation when there is no --valid; 0 for a mixture or an HMM of a table")},
      {&S::fold,
       {"fold", "", "test on this part of --data, and train on the rest", "a part such as 2of5",
        [](const std::string& text) { return text.empty() || Fold::parse(text).has_value(); }}},
      {&S::data_kind,
       "data-kind",
       {{"auto", std::nullopt}, {"bits", Modality::Bits}, {"text", Modality::Text}},
       "for a model that takes both"},
      {&S::min_count,
       with_fallback(
           or_auto(Option::integer(
               "min-count", 1, 1,
               "rarer words become <unk>; auto is 2 where held-out text will have many new words, and otherwise 1")),
           kAuto)},
      {&S::vocab_size, Option::integer("vocab-size", 0, 0, "most words in the vocabulary; 0 for no limit")},
      {&S::no_eos, Option::flag("no-eos", "do not model where sentences end")},
      {&S::max_length, Option::integer("max-length", 0, 0, "leave longer sentences out of training; 0 for no limit")},
      {&S::drop_longer,
       Option::integer("drop-longer", 0, 0, "leave longer sentences out of every split; 0 for no limit")},
      {&S::window,
       Option::integer(
           "window", 0, 0,
           "train on pieces of about this many steps of any series that is over four times as long; 0 never cuts")},
      {&S::supervised, Option::flag("supervised", "labels, where present, are the observed component or state")},
      {&S::label_weight, Option::integer("label-weight", 1, 1, "how many times an epoch uses each labelled example")}};
  return table;
}

const OptionTable<ReadingSettings>& reading_table() {
  using S = ReadingSettings;
  static const OptionTable<S> table{
      {&S::lowercase, Option::flag("lowercase", "lower-case the text")},
      {&S::tokens,
       "tokens",
       {{"word", TokenUnit::Word}, {"char", TokenUnit::Character}, {"term", TokenUnit::Term}},
       "what a token is; a term is a word in lower case, with punctuation split off"},
      {&S::stop_words,
       "stop-words",
       {{"none", StopWords::None}, {"auto", StopWords::Auto}, {"english", StopWords::English}},
       "leave out punctuation and the commonest words; auto adds those of English if the text is English"},
      {&S::omits_unknown_words,
       "unknown-words",
       {{"unk", false}, {"omit", true}},
       "what becomes of a word outside the vocabulary; --stop-words always omits it"},
      {&S::text_column, Option::text("text-column", "the column or key that holds the text")},
      {&S::label_column, Option::text("label-column", "the column or key that holds the labels")},
      {&S::binarize,
       "binarize",
       {{"threshold", Binarization::Threshold}, {"dynamic", Binarization::Dynamic}},
       "how grey levels become bits; dynamic resamples each epoch"},
      {&S::columns,
       Option::text("columns",
                    "the columns to model, such as a,b or the range c1:c12; by default all that hold values")},
      {&S::sequence_column, Option::text("sequence-column", "rows with the same value here form one sequence")},
      {&S::id_column, Option::text("id-column", "a column or key that is not modelled, and that infer passes on")},
      {&S::missing, Option::text("missing", "a word or cell that is unobserved, and is summed out")},
      {&S::no_punctuation, Option::flag("no-punctuation", "drop punctuation from a treebank, by its tags")},
      {&S::quotes,
       "quotes",
       {{"auto", std::nullopt}, {"on", true}, {"off", false}},
       "whether \" quotes a cell; auto is on, but refuses a table that would read as well with off"},
      {&S::column_types,
       Option::text("column-types", "for some columns, in place of --emission, as in A=poisson,B=categorical")},
      {&S::inputs, Option::text("inputs", "columns that are conditioned on and not modelled, such as a,b or c1:c12")},
      {&S::time_column,
       Option::text("time-column", "the numbers or dates that order each sequence; none keeps the file's order")},
      {&S::has_header,
       "header",
       {{"auto", std::nullopt}, {"yes", true}, {"no", false}},
       "whether a table's first row names its columns"},
      {&S::decimal,
       "decimal",
       {{"auto", Decimal::Auto}, {"point", Decimal::Point}, {"comma", Decimal::Comma}},
       "the decimal mark of a table"},
      {&S::level_case,
       "level-case",
       {{"auto", LevelCase::Auto}, {"keep", LevelCase::Keep}, {"ignore", LevelCase::Ignore}},
       "whether levels that differ in case are one; auto joins words such as Yes and YES, and refuses codes such as Aa "
       "and AA"},
      {&S::split_words, Option::flag("split-words", "split CoNLL-U words at their spaces, and label them by UPOS")},
      {&S::plain_lines,
       Option::text("plain-lines", "an extension, such as .txt, whose files are never trees or FASTA")},
      {&S::allow_grey, Option::flag("allow-grey", "accept grey levels even where most columns hold only 0 and 1")}};
  return table;
}

const OptionTable<TrainingSettings>& training_table() {
  using S = TrainingSettings;
  static const OptionTable<S> table{
      {&S::epochs, Option::integer("epochs", 10'000, 0, "most passes over the data")},
      {&S::steps, Option::integer("steps", 0, 0, "budget in gradient steps; 0 for none")},
      {&S::log_every,
       Option::integer("log-every", 0, 0,
                       "steps between validations, and between rows of metrics.jsonl; 0 for once an epoch")},
      {&S::max_seconds, Option::limit("max-seconds", 0, "time budget for training, evaluation excluded; 0 for none")},
      {&S::patience, Option::integer("patience", kUsualPatience, 0,
                                     "stop after this many epochs with no better score; 0 never stops")},
      {&S::patience_share,
       Option::share("patience-share", 0.3,
                     "and after at least this share of the epochs up to the best; 0 if --patience is given")},
      {&S::batch_size, Option::integer("batch-size", 32, 1, "examples in a step")},
      {&S::optimizer, "optimizer", {{"adam", UpdateRule::Adam}, {"sgd", UpdateRule::Sgd}}, "the update rule"},
      {&S::lr, Option::positive("lr", 0.003, "learning rate")},
      {&S::guide_lr,
       Option::non_negative("guide-lr", 0, "learning rate of the guide and the baselines; 0 follows --lr")},
      {&S::schedule,
       "schedule",
       {{"constant", Schedule::Constant}, {"cosine", Schedule::Cosine}},
       "how the learning rate changes over the budget"},
      {&S::average,
       Option::share("average", 0.05,
                     "score and keep an average of the weights over about this share of the steps so far")},
      {&S::weight_decay, Option::non_negative("weight-decay", 0, "decoupled weight decay")},
      {&S::l1_penalty,
       Option::non_negative("l1-penalty", 0, "nats an example for each unit of |w| in the model's weight matrices")},
      {&S::clip, Option::limit("clip", 0, "largest norm of the model's gradient and of the guide's; 0 for no limit")},
      {&S::restarts,
       or_auto(Option::integer(
           "restarts", 1, 1,
           "starts, of which the best is kept; auto is 32 for EM on a table or a vocabulary of up to 100, else 1"))},
      {&S::init, Option::text("init", "a run whose weights and vocabulary to start from")},
      {&S::init_assignments,
       Option::text("init-assignments",
                    "a run whose posteriors to imitate for the first epochs; auto fits a mixture; or none")},
      {&S::init_epochs, Option::integer("init-epochs", 3, 1, "epochs of that imitation")},
      {&S::frozen, "freeze", {{"none", false}, {"model", true}}, "model trains the guide alone"},
      {&S::audit, Option::flag("audit", "measure the variance of the gradient at every validation")},
      {&S::audit_with,
       Option::text("audit-with",
                    "other strategies whose gradient variance to measure there, at this run's parameters")},
      {&S::checkpoint_seconds, Option::limit("checkpoint-seconds", 60, "longest time between checkpoints")}};
  return table;
}

const OptionTable<CollapseSettings>& collapse_table() {
  using S = CollapseSettings;
  static const OptionTable<S> table{
      {&S::kl_annealing,
       "kl-annealing",
       {{"none", KlAnnealing::None}, {"linear", KlAnnealing::Linear}, {"cyclical", KlAnnealing::Cyclical}},
       "how the weight of the KL term rises to 1"},
      {&S::anneal_epochs,
       Option::positive("anneal-epochs", 3, "length of the rise; a cycle holds the weight at 1 for as long again")},
      {&S::autoencoder_epochs, Option::integer("autoencoder-epochs", 0, 0, "first epochs with no KL term")},
      {&S::free_bits, Option::non_negative("free-bits", 0, "nats of KL in each latent dimension that cost nothing")},
      {&S::encoder_updates,
       Option::integer("encoder-updates", 0, 0, "extra steps of the guide alone after each joint step")},
      {&S::encoder_epochs, Option::integer("encoder-epochs", 3, 1, "first epochs that have those steps")}};
  return table;
}

const OptionTable<ScoringSettings>& scoring_table() {
  using S = ScoringSettings;
  static const OptionTable<S> table{
      {&S::evaluator,
       "evaluator",
       {{"auto", EvaluatorChoice::Auto},
        {"exact", EvaluatorChoice::Exact},
        {"importance", EvaluatorChoice::Importance},
        {"refit", EvaluatorChoice::Refit},
        {"ais", EvaluatorChoice::Ais},
        {"bound", EvaluatorChoice::Bound},
        {"particles", EvaluatorChoice::Particles}},
       "how log p(x) is found; auto is exact where affordable, particles for trajectories and topics, else importance, "
       "and anneals if that fails its check"},
      {&S::eval_samples, Option::integer("eval-samples", 1000, 1, "samples or particles per example in an estimate")},
      {&S::valid_samples,
       Option::integer("valid-samples", 0, 0,
                       "the same, for each validation; 0 takes 5 to 20, by the sizes of the splits")},
      {&S::ais_steps,
       Option::integer("ais-steps", 500, 1,
                       "temperatures in annealed importance sampling; auto starts with fewer where steps are costly, "
                       "and takes up to four times as many to meet --score-tolerance")},
      {&S::ais_chains, Option::integer("ais-chains", 16, 1, "its chains per example; auto takes at most 4")},
      {&S::always_anneal,
       Option::flag("always-anneal", "under auto, anneal even if importance sampling passes its check")},
      {&S::standard_errors,
       "standard-errors",
       {{"auto", std::nullopt}, {"on", true}, {"off", false}},
       "of a mixture's or an HMM's parameters; auto gives them if they are quick, and no data was held out"},
      {&S::refit_steps, Option::integer("refit-steps", 1000, 1, "steps to fit a guide to a frozen model")},
      {&S::gaps, Option::flag("gaps", "split log p(x) - ELBO into its approximation and amortization gaps")},
      {&S::score_tolerance,
       Option::positive("score-tolerance", 0.01, "the error allowed in an estimated nll, as a share of it")}};
  return table;
}

const OptionTable<MachineSettings>& machine_table() {
  using S = MachineSettings;
  static const OptionTable<S> table{
      {&S::seed, Option::integer("seed", 0, 0, "of all random numbers")},
      {&S::threads, Option::integer("threads", 0, 0, "threads for each run; 0 shares out the cores")},
      {&S::device, device_option()},
      {&S::precision,
       "precision",
       {{"float32", Precision::Float32}, {"float64", Precision::Float64}, {"bf16", Precision::Bfloat16}},
       "bf16 speeds up the large products of LSTM training"}};
  return table;
}

}  // namespace

std::optional<Fold> Fold::parse(const std::string& text) {
  std::smatch parts;
  if (!std::regex_match(text, parts, std::regex("([1-9][0-9]{0,5})of([1-9][0-9]{0,5})"))) return std::nullopt;
  const Fold fold{std::stoll(parts[1]), std::stoll(parts[2])};
  return fold.count > 1 && fold.number <= fold.count ? std::optional(fold) : std::nullopt;
}

RunSettings RunSettings::parse(const Options& options) {
  RunSettings settings{source_table().parse(options),   reading_table().parse(options), training_table().parse(options),
                       collapse_table().parse(options), scoring_table().parse(options), machine_table().parse(options)};
  if (options.has("word-dropout")) settings.collapse.word_dropout = options.real("word-dropout");
  if (options.has("dropout")) settings.collapse.unit_dropout = options.real("dropout");
  if (options.has("samples")) settings.samples = options.integer("samples");
  return settings;
}

Options no_epoch_limits() { return {{"epochs", "1000000"}, {"patience", "0"}}; }

std::vector<Option> source_options() { return source_table().options(); }
std::vector<Option> reading_options() { return reading_table().options(); }
std::vector<Option> training_options() { return training_table().options(); }
std::vector<Option> collapse_options() { return collapse_table().options(); }
std::vector<Option> scoring_options() { return scoring_table().options(); }
std::vector<Option> machine_options() { return machine_table().options(); }

const OptionTable<OutputSettings>& output_table() {
  using S = OutputSettings;
  static const OptionTable<S> table{{&S::out, Option::text("out", "")},
                                    {&S::force, Option::flag("force", "replace --out if it exists")},
                                    {&S::command, Option::text("command", "")}};
  return table;
}

}  // namespace lvzoo
