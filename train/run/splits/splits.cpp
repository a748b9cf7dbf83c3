#include <lvzoo/core/error.h>
#include <lvzoo/train/data/read.h>
#include <lvzoo/train/run/splits/data_notes.h>
#include <lvzoo/train/run/splits/splits.h>

#include <fmt/ranges.h>

namespace lvzoo {
namespace {

constexpr uint64_t kFixedSeed = 20'140'131;

ReadOptions read_options(const ReadingSettings& settings, const ModelSpec& model, const Names& names) {
  if (settings.tokens == TokenUnit::Term && !settings.missing.empty())
    throw InputError("--missing marks a word as it is written, so it needs --tokens word");
  return {.lowercase = settings.lowercase,
          .characters = settings.tokens == TokenUnit::Character,
          .terms = settings.tokens == TokenUnit::Term,
          .text_column = settings.text_column,
          .label_column = settings.label_column,
          .columns = settings.columns,
          .sequence_column = settings.sequence_column,
          .id_column = settings.id_column,
          .missing = settings.missing,
          .allows_missing = model.sums_out_missing,
          .known = names,
          .no_punctuation = settings.no_punctuation,
          .quotes = !settings.quotes   ? Quotes::Auto
                    : *settings.quotes ? Quotes::On
                                       : Quotes::Off,
          .split_words = settings.split_words,
          .plain_lines = settings.plain_lines,
          .allows_grey = settings.allow_grey,
          .column_types = settings.column_types,
          .inputs = settings.inputs,
          .time_column = settings.time_column,
          .decimal = settings.decimal,
          .level_case = settings.level_case,
          .has_header = settings.has_header,
          .are_pictures = settings.binarize == Binarization::Dynamic || settings.allow_grey,
          .tensors_have_inputs = model.conditional,
          .order_of_words_matters = !model.is_bag_of_words};
}

Dataset read_like(const std::string& source, ReadOptions reading, Modality modality, int64_t width, Split split) {
  reading.modality = modality;
  if (!has_vocabulary(modality)) reading.width = width;
  return read_dataset(source, reading, split);
}

// The labels in use, and one more for the end symbol where it needs a state.
std::vector<std::string> labels_in(const Dataset& data, bool per_position, bool with_end) {
  const Labels& labels = per_position ? data.tags : data.labels;
  std::vector<std::string> names;
  for (int32_t id = 0; id < std::ssize(labels.names); ++id) {
    if (std::ranges::find(labels.ids, id) != labels.ids.end()) names.push_back(labels.names[id]);
  }
  if (names.empty()) {
    throw InputError(fmt::format("{}: --supervised found no label among the training examples; {}", data.name,
                                 per_position && has_vocabulary(data.modality)
                                     ? "words take theirs from the UPOS field of CoNLL-U"
                                     : "name their column with --label-column"));
  }
  sort_names(names);
  if (per_position && with_end) names.emplace_back(Vocabulary::kEnd);
  return names;
}

void note_choice_of_epoch(const Splits& splits, Observer& observer) {
  const int64_t labels = splits.valid ? splits.valid->clamped_labels() : 0;
  if (splits.chooses_by_accuracy()) {
    observer.note(
        fmt::format("--supervised: the best epoch is chosen by its accuracy on {} validation labels", labels));
  } else if (std::ssize(splits.train.labelled_rows()) < splits.train.size()) {
    observer.note(
        fmt::format("--supervised: the validation data has {} labels, and {} are needed to choose an epoch by "
                    "accuracy, which can fall as the likelihood rises",
                    labels, Splits::kLabelsForAccuracy));
  }
}

// The share of the tokens whose word is seen once estimates how much of other text will be new words (Good 1953). If
// <unk> stood for none of them, training would only lower its probability, and validation would keep the first epoch.
int64_t usual_min_count(const Dataset& training, Observer& observer) {
  constexpr int64_t kFewestTokens = 10'000;
  constexpr double kNegligibleShare = 0.01;
  std::vector<int64_t> counts(training.words.size());
  for (const int32_t token : training.tokens) ++counts[token];
  const double share = static_cast<double>(std::ranges::count(counts, 1)) / static_cast<double>(training.tokens.size());
  if (std::ssize(training.tokens) < kFewestTokens || share < kNegligibleShare) return 1;
  observer.note("words seen only once become <unk>, so that new words get a probability; --min-count 1 keeps them");
  return 2;
}

Vocabulary vocabulary_without_unknown(const Dataset& training, const RunSettings& settings, Observer& observer) {
  const size_t tokens = training.tokens.size();
  const int64_t min_count = settings.source.min_count.value_or(tokens >= 100'000 ? 5 : tokens >= 10'000 ? 2 : 1);
  TopicWords found = topic_words(training, settings.reading.stop_words, min_count, settings.source.vocab_size,
                                 !settings.source.no_eos);
  observer.note(
      fmt::format("the vocabulary has {} words{}", found.vocabulary.size(),
                  min_count > 1 ? fmt::format(", each seen at least {} times (--min-count)", min_count) : ""));
  if (!found.commonest.empty())
    observer.note(fmt::format("{} stop words are left out (--stop-words): {}", found.commonest.size(),
                              first_few(found.commonest)));
  return std::move(found.vocabulary);
}

void omit_words(Dataset& data, const ReadingSettings& settings, const Vocabulary& vocabulary, bool keeps_places,
                Observer& observer) {
  if (!has_vocabulary(data.modality) || !settings.omits_words()) return;
  const size_t tokens = data.tokens.size();
  const Omitted omitted = omit_unknown_words(data, vocabulary, keeps_places);
  if (omitted.tokens > 0)
    observer.note(fmt::format("{}: {} of {} tokens are stop words or outside the vocabulary, and are left out",
                              data.name, omitted.tokens, tokens));
  if (omitted.documents > 0) {
    observer.note(fmt::format("{}: documents with no word of the vocabulary {} ({} in all)", data.name,
                              keeps_places ? "get empty answers" : "are left out", omitted.documents));
  }
}

// Held-out images are binarized once, so that every run is scored on the same bits.
EncodedDataset held_out(Dataset data, const ReadingSettings& settings, const Vocabulary& vocabulary, Observer& observer,
                        bool keeps_places = false) {
  if (settings.binarize == Binarization::Dynamic) binarize_once(data);
  omit_words(data, settings, vocabulary, keeps_places, observer);
  EncodedDataset examples(std::move(data), vocabulary);
  if (examples.unknown_tokens() > 0 && !has_vocabulary(examples.data().modality)) {
    observer.note(fmt::format("{}: {} values are levels that training never saw, read as <unk>", examples.data().name,
                              examples.unknown_tokens()));
  } else if (examples.unknown_tokens() > 0) {
    observer.note(fmt::format("{}: {} of {} tokens are unknown words, read as <unk>", examples.data().name,
                              examples.unknown_tokens(), examples.tokens()));
  }
  return examples;
}

// A single series may be in two stretches, around a fold.
std::optional<Dataset> hold_out(Dataset& data, double share, bool one_series, Observer& observer) {
  const int64_t total = one_series ? data.offsets.back() : data.size();
  auto count = static_cast<int64_t>(share * static_cast<double>(total));
  if (one_series) count = std::min(count, data.length(data.size() - 1) - 1);
  if (count == 0) {
    observer.note("no --valid: fitting all the training data");
    return std::nullopt;
  }
  if (one_series) {
    observer.note(fmt::format("no --valid: holding out the last {} of {} steps for validation (--holdout {})", count,
                              total, share));
    Dataset end = data.steps(total - count, total);
    end.name += " (held out)";
    std::vector<int64_t> offsets = data.offsets;
    offsets.back() = total - count;
    data = data.steps(0, total - count);
    if (offsets.size() > 2) data = data.cut_at(offsets);
    return end;
  }
  observer.note(fmt::format("no --valid: holding out {} of {} examples for validation (--holdout {})", count,
                            data.size(), share));
  Rows rows = Random(kFixedSeed).permutation(data.size());
  std::sort(rows.begin(), rows.begin() + count);
  std::sort(rows.begin() + count, rows.end());
  Dataset held = data.select(std::span(rows).first(count));
  held.name += " (held out)";
  data = data.select(std::span(rows).subspan(count));
  return held;
}

// The parts of a single series are stretches of it, and what lies before and after one become two sequences.
Dataset take_fold(Dataset& data, const Fold& fold) {
  const bool one_series = is_sequence(data.modality) && data.size() == 1 && !data.tensors;
  const int64_t total = one_series ? data.length(0) : data.size();
  if (total < fold.count) {
    throw InputError(fmt::format("{}: {} {} are too few for {} folds", data.name, total,
                                 one_series ? "steps" : "examples", fold.count));
  }
  const int64_t begin = total * (fold.number - 1) / fold.count, end = total * fold.number / fold.count;
  Rows tested, rest;
  if (one_series) {
    data = data.cut_at({0, begin, end, total});
    tested = {1};
    std::ranges::copy_if(Rows{0, 2}, std::back_inserter(rest), [&](int64_t row) { return data.length(row) > 0; });
  } else {
    const Rows shuffled = Random(kFixedSeed).fork("folds").permutation(total);
    for (int64_t row = 0; row < total; ++row)
      (shuffled[row] >= begin && shuffled[row] < end ? tested : rest).push_back(row);
  }
  Dataset part = data.select(tested);
  part.name += fmt::format(" (fold {})", fold.number);
  data = data.select(rest);
  return part;
}

// A gradient step takes the steps of a sequence one after another, and several sequences side by side.
void cut_into_windows(Dataset& data, int64_t window, Observer& observer) {
  constexpr int64_t kFewestPieces = 4;
  if (window == 0 || !is_sequence(data.modality) || !has_typed_columns(data.modality)) return;
  std::vector<int64_t> offsets{0};
  for (int64_t row = 0; row < data.size(); ++row) {
    const int64_t length = data.length(row), pieces = (length - 1) / window < kFewestPieces ? 1 : length / window;
    for (int64_t piece = 1; piece <= pieces; ++piece) offsets.push_back(data.offsets[row] + length * piece / pieces);
  }
  if (offsets.size() == data.offsets.size()) return;
  observer.note(fmt::format("long series are cut for training, which makes {} sequences (--window {})",
                            offsets.size() - 1, window));
  data = data.cut_at(offsets);
}

void leave_out_long(Dataset& data, int64_t max_length, const char* flag, const char* left_out, Observer& observer) {
  if (!is_sequence(data.modality) || max_length == 0) return;
  Rows kept;
  for (int64_t row = 0; row < data.size(); ++row) {
    if (data.length(row) <= max_length) kept.push_back(row);
  }
  if (kept.empty())
    throw InputError(fmt::format("{}: every sentence is longer than {} {}", data.name, flag, max_length));
  if (std::ssize(kept) == data.size()) return;
  observer.note(fmt::format("{}: {} of {} sentences are longer than {} {} and are {}", data.name,
                            data.size() - std::ssize(kept), data.size(), flag, max_length, left_out));
  data = data.select(kept);
}

}  // namespace

void binarize_once(Dataset& data) {
  if (!std::exchange(data.grey, false)) return;
  Random random(kFixedSeed);
  for (uint8_t& level : data.levels) level = random.unit() * 255 < level ? 255 : 0;
}

std::vector<Modality> possible_modalities(const Setup& setup, std::optional<bool> with_vocabulary) {
  const RunSettings settings = RunSettings::parse(setup.options);
  std::vector<Modality> possible = setup.model.modalities;
  const auto prefer = [&](auto wanted) {
    if (std::ranges::any_of(possible, wanted)) std::erase_if(possible, std::not_fn(wanted));
  };
  if (with_vocabulary) prefer([&](Modality modality) { return has_vocabulary(modality) == *with_vocabulary; });
  if (settings.source.data_kind) prefer([&](Modality modality) { return modality == settings.source.data_kind; });
  const bool in_sequences = !settings.reading.sequence_column.empty();
  if (in_sequences || std::ranges::any_of(possible, std::not_fn(is_sequence)))
    prefer([&](Modality modality) { return has_vocabulary(modality) || is_sequence(modality) == in_sequences; });
  if (in_sequences && !is_sequence(possible.back()) && has_typed_columns(possible.back()))
    throw InputError(fmt::format(
        "--sequence-column makes sequences, and {} reads vectors; --id-column leaves a column out", setup.model.name));
  return possible;
}

Splits load_splits(const Setup& setup, const std::optional<Vocabulary>& vocabulary, Observer& observer) {
  std::vector<Modality> possible =
      possible_modalities(setup, vocabulary ? std::optional(vocabulary->size() > 0) : std::nullopt);
  ReadOptions reading =
      read_options(RunSettings::parse(setup.options).reading, setup.model, vocabulary.value_or(Vocabulary()).names);
  const bool reads_text = std::erase(possible, Modality::Text) > 0;
  reading.takes_tensors = std::ranges::count_if(setup.model.modalities, is_tensor) > 1;
  if (!std::ranges::all_of(possible, is_tensor)) std::erase_if(possible, is_tensor);
  // With --column-types, the other columns are still of the kind that --emission names.
  if (!reading.column_types.empty() && setup.options.has("emission")) {
    const auto is_named = [&](Modality each) {
      return traits_of(each.values).emission == setup.options.text("emission");
    };
    if (std::ranges::any_of(possible, is_named)) std::erase_if(possible, std::not_fn(is_named));
  }
  const bool has_choice = possible.size() > 1;
  const std::optional<Modality> of_table =
      possible.empty()
          ? std::nullopt
          : std::optional(has_choice ? Modality{ValueKind::Mixed, possible.front().layout} : possible.front());
  if (!reads_text) {
    reading.modality = of_table;
  } else if (of_table != Modality::Bits) {
    reading.table_modality = of_table;
    if (std::ranges::count(possible, Modality::Bits) == 0) reading.modality = Modality::Text;
  }
  observer.stage("reading");
  Dataset data = read_dataset(required(setup.options, "data"), reading);
  if (std::ranges::count(setup.model.modalities, data.modality) == 0)
    throw InputError(fmt::format("{} holds {}, which {} does not read with this --emission", data.name,
                                 name_of(data.modality), setup.model.name));
  return make_splits(std::move(data), setup, vocabulary, observer);
}

Splits make_splits(Dataset data, const Setup& setup, const std::optional<Vocabulary>& vocabulary, Observer& observer) {
  const RunSettings settings = RunSettings::parse(setup.for_data(data.modality).options);
  const SourceSettings& source = settings.source;
  describe_data(data, observer);
  note_irregularities(data, vocabulary ? vocabulary->names.columns : data.column_names, observer);
  if (settings.reading.no_punctuation && (data.tags.ids.empty() || !has_vocabulary(data.modality)))
    throw InputError(data.name + ": --no-punctuation goes by tags, so it needs bracketed trees or CoNLL-U");
  leave_out_long(data, source.drop_longer, "--drop-longer", "left out", observer);
  const auto read_split = [&](const std::string& file, Split split) -> std::optional<Dataset> {
    if (file.empty() && !is_built_in(source.data)) return std::nullopt;
    ReadOptions reading = read_options(settings.reading, setup.model, Names::of(data));
    reading.columns.clear();  // the names that it chose stand for it
    Dataset other = read_like(file.empty() ? source.data : file, reading, data.modality, data.width, split);
    note_irregularities(other, data.column_names, observer);
    leave_out_long(other, source.drop_longer, "--drop-longer", "left out", observer);
    return other;
  };
  std::optional<Dataset> valid = read_split(source.valid, Split::Valid);
  const bool one_series = has_typed_columns(data.modality) && is_sequence(data.modality) && data.size() == 1;
  const std::optional<Fold> fold = Fold::parse(source.fold);
  if (fold && !source.test.empty()) throw InputError("folds take their test data from --data, so leave out --test");
  std::optional<Dataset> test = fold ? take_fold(data, *fold) : read_split(source.test, Split::Test);
  const bool holds_out = !valid;
  if (holds_out) valid = hold_out(data, source.holdout, one_series, observer);
  if (data.grey && settings.reading.binarize == Binarization::Threshold) {
    observer.note(data.name + ": grey levels are thresholded at one half (see --binarize)");
  }

  Vocabulary words = vocabulary.value_or(Vocabulary());
  if (!vocabulary && has_vocabulary(data.modality) && settings.reading.omits_words()) {
    words = vocabulary_without_unknown(data, settings, observer);
  } else if (!vocabulary && has_vocabulary(data.modality)) {
    int64_t min_count = source.min_count.value_or(1);
    if (!source.min_count && (valid || test) && source.vocab_size == 0) min_count = usual_min_count(data, observer);
    words = Vocabulary::fit(data, min_count, source.vocab_size, !source.no_eos);
  }
  omit_words(data, settings.reading, words, /*keeps_places=*/false, observer);
  if (!vocabulary) words.names = Names::of(data);
  const bool per_position = source.supervised && latent_of(setup).is_per_position();
  if (source.supervised && words.names.labels.empty())
    words.names.labels = labels_in(data, per_position, words.end().has_value());
  // After the vocabulary is fixed, so that perplexities compare with those of models that train on every sentence.
  leave_out_long(data, source.max_length, "--max-length", "left out of training", observer);
  cut_into_windows(data, source.window, observer);
  std::string hash = data.hash() + (valid ? "-" + valid->hash() : "");
  EncodedDataset train(std::move(data), words);
  if (!vocabulary && setup.model.has_coefficients) train.require_independent_inputs();
  if (source.supervised) {
    train.clamp_labels(per_position, source.label_weight);
    observer.note(fmt::format("--supervised: {} of {} training examples have labels, which take {} classes: {}",
                              train.labelled_rows().size(), train.size(), words.names.labels.size(),
                              first_few(words.names.labels)));
  }
  Splits splits{words, train.shape(), std::move(train), std::nullopt, std::nullopt, std::move(hash)};
  if (splits.train.unknown_tokens() > 0) {
    observer.note(fmt::format("{}: {} of {} training tokens are outside the vocabulary of {}, and are read as <unk>",
                              splits.train.data().name, splits.train.unknown_tokens(), splits.train.tokens(),
                              words.size()));
  }
  splits.valid_was_held_out = holds_out && valid;
  if (valid) splits.valid = held_out(std::move(*valid), settings.reading, words, observer);
  if (valid && source.supervised) splits.valid->clamp_labels(per_position);
  if (source.supervised) note_choice_of_epoch(splits, observer);
  if (test) splits.test = held_out(std::move(*test), settings.reading, words, observer);
  return splits;
}

EncodedDataset load_held_out(const std::string& source, const Run& run, Observer& observer, bool keeps_source,
                             bool only_inputs) {
  const DataShape& shape = run.model->data();
  ReadOptions reading = read_options(run.settings->reading, run.setup.model, run.vocabulary.names);
  reading.keeps_source = keeps_source;
  reading.only_inputs = only_inputs;
  observer.stage("reading");
  Dataset data = read_like(source, reading, shape.modality, shape.size, Split::Test);
  note_irregularities(data, run.vocabulary.names.columns, observer);
  return held_out(std::move(data), run.settings->reading, run.vocabulary, observer, keeps_source);
}

}  // namespace lvzoo
