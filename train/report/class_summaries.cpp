#include <lvzoo/train/report/class_summaries.h>
#include <lvzoo/train/scoring/parameters/estimates.h>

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

std::vector<double> listed(const Tensor& row) {
  const Tensor values = row.to(torch::kCPU, torch::kDouble).contiguous();
  return {values.data_ptr<double>(), values.data_ptr<double>() + values.numel()};
}

Named<double> named(const std::vector<std::string>& names, const Tensor& row) {
  const std::vector<double> values = listed(row);
  Named<double> pairs;
  for (size_t i = 0; i < names.size(); ++i) pairs.emplace_back(names[i], values[i]);
  return pairs;
}

// Where the chain spends its time in the long run. Staying put half of the time changes nothing but a period, and where
// the chain has several ends, the start weighs them.
Tensor stationary_distribution(const Tensor& start, const Tensor& transition) {
  constexpr int kSquarings = 60;
  Tensor power = (transition + torch::eye(start.size(0), transition.options())) / 2;
  for (int i = 0; i < kSquarings; ++i) {
    power = power.mm(power);
    power /= power.sum(1, /*keepdim=*/true);
  }
  return start.matmul(power);
}

void add_dynamics(const Tensor& start, const Tensor& transition, std::vector<ClusterSummary>& states) {
  constexpr int64_t kMostStatesListed = 100;
  const Tensor stationary = stationary_distribution(start, transition);
  const Tensor leaving = transition.clone().fill_diagonal_(0).sum(1);
  for (int64_t state = 0; state < start.size(0); ++state) {
    states[state].start = start[state].item<double>();
    states[state].stationary = stationary[state].item<double>();
    states[state].duration = 1 / leaving[state].item<double>();
    if (start.size(0) <= kMostStatesListed) states[state].transitions = listed(transition[state]);
  }
}

}  // namespace

std::vector<ClusterSummary> class_summaries(const Run& run, const Tensor& means) {
  const Tensor values = means.to(torch::kCPU, torch::kDouble);
  const DataShape& data = run.model->data();
  const Names& names = run.vocabulary.names;
  const std::vector<std::string> columns = names.column_titles(has_vocabulary(data.modality) ? 0 : data.size);
  const Tensor telling = lift_of(values);
  std::vector<ClusterSummary> summaries;
  for (int64_t row = 0; row < values.size(0); ++row) {
    ClusterSummary& summary = summaries.emplace_back(names.title_of(row));
    if (has_vocabulary(data.modality)) {
      auto& words = summary.top_words.emplace();
      for (const int64_t word : largest(telling[row], kTopWords)) {
        if (values[row][word].item<double>() > 0) words.push_back(run.vocabulary.words()[word]);
      }
      continue;
    }
    const Tensor by_level = values[row].reshape({data.size, -1});
    for (int64_t column = 0; column < data.size; ++column) {
      if (!names.holds_classes(column)) {
        if (!summary.means) summary.means.emplace();
        summary.means->emplace_back(columns[column], by_level.accessor<double, 2>()[column][0]);
        continue;
      }
      Named<double> answers = named(names.levels[column], by_level[column]);
      std::erase_if(answers, [](const auto& answer) { return answer.first == Vocabulary::kUnknown; });
      if (!summary.probabilities) summary.probabilities.emplace();
      summary.probabilities->emplace_back(columns[column], std::move(answers));
    }
    if (!summary.probabilities) continue;
    auto& likeliest = summary.top_words.emplace();
    for (const int64_t column : largest(telling[row].sum(1).nan_to_num(), data.size)) {
      if (names.holds_classes(column) && std::ssize(likeliest) < kTopColumns)
        likeliest.push_back(columns[column] + "=" + names.levels[column].at(by_level[column].argmax().item<int64_t>()));
    }
  }
  return summaries;
}

std::vector<ClusterSummary> topic_summaries(const Run& run, const EncodedDataset& examples) {
  constexpr int64_t kParticles = 16, kBatchSize = 1024;
  const torch::NoGradGuard no_gradient;
  const auto& model = dynamic_cast<const Admixture&>(*run.model);
  std::vector<ClusterSummary> summaries = class_summaries(run, model.topic_logits().softmax(1));
  Random random = run.random("topics");
  const Tensor sizes = torch::zeros({std::ssize(summaries)}, torch::kLong),
               shares = torch::zeros_like(sizes, torch::kDouble);
  for (const Rows& rows : examples.epoch(kBatchSize, *run.model, /*guided=*/false, &random)) {
    const Tensor proportions =
        model.filter(examples.batch(rows, run.model->tensor_options()), kParticles, random).proportions.mean.cpu();
    sizes.add_(proportions.argmax(1).bincount({}, sizes.size(0)));
    shares.add_(proportions.sum(0) / examples.size());
  }
  for (int64_t k = 0; k < sizes.size(0); ++k) {
    summaries[k].size = sizes[k].item<int64_t>();
    summaries[k].weight = shares[k].item<double>();
  }
  return summaries;
}

std::vector<ClusterSummary> profiles(const Run& run, const std::vector<int64_t>& sizes, const WeightedInputs& inputs) {
  const torch::NoGradGuard no_gradient;
  const Model& model = *run.model;
  const Tensor means = model.emission()->means(), deviations = model.emission()->deviations();
  std::vector<ClusterSummary> summaries = means.defined() ? class_summaries(run, means) : std::vector<ClusterSummary>();
  while (summaries.size() < sizes.size()) summaries.emplace_back(run.vocabulary.names.title_of(std::ssize(summaries)));
  const std::vector<Tensor> tables = latent_tables(model, inputs);
  for (int64_t k = 0; k < std::ssize(sizes); ++k) {
    summaries[k].size = sizes[k];
    if (deviations.defined()) {
      summaries[k].deviations = named(run.vocabulary.names.column_titles(deviations.size(1)), deviations[k]);
      std::erase_if(*summaries[k].deviations, [](const auto& each) { return std::isnan(each.second); });
    }
    if (!model.latent().is_per_position()) summaries[k].weight = tables[0][k].item<double>();
  }
  if (model.latent().is_per_position()) add_dynamics(tables[0], tables[1], summaries);
  return summaries;
}

}  // namespace lvzoo
