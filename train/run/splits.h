#pragma once

#include <lvzoo/train/config/recipe.h>
#include <lvzoo/train/run/encoded_dataset.h>
#include <lvzoo/train/run/observer.h>

namespace lvzoo {

// All the data of one training run.
struct Splits {
  Vocabulary vocabulary;
  DataShape shape;
  EncodedDataset train;
  std::optional<EncodedDataset> valid;
  std::optional<EncodedDataset> test;
  std::string hash;  // of the training and validation examples
};

// Reads --data, --valid and --test. The vocabulary is fitted to the training examples unless one is given. Nothing
// here depends on --seed, so every run of a comparison sees the same splits.
Splits load_splits(const Recipe& recipe, const std::optional<Vocabulary>& vocabulary, Observer& observer);
// The same, with the contents of --data in hand.
Splits make_splits(Dataset data, const Recipe& recipe, const std::optional<Vocabulary>& vocabulary, Observer& observer);

// Turns each grey level on with a probability equal to its brightness, under a fixed seed.
void binarize_once(Dataset& data);

// Reads a file, or the test split of a built-in set, to be scored by a model of this shape.
EncodedDataset load_held_out(const std::string& source, const Options& options, const DataShape& shape,
                             const Vocabulary& vocabulary, Observer& observer);

}  // namespace lvzoo
