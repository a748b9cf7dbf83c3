#include <lvzoo/models/support/error.h>
#include <lvzoo/train/data/read.h>
#include <lvzoo/train/run/splits.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

constexpr uint64_t kFixedSeed = 20'140'131;

ReadOptions read_options(const ReadingSettings& settings, std::optional<Modality> modality) {
  return {.modality = modality,
          .lowercase = settings.lowercase,
          .characters = settings.tokens == TokenUnit::Character,
          .text_column = settings.text_column,
          .label_column = settings.label_column};
}

Dataset read_like(const std::string& source, const ReadingSettings& settings, Modality modality, int64_t width,
                  Split split) {
  ReadOptions reading = read_options(settings, modality);
  if (!is_sequence(modality)) reading.width = width;
  return read_dataset(source, reading, split);
}

// Held-out images are binarized once, so that every run is scored on the same bits.
EncodedDataset held_out(Dataset data, const ReadingSettings& settings, const Vocabulary& vocabulary,
                        Observer& observer) {
  if (settings.binarize == Binarization::Dynamic) binarize_once(data);
  EncodedDataset examples(std::move(data), vocabulary);
  if (examples.unknown_tokens() > 0) {
    observer.note(fmt::format("{}: {} of {} tokens are unknown words, read as <unk>", examples.data().name,
                              examples.unknown_tokens(), examples.tokens()));
  }
  return examples;
}

std::optional<Dataset> hold_out(Dataset& data, double share, Observer& observer) {
  const auto count = static_cast<int64_t>(share * static_cast<double>(data.size()));
  if (count == 0) {
    observer.note("no --valid, and nothing is held out: there is no early stopping, and the last weights are kept");
    return std::nullopt;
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

void leave_out_long(Dataset& data, int64_t max_length, Observer& observer) {
  if (!is_sequence(data.modality) || max_length == 0) return;
  Rows kept;
  for (int64_t row = 0; row < data.size(); ++row) {
    if (data.length(row) <= max_length) kept.push_back(row);
  }
  if (kept.empty())
    throw InputError(fmt::format("{}: every sentence is longer than --max-length {}", data.name, max_length));
  if (std::ssize(kept) == data.size()) return;
  observer.note(fmt::format("{}: {} of {} sentences are longer than --max-length {} and are left out of training",
                            data.name, data.size() - std::ssize(kept), data.size(), max_length));
  data = data.select(kept);
}

}  // namespace

void binarize_once(Dataset& data) {
  if (!std::exchange(data.grey, false)) return;
  Random random(kFixedSeed);
  for (uint8_t& level : data.levels) level = random.unit() * 255 < level ? 255 : 0;
}

Splits load_splits(const Recipe& recipe, const std::optional<Vocabulary>& vocabulary, Observer& observer) {
  const RunSettings settings = RunSettings::parse(recipe.options);
  std::vector<Modality> possible = recipe.model.modalities;
  if (vocabulary && possible.size() > 1) {
    std::erase_if(possible, [&](Modality modality) { return has_vocabulary(modality) == vocabulary->words().empty(); });
  }
  const ReadOptions reading =
      read_options(settings.reading, possible.size() == 1 ? possible.front() : settings.source.data_kind);
  return make_splits(read_dataset(required(recipe.options, "data"), reading), settings, vocabulary, observer);
}

Splits make_splits(Dataset data, const RunSettings& settings, const std::optional<Vocabulary>& vocabulary,
                   Observer& observer) {
  const SourceSettings& source = settings.source;
  const auto read_split = [&](const std::string& file, Split split) -> std::optional<Dataset> {
    if (file.empty() && !is_built_in(source.data)) return std::nullopt;
    return read_like(file.empty() ? source.data : file, settings.reading, data.modality, data.width, split);
  };
  std::optional<Dataset> valid = read_split(source.valid, Split::Valid);
  std::optional<Dataset> test = read_split(source.test, Split::Test);
  if (!valid) valid = hold_out(data, source.holdout, observer);
  if (data.grey && settings.reading.binarize == Binarization::Threshold) {
    observer.note(data.name + ": grey levels are thresholded at one half (see --binarize)");
  }

  Vocabulary words = vocabulary.value_or(Vocabulary());
  if (!vocabulary && has_vocabulary(data.modality)) {
    words = Vocabulary::fit(data, source.min_count, source.vocab_size, !source.no_eos);
  }
  // After the vocabulary is fixed, so that perplexities compare with those of models that train on every sentence.
  leave_out_long(data, source.max_length, observer);
  std::string hash = data.hash() + (valid ? "-" + valid->hash() : "");
  EncodedDataset train(std::move(data), words);
  Splits splits{words, train.shape(), std::move(train), std::nullopt, std::nullopt, std::move(hash)};
  if (splits.train.unknown_tokens() > 0) {
    observer.note(fmt::format("{}: {} of {} training tokens are outside the vocabulary of {}, and are read as <unk>",
                              splits.train.data().name, splits.train.unknown_tokens(), splits.train.tokens(),
                              words.size()));
  }
  if (valid) splits.valid = held_out(std::move(*valid), settings.reading, words, observer);
  if (test) splits.test = held_out(std::move(*test), settings.reading, words, observer);
  return splits;
}

EncodedDataset load_held_out(const std::string& source, const Run& run, Observer& observer) {
  const DataShape& shape = run.model->data();
  const ReadingSettings& reading = run.settings->reading;
  return held_out(read_like(source, reading, shape.modality, shape.size, Split::Test), reading, run.vocabulary,
                  observer);
}

}  // namespace lvzoo
