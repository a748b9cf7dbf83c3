#pragma once

#include <lvzoo/train/run/splits/splits.h>

namespace lvzoo {

// The run of --init-assignments, whose inferred latents a new run imitates in its first epochs. Under `auto`, that
// is a `mixture` of as many components, fitted here. It is opened on first use, so a run that is past those epochs
// resumes without it.
class Teacher {
 public:
  Teacher(const Registry& registry, const Run& student, const Splits& splits, Observer& observer)
      : registry_(registry), student_(student), splits_(splits), observer_(observer) {}

  void open();

  // The latents that the teacher infers for a batch of the training data.
  Latents assignments(const Batch& batch);
  // Throws an InputError unless the student can learn from them.
  void check();

 private:
  const std::string& folder() const { return student_.settings->training.init_assignments; }
  Run fit_mixture() const;

  const Registry& registry_;
  const Run& student_;
  const Splits& splits_;
  Observer& observer_;
  std::optional<Run> run_;
  std::optional<EncodedDataset> examples_;  // the training data in the teacher's vocabulary
};

}  // namespace lvzoo
