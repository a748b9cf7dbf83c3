#include <lvzoo/train/pipeline/class_summaries.h>

namespace lvzoo {
namespace {

constexpr int64_t kTopWords = 8;
constexpr int64_t kTopColumns = 12;

Rows largest(const Tensor& scores, int64_t count) {
  const Tensor top = std::get<1>(scores.topk(std::min(count, scores.size(0))));
  return {top.data_ptr<int64_t>(), top.data_ptr<int64_t>() + top.numel()};
}

// High for what a row makes likely, and likelier than the other rows do.
Tensor lift_of(const Tensor& chances) {
  return chances.size(0) > 1 ? torch::xlogy(chances, chances / chances.mean(0).clamp_min(1e-30)) : chances;
}

}  // namespace

std::vector<ClusterSummary> class_summaries(const Run& run, const Tensor& means) {
  const Tensor values = means.to(torch::kCPU, torch::kDouble);
  const DataShape& data = run.model->data();
  const Names& names = run.vocabulary.names;
  const std::vector<std::string> columns = names.column_titles(has_vocabulary(data.modality) ? 0 : data.size);
  const Tensor telling =
      data.values() == ValueKind::Real ? ((values - values.mean(0)) / data.scale).abs() : lift_of(values);
  std::vector<ClusterSummary> summaries;
  for (int64_t row = 0; row < values.size(0); ++row) {
    ClusterSummary& summary = summaries.emplace_back(names.title_of(row));
    if (has_vocabulary(data.modality)) {
      auto& words = summary.top_words.emplace();
      for (const int64_t word : largest(telling[row], kTopWords)) {
        if (values[row][word].item<double>() > 0) words.push_back(run.vocabulary.words()[word]);
      }
    } else if (data.values() == ValueKind::Class) {
      auto& levels = summary.top_words.emplace();
      for (const int64_t column : largest(telling[row].sum(1), kTopColumns))
        levels.push_back(columns[column] + "=" + names.levels[column].at(values[row][column].argmax().item<int64_t>()));
    } else {
      auto& own = summary.means.emplace();
      for (const int64_t column : largest(telling[row], kTopColumns))
        own[columns[column]] = values[row][column].item<double>();
    }
  }
  return summaries;
}

std::optional<std::vector<ClusterSummary>> cluster_summaries(const Run& run, const EncodedDataset& training) {
  const torch::NoGradGuard no_gradient;
  const Model& model = *run.model;
  if (model.latent().kind != LatentKind::Category || model.emission() == nullptr) return std::nullopt;
  const Tensor means = model.emission()->means();
  if (!means.defined()) return std::nullopt;
  std::vector<ClusterSummary> summaries = class_summaries(run, means);
  Rows all(training.size());
  std::iota(all.begin(), all.end(), 0);
  for (const Rows& rows : training.in_batches(std::move(all), 4096, model)) {
    const Tensor best = model.posterior(training.batch(rows, model.tensor_options()))->best().cpu();
    for (const int64_t component : std::span(best.data_ptr<int64_t>(), best.numel())) ++summaries[component].size;
  }
  return summaries;
}

}  // namespace lvzoo
