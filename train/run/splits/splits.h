#pragma once

#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/run/observer.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>

namespace lvzoo {

// All the data of one training run.
struct Splits {
  Vocabulary vocabulary;
  DataShape shape;
  EncodedDataset train;
  std::optional<EncodedDataset> valid;
  std::optional<EncodedDataset> test;
  std::string hash;                 // of the training and validation examples
  bool valid_was_held_out = false;  // of --data

  // The split that reports show: the test data, or else the validation data, or else the training data.
  const EncodedDataset& shown() const { return test ? *test : valid ? *valid : train; }

  // More likelihood can mean less accuracy (Merialdo 1994), so labels choose the epoch where there are enough of them.
  static constexpr int64_t kLabelsForAccuracy = 100;
  bool chooses_by_accuracy() const { return valid && valid->clamped_labels() >= kLabelsForAccuracy; }
};

// What the options leave of the model's modalities: the file decides among them.
std::vector<Modality> possible_modalities(const Setup& setup, std::optional<bool> with_vocabulary);

// Reads --data, --valid and --test. The vocabulary is fitted to the training examples unless one is given. Nothing
// here depends on --seed, so every run of a comparison sees the same splits.
Splits load_splits(const Setup& setup, const std::optional<Vocabulary>& vocabulary, Observer& observer);
// The same, with the contents of --data in hand.
Splits make_splits(Dataset data, const Setup& setup, const std::optional<Vocabulary>& vocabulary, Observer& observer);

// Turns each grey level on with a probability equal to its brightness, under a fixed seed.
void binarize_once(Dataset& data);

// Reads a file, or the test split of a built-in set, to be scored by the run.
EncodedDataset load_held_out(const std::string& source, const Run& run, Observer& observer, bool keeps_source = false,
                             bool only_inputs = false);

}  // namespace lvzoo
