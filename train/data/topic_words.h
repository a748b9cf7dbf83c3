// Which words a model of topics reads: not punctuation, and neither the commonest nor the rarest.
#pragma once

#include <lvzoo/train/data/vocabulary.h>

namespace lvzoo {

enum class StopWords { None, Auto, English };

struct TopicWords {
  Vocabulary vocabulary;               // it has no <unk>
  std::vector<std::string> commonest;  // the stop words that were found, most frequent first
};

// Stop words are marks, and in a large vocabulary the words that more than half of the documents have. English adds its
// function words, single letters and numbers. The other arguments are those of Vocabulary::fit.
TopicWords topic_words(const Dataset& training, StopWords stop_words, int64_t min_count, int64_t max_size,
                       bool with_end);

struct Omitted {
  int64_t tokens = 0, documents = 0;
};

// Leaves out the words that are not in the vocabulary. A document that has no other is left out too, or with
// `keeps_places` is marked as unanswered.
Omitted omit_unknown_words(Dataset& data, const Vocabulary& vocabulary, bool keeps_places);

}  // namespace lvzoo
