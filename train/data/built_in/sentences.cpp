// A topic is drawn, then a tree, then its words. Each word has one tag, each verb one topic, and modifiers attach in
// one way only. So a sentence has a single derivation, whose probability is the sentence's own.
#include <lvzoo/train/data/built_in/built_in.h>
#include <lvzoo/train/data/formats/builders.h>
#include <lvzoo/train/data/parsing/unicode.h>

#include <array>
#include <cmath>
#include <numeric>
#include <span>

namespace lvzoo {
namespace {

constexpr uint64_t kSeedOfSentences = 2018;
constexpr std::array kSentencesInSplits{2000, 300, 300};

struct Topic {
  std::string_view name, nouns, adjectives, transitive_verbs, intransitive_verbs;
};

constexpr std::array<Topic, 4> kTopics{{
    {"cooking", "cook soup kitchen baker loaf pot onion oven sauce spoon", "hot fresh salty sweet crisp",
     "stirs tastes bakes slices serves", "simmers boils cools"},
    {"sailing", "sailor boat harbour captain wave sail island rope storm mast", "calm windy wooden distant wet",
     "steers hoists moors rows sights", "drifts sinks floats"},
    {"music", "singer song piano drummer choir violin stage melody band chord", "loud gentle famous lively solemn",
     "plays tunes composes conducts records", "sings hums echoes"},
    {"wildlife", "fox rabbit forest owl deer river badger nest meadow wolf", "hungry shy brown swift furry",
     "chases hunts sniffs follows startles", "sleeps howls grazes"},
}};

constexpr std::string_view kDeterminers = "the a this every another";
constexpr std::string_view kPronouns = "it someone everyone nobody";
constexpr std::string_view kNames = "maria omar lena kenji";
constexpr std::string_view kPrepositions = "near with behind beside under";
constexpr std::string_view kAdverbs = "slowly today again quietly";

class Derivation {
 public:
  explicit Derivation(std::mt19937_64& random) : random_(random) {}

  // S -> NP VP
  DrawnSentence sentence() {
    topic_ = kTopics[choose(std::array{1.0, 1.0, 1.0, 1.0})];
    drawn_.topic = topic_.name;
    noun_phrase();
    verb_phrase();
    close_bracket(0);
    return drawn_;
  }

 private:
  // NP -> DET Nominal | PRON | PROPN
  void noun_phrase() {
    const int32_t start = position();
    const size_t rule = choose(std::array{0.8, 0.1, 0.1});
    if (rule == 1) return word("PRON", kPronouns);
    if (rule == 2) return word("PROPN", kNames);
    word("DET", kDeterminers);
    nominal();
    close_bracket(start);
  }

  // Nominal -> NOUN | ADJ Nominal
  void nominal() {
    const int32_t start = position();
    if (choose(std::array{0.7, 0.3}) == 0) return word("NOUN", topic_.nouns);
    word("ADJ", topic_.adjectives);
    nominal();
    close_bracket(start);
  }

  // VP -> VERB | VERB NP | VP PP | VP ADV
  void verb_phrase() {
    const int32_t start = position();
    const size_t rule = choose(std::array{0.2, 0.45, 0.25, 0.1});
    if (rule == 0) return word("VERB", topic_.intransitive_verbs);
    if (rule == 1) {
      word("VERB", topic_.transitive_verbs);
      noun_phrase();
    } else {
      verb_phrase();
      rule == 2 ? prepositional_phrase() : word("ADV", kAdverbs);
    }
    close_bracket(start);
  }

  // PP -> ADP NP
  void prepositional_phrase() {
    const int32_t start = position();
    word("ADP", kPrepositions);
    noun_phrase();
    close_bracket(start);
  }

  // Zipf's law: the nth word of a list has weight 1 / n.
  void word(std::string_view tag, std::string_view list) {
    const std::vector<std::string> words = tokenize(list, false, false);
    std::vector<double> weights(words.size());
    for (size_t i = 0; i < words.size(); ++i) weights[i] = 1 / static_cast<double>(i + 1);
    drawn_.words.push_back(words[choose(weights)]);
    drawn_.tags.emplace_back(tag);
  }

  size_t choose(std::span<const double> weights) {
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    double rest = draw_uniform(random_) * total;
    size_t choice = 0;
    while (choice + 1 < weights.size() && rest >= weights[choice]) rest -= weights[choice++];
    drawn_.log_prob += std::log(weights[choice] / total);
    return choice;
  }

  int32_t position() const { return static_cast<int32_t>(drawn_.words.size()); }
  void close_bracket(int32_t start) { drawn_.brackets.emplace_back(start, position()); }

  std::mt19937_64& random_;
  Topic topic_;
  DrawnSentence drawn_;
};

}  // namespace

DrawnSentence draw_sentence(std::mt19937_64& random) { return Derivation(random).sentence(); }

Dataset make_sentences(Split split, const ReadOptions& options) {
  const auto index = static_cast<size_t>(split);
  std::mt19937_64 random(kSeedOfSentences + index);
  TextBuilder builder("sentences", options);
  decltype(Dataset::brackets) brackets;
  double log_prob = 0;
  for (int line = 1; line <= kSentencesInSplits[index]; ++line) {
    DrawnSentence drawn = draw_sentence(random);
    for (size_t i = 0; i < drawn.words.size(); ++i) {
      for (size_t tokens = builder.add_words(drawn.words[i], line); tokens > 0; --tokens) {
        builder.tags.add(drawn.tags[i]);
      }
    }
    builder.end_sentence(line);
    builder.labels.add(drawn.topic);
    brackets.push_back(std::move(drawn.brackets));
    log_prob += drawn.log_prob;
  }
  Dataset data = builder.finish();
  // The grammar's trees and probabilities are over words.
  if (!options.characters) {
    data.brackets = std::move(brackets);
    data.true_nll = -log_prob / kSentencesInSplits[index];
  }
  return data;
}

}  // namespace lvzoo
