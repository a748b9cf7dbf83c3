#include <lvzoo/models/support/error.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/vocabulary.h>

#include <algorithm>
#include <utility>

namespace lvzoo {

Vocabulary::Vocabulary(std::vector<std::string> words, const std::optional<std::string>& end)
    : words_(std::move(words)) {
  for (const std::string& word : words_) {
    if (!ids_.try_emplace(word, static_cast<int32_t>(ids_.size())).second) {
      throw InputError("the vocabulary repeats the word " + excerpt(word));
    }
  }
  if (end && !ids_.contains(*end)) throw InputError("the end symbol " + excerpt(*end) + " is not in the vocabulary");
  if (end) end_ = ids_.at(*end);
  if (ids_.contains(kUnknown) && end != kUnknown) unknown_ = ids_.at(kUnknown);
}

Vocabulary Vocabulary::fit(const Dataset& training, int64_t min_count, int64_t max_size, bool with_end) {
  std::vector<std::string> words{kUnknown};
  if (with_end) words.emplace_back(kEnd);
  if (max_size > 0 && max_size <= std::ssize(words)) {
    throw InputError("--vocab-size must be at least " + std::to_string(words.size() + 1) +
                     ", since it counts the special words too");
  }

  std::vector<int64_t> counts(training.words.size());
  for (const int32_t token : training.tokens) ++counts[token];
  std::vector<size_t> kept;
  for (size_t i = 0; i < counts.size(); ++i) {
    const bool is_special = std::ranges::find(words, training.words[i]) != words.end();
    if (counts[i] >= std::max<int64_t>(min_count, 1) && !is_special) kept.push_back(i);
  }
  // Ties go by spelling, so that the order of the lines does not matter.
  std::ranges::sort(kept, [&](size_t a, size_t b) {
    return counts[a] != counts[b] ? counts[a] > counts[b] : training.words[a] < training.words[b];
  });
  if (max_size > 0) kept.resize(std::min(kept.size(), static_cast<size_t>(max_size) - words.size()));
  for (const size_t i : kept) words.push_back(training.words[i]);
  return {std::move(words), with_end ? std::optional<std::string>(kEnd) : std::nullopt};
}

Vocabulary::Encoding Vocabulary::encode(const Dataset& data) const {
  Encoding encoding;
  std::vector<bool> known;
  for (const std::string& word : data.words) {
    const auto entry = ids_.find(word);
    known.push_back(entry != ids_.end() && entry->second != end_);
    encoding.ids.push_back(known.back() ? entry->second : static_cast<int32_t>(unknown_.value_or(0)));
  }
  for (int64_t position = 0; position < std::ssize(data.tokens); ++position) {
    if (known[data.tokens[position]]) continue;
    ++encoding.unknown_tokens;
    if (unknown_) continue;
    const std::string& word = data.words[data.tokens[position]];
    const int64_t example = std::ranges::upper_bound(data.offsets, position) - data.offsets.begin() - 1;
    refuse(data.name, data.lines[example],
           excerpt(word) + (ids_.contains(word) ? " is the end symbol" : " is not in the model's vocabulary") +
               ", and the model has no <unk> to stand for it");
  }
  return encoding;
}

}  // namespace lvzoo
