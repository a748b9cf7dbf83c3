#include <lvzoo/models/regression.h>
#include <lvzoo/train/comparison/data.h>
#include <lvzoo/train/fit/warm_start/initial_run.h>

#include <fmt/format.h>

namespace lvzoo {

const Splits& ComparisonData::splits_of(const Setup& setup, Observer& observer) {
  const auto key_of = [](const Setup& some) {
    Options source = only(some.options, joined({source_options(), reading_options(), {Option::text("init", "")}}));
    // These decide whether values may be missing, what a label names, and whether there are inputs.
    source.set("model", fmt::format("{} {} {}", some.model.sums_out_missing, some.model.labelled_option,
                                    some.model.conditional));
    return std::pair(source.values(), some.model.modalities);
  };
  if (const auto known = splits_.find(key_of(setup)); known != splits_.end()) return *known->second;
  const auto splits = std::make_shared<const Splits>(splits_for(setup, observer));
  splits_[key_of(setup)] = splits;
  splits_.try_emplace(key_of(setup.for_data(splits->shape.modality)), splits);
  return *splits;
}

std::string scored_data_of(const Splits& splits, const Setup& setup) {
  // The order of the words changes no score.
  uint64_t words = splits.vocabulary.end() ? 1 : 0;
  for (const std::string& word : splits.vocabulary.words()) words += Random(0).fork(word).next();
  const int64_t lags = InputRoles::of(splits.shape, setup.options).lags;
  return fmt::format("{}-{}-{:x}{}", (splits.valid ? *splits.valid : splits.train).data().hash(),
                     splits.test ? splits.test->data().hash() : "", words, lags > 0 ? fmt::format("-{}", lags) : "");
}

}  // namespace lvzoo
