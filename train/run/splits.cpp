#include <lvzoo/models/support/error.h>
#include <lvzoo/train/data/read.h>
#include <lvzoo/train/run/splits.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

constexpr uint64_t kFixedSeed = 20'140'131;

ReadOptions read_options(const Options& options) {
  return {.lowercase = options.flag("lowercase"),
          .characters = options.text("tokens") == "char",
          .text_column = options.text("text-column"),
          .label_column = options.text("label-column")};
}

Dataset read_like(const std::string& source, const Options& options, Modality modality, int64_t width, Split split) {
  ReadOptions reading = read_options(options);
  reading.modality = modality;
  if (modality == Modality::Bits) reading.width = width;
  return read_dataset(source, reading, split);
}

// Held-out images are binarized once, so that every run is scored on the same bits.
EncodedDataset held_out(Dataset data, const Options& options, const Vocabulary& vocabulary, Observer& observer) {
  if (options.text("binarize") == "dynamic") binarize_once(data);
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
  if (data.modality != Modality::Text || max_length == 0) return;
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
  ReadOptions reading = read_options(recipe.options);
  const std::string& kind = recipe.options.text("data-kind");
  if (kind != "auto") reading.modality = kind == "bits" ? Modality::Bits : Modality::Text;
  if (vocabulary) reading.modality = vocabulary->size() == 0 ? Modality::Bits : Modality::Text;
  if (recipe.model.modalities.size() == 1) reading.modality = recipe.model.modalities.front();
  return make_splits(read_dataset(required(recipe.options, "data"), reading), recipe, vocabulary, observer);
}

Splits make_splits(Dataset data, const Recipe& recipe, const std::optional<Vocabulary>& vocabulary,
                   Observer& observer) {
  const Options& options = recipe.options;
  const auto read_split = [&](const std::string& option, Split split) -> std::optional<Dataset> {
    const std::string& source =
        options.text(options.text(option).empty() && is_built_in(options.text("data")) ? "data" : option);
    if (source.empty()) return std::nullopt;
    return read_like(source, options, data.modality, data.width, split);
  };
  std::optional<Dataset> valid = read_split("valid", Split::Valid);
  std::optional<Dataset> test = read_split("test", Split::Test);
  if (!valid) valid = hold_out(data, options.real("holdout"), observer);
  if (data.grey && options.text("binarize") == "threshold") {
    observer.note(data.name + ": grey levels are thresholded at one half (see --binarize)");
  }

  Vocabulary words = vocabulary.value_or(Vocabulary());
  if (!vocabulary && data.modality == Modality::Text) {
    words = Vocabulary::fit(data, options.integer("min-count"), options.integer("vocab-size"), !options.flag("no-eos"));
  }
  // After the vocabulary is fixed, so that perplexities compare with those of models that train on every sentence.
  leave_out_long(data, options.integer("max-length"), observer);
  std::string hash = data.hash() + (valid ? "-" + valid->hash() : "");
  EncodedDataset train(std::move(data), words);
  Splits splits{words, train.shape(), std::move(train), std::nullopt, std::nullopt, std::move(hash)};
  if (splits.train.unknown_tokens() > 0) {
    observer.note(fmt::format("{}: {} of {} training tokens are outside the vocabulary of {}, and are read as <unk>",
                              splits.train.data().name, splits.train.unknown_tokens(), splits.train.tokens(),
                              words.size()));
  }
  if (valid) splits.valid = held_out(std::move(*valid), options, words, observer);
  if (test) splits.test = held_out(std::move(*test), options, words, observer);
  return splits;
}

EncodedDataset load_held_out(const std::string& source, const Options& options, const DataShape& shape,
                             const Vocabulary& vocabulary, Observer& observer) {
  return held_out(read_like(source, options, shape.modality, shape.size, Split::Test), options, vocabulary, observer);
}

}  // namespace lvzoo
