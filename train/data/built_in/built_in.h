// Generated sets whose true model is known. They are the same with every compiler and standard library.
#pragma once

#include <lvzoo/train/data/read.h>

#include <cstdint>
#include <random>
#include <string>
#include <utility>
#include <vector>

namespace lvzoo {

// The standard fixes this engine's output, but not that of its distributions.
inline double draw_uniform(std::mt19937_64& random) { return static_cast<double>(random() >> 11) * 0x1p-53; }

// 5x5 pictures from a sigmoid belief net with a hidden unit for each row and each column.
Dataset make_bars(Split split, const ReadOptions& options);

Dataset make_sentences(Split split, const ReadOptions& options);

struct DrawnSentence {
  std::string topic;
  std::vector<std::string> words;
  std::vector<std::string> tags;
  std::vector<std::pair<int32_t, int32_t>> brackets;
  double log_prob = 0;
};

// One draw from the grammar behind `make_sentences`.
DrawnSentence draw_sentence(std::mt19937_64& random);

}  // namespace lvzoo
