#include <lvzoo/train/comparison/data.h>
#include <lvzoo/train/pipeline/initial_run.h>

#include <fmt/format.h>

namespace lvzoo {

const Splits& ComparisonData::splits_of(const Recipe& recipe, Observer& observer) {
  Options source = only(recipe.options, joined({source_options(), reading_options(), {Option::text("init", "")}}));
  // These decide whether values may be missing, and what a label names.
  source.set("model", fmt::format("{} {}", recipe.model.sums_out_missing, recipe.model.labelled_option));
  const std::pair key(source.values(), recipe.model.modalities);
  const auto known = splits_.find(key);
  return (known != splits_.end() ? known : splits_.emplace(key, splits_for(recipe, observer)).first)->second;
}

std::string scored_data_of(const Splits& splits) {
  // The order of the words changes no score.
  uint64_t words = splits.vocabulary.end() ? 1 : 0;
  for (const std::string& word : splits.vocabulary.words()) words += Random(0).fork(word).next();
  return fmt::format("{}-{}-{:x}", (splits.valid ? *splits.valid : splits.train).data().hash(),
                     splits.test ? splits.test->data().hash() : "", words);
}

}  // namespace lvzoo
