#include <lvzoo/core/error.h>
#include <lvzoo/core/options.h>
#include <lvzoo/train/data/parsing/unicode.h>
#include <lvzoo/train/data/topic_words.h>

#include <algorithm>
#include <numeric>
#include <unordered_set>

namespace lvzoo {
namespace {

// With what is left of contractions once their apostrophes are split off.
const std::unordered_set<std::string>& english_function_words() {
  static const std::vector<std::string> listed = split(
      "a an the this that these those each every either neither some any no all both few many much more most less "
      "other others another such own same several one two i me my mine myself we us our ours ourselves you your "
      "yours yourself he him his himself she her hers herself it its itself they them their theirs themselves who "
      "whom whose which what whatever someone anyone everyone something anything everything nothing be am is are was "
      "were been being have has had having do does did done doing will would shall should can cannot could may might "
      "must get gets got about above across after against along among around as at before behind below between by "
      "down during for from in into like near of off on onto out over per since through to toward towards under "
      "until up upon via with within without and or but nor so yet if then than because although though while "
      "whether unless however therefore thus also too very just only even still again ever never always often not "
      "now here there when where why how well quite rather really already else etc yes ll re ve don doesn didn isn "
      "aren wasn weren hasn haven hadn won wouldn couldn shouldn",
      ' ');
  static const std::unordered_set<std::string> words(listed.begin(), listed.end());
  return words;
}

// Function words make up nearly half of English prose. Symbols that happen to be "a" or "i" are too few kinds.
bool is_english(const Dataset& data, const std::vector<int64_t>& counts) {
  constexpr int64_t kFewestKinds = 8;
  constexpr double kLeastShare = 0.15;
  int64_t kinds = 0, tokens = 0, words = 0;
  for (size_t word = 0; word < counts.size(); ++word) {
    if (counts[word] == 0 || begins_with_mark(data.words[word])) continue;
    words += counts[word];
    if (!english_function_words().contains(to_lower(data.words[word]))) continue;
    ++kinds;
    tokens += counts[word];
  }
  return kinds >= kFewestKinds && static_cast<double>(tokens) >= kLeastShare * static_cast<double>(words);
}

bool is_english_stop_word(const std::string& word) {
  return word.size() == 1 || word.find_first_not_of("0123456789") == std::string::npos ||
         english_function_words().contains(to_lower(word));
}

}  // namespace

TopicWords topic_words(const Dataset& training, StopWords stop_words, int64_t min_count, int64_t max_size,
                       bool with_end) {
  // With few words, or few documents, any word may be in half of them.
  constexpr int64_t kLargeVocabulary = 1000, kManyDocuments = 100;
  const size_t kinds = training.words.size();
  std::vector<int64_t> counts(kinds), documents(kinds), last_seen_in(kinds, -1);
  for (int64_t row = 0; row < training.size(); ++row) {
    for (const int32_t word : std::span(training.tokens).subspan(training.offsets[row], training.length(row))) {
      ++counts[word];
      documents[word] += std::exchange(last_seen_in[word], row) != row ? 1 : 0;
    }
  }
  const bool english =
      stop_words == StopWords::English || (stop_words == StopWords::Auto && is_english(training, counts));
  const bool judges_by_documents = std::ssize(counts) >= kLargeVocabulary && training.size() >= kManyDocuments;
  std::unordered_set<std::string> stopped;
  for (size_t i = 0; i < kinds && stop_words != StopWords::None; ++i) {
    const std::string& word = training.words[i];
    if (std::ranges::all_of(terms_in(word), begins_with_mark) || (english && is_english_stop_word(word)) ||
        (judges_by_documents && 2 * documents[i] > training.size()))
      stopped.insert(word);
  }
  TopicWords found;
  std::vector<std::string> kept;
  const Vocabulary all = Vocabulary::fit(training, min_count, 0, with_end);
  for (const std::string& word : std::span(all.words()).subspan(1)) {
    if (stopped.contains(word)) {
      found.commonest.push_back(word);
    } else if (max_size == 0 || std::ssize(kept) < max_size) {
      kept.push_back(word);
    }
  }
  if (std::ssize(kept) <= (with_end ? 1 : 0))
    throw InputError(training.name + ": no word is left to model; give --stop-words none, or a lower --min-count");
  found.vocabulary =
      Vocabulary(std::move(kept), with_end ? std::optional<std::string>(Vocabulary::kEnd) : std::nullopt);
  return found;
}

Omitted omit_unknown_words(Dataset& data, const Vocabulary& vocabulary, bool keeps_places) {
  std::unordered_set<std::string_view> known(vocabulary.words().begin(), vocabulary.words().end());
  if (const auto end = vocabulary.end()) known.erase(vocabulary.words()[*end]);
  std::vector<bool> stays(data.words.size());
  for (size_t word = 0; word < stays.size(); ++word) stays[word] = known.contains(data.words[word]);
  if (data.missing_word) stays[*data.missing_word] = true;
  Omitted omitted;
  std::vector<int32_t> tokens;
  std::vector<int64_t> offsets{0}, rows;
  for (int64_t row = 0; row < data.size(); ++row) {
    for (int64_t place = data.offsets[row]; place < data.offsets[row + 1]; ++place) {
      omitted.tokens += stays[data.tokens[place]] ? 0 : 1;
      if (stays[data.tokens[place]]) tokens.push_back(data.tokens[place]);
    }
    const bool is_empty = std::ssize(tokens) == offsets.back();
    omitted.documents += is_empty ? 1 : 0;
    if (is_empty && keeps_places) {
      if (!data.missing_word) data.missing_word = static_cast<int32_t>(data.words.size());
      data.words.resize(std::max<size_t>(data.words.size(), *data.missing_word + 1));
      tokens.push_back(*data.missing_word);
      data.source.unanswered.push_back(row);
    }
    if (!is_empty) rows.push_back(row);
    offsets.push_back(std::ssize(tokens));
  }
  if (omitted.tokens == 0) return omitted;
  if (rows.empty() && !keeps_places) throw InputError(data.name + ": none of its words is in the vocabulary");
  data.tokens = std::move(tokens);
  data.offsets = std::move(offsets);
  data.tags = {};
  data.brackets.clear();
  std::ranges::sort(data.source.unanswered);
  if (!keeps_places && omitted.documents > 0) data = data.select(rows);
  return omitted;
}

}  // namespace lvzoo
