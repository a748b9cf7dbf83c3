#include <lvzoo/core/error.h>
#include <lvzoo/core/machine/memory.h>
#include <lvzoo/train/commands/own_options.h>
#include <lvzoo/train/queries/open_run.h>
#include <lvzoo/train/run/generate.h>
#include <lvzoo/train/run/splits/splits.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

struct SampleSettings {
  int64_t count;
  double temperature;
  bool greedy;
  int64_t max_length;
  std::string reconstruct, interpolate;
};

OptionTable<SampleSettings> sample_table() {
  using S = SampleSettings;
  return {{&S::count, Option::integer("count", 10, 1, "how many examples")},
          {&S::temperature, Option::non_negative("temperature", 1, "of the values, given the latent")},
          {&S::greedy, Option::flag("greedy", "take the likeliest value, as temperature 0 does")},
          {&S::max_length,
           Option::integer("max-length", 100, 1, "most tokens in a sentence, and the steps in any other sequence")},
          {&S::reconstruct, Option::text("reconstruct", "a file whose examples to decode from their posterior means")},
          {&S::interpolate,
           Option::text("interpolate", "a file whose first two examples to walk between, in --count steps")}};
}

}  // namespace

std::vector<Option> sample_options() { return sample_table().options(); }

Samples sample(const Registry& registry, const RunSource& run, const Options& given, Observer& observer) {
  constexpr int64_t kBatchSize = 256;
  const SampleSettings asked = sample_table().parse(given);
  const SimulationSettings settings{asked.max_length, asked.greedy ? 0 : asked.temperature};
  const int64_t count = asked.count;
  const Run opened = open_with_options(registry, run, given, /*needs_labels=*/false, observer);
  const DataShape& shape = opened.model->data();
  const auto width = static_cast<double>(shape.values_in(settings.max_length));
  require_memory(48 * static_cast<double>(count) * width,
                 is_sequence(shape.modality) ? fmt::format("--count {} at --max-length {}", count, settings.max_length)
                                             : fmt::format("--count {}", count));
  Random random = opened.random("sample");

  Samples samples{.modality = shape.modality,
                  .names = opened.vocabulary.names,
                  .width = opened.image_width > 0 ? opened.image_width : shape.size};
  std::vector<Tensor> values;
  const auto add = [&](const Batch& batch) {
    if (has_vocabulary(shape.modality)) {
      std::ranges::move(lines_of(opened, batch), std::back_inserter(samples.sentences));
    } else {
      values.push_back(batch.x.detach().cpu());
    }
  };
  if (!asked.reconstruct.empty()) {
    const EncodedDataset examples = load_held_out(asked.reconstruct, opened, observer);
    for (int64_t row = 0; row < std::min(examples.size(), given.has("count") ? count : examples.size()); ++row) {
      add(reconstruct(opened, examples.batch({&row, 1}, opened.model->tensor_options()), random, settings));
    }
  } else if (!asked.interpolate.empty()) {
    const EncodedDataset examples = load_held_out(asked.interpolate, opened, observer);
    if (examples.size() < 2)
      throw InputError(examples.data().name + ": interpolation needs two examples, and there is one");
    add(interpolate(opened, examples.batch(Rows{0, 1}, opened.model->tensor_options()), count, random, settings));
  } else {
    std::vector<Tensor> classes;
    for (int64_t done = 0; done < count; done += kBatchSize) {
      const auto [batch, z] = opened.model->simulate(std::min(kBatchSize, count - done), random, settings);
      add(batch);
      if (opened.model->emission() != nullptr && !batch.is_text())
        classes.push_back(z.front().argmax(-1).flatten().cpu());
    }
    if (!classes.empty()) samples.classes = torch::cat(classes);
  }
  if (!values.empty()) samples.values = torch::cat(values);
  if (!values.empty() && !is_tensor(shape.modality))
    samples.values = samples.values.to(
        shape.values() == ValueKind::Real || shape.values() == ValueKind::Mixed ? torch::kDouble : torch::kLong);
  if (has_typed_columns(shape.modality)) samples.names.columns = samples.names.column_titles(shape.size);
  return samples;
}

}  // namespace lvzoo
