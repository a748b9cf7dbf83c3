// Stored runs and comparisons of earlier formats become today's as they are read. Their files stay as they are, and no
// other code knows that there were other formats.
#pragma once

#include <lvzoo/core/error.h>
#include <lvzoo/train/store/files.h>
#include <lvzoo/train/store/tensors.h>

namespace lvzoo {

constexpr int64_t kFormatVersion = 3;

// Unlike a damaged file, one of a newer format must never be rebuilt.
class NewerFormat : public InputError {
 public:
  using InputError::InputError;
};

// Each takes the contents of the file that it is named for.
Json migrated_config(Json config);
Json migrated_result(Json result, const std::filesystem::path& run);
TensorFile migrated_checkpoint(TensorFile checkpoint);
Json migrated_comparison(Json comparison, const std::filesystem::path& folder);

// What comparison.json would hold if it had been written with this one of its runs, whose options are its settings.
Json comparison_around(const std::filesystem::path& run);

// Drops the tensors of a checkpoint that an earlier format stored, and that the `wanted` ones do without.
void drop_obsolete_tensors(NamedTensors& stored, const NamedTensors& wanted);

}  // namespace lvzoo
