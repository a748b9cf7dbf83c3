#include <lvzoo/models/gaussian/gaussian_model.h>
#include <lvzoo/models/support/error.h>
#include <lvzoo/models/support/json_tensors.h>
#include <lvzoo/train/pipeline/run_figures.h>
#include <lvzoo/train/run/generate.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

constexpr int64_t kColumns = 10;

Json examples_figure(const Run& run, const std::string& title, const std::vector<Json>& groups, int64_t columns) {
  Json all = Json::array();
  for (const Json& group : groups) {
    if (run.vocabulary.size() > 0) {
      all.push_back({{"name", ""}, {"lines", group}});
    } else {
      all.insert(all.end(), group.begin(), group.end());
    }
  }
  if (run.vocabulary.size() == 0) return images_figure(title, all, run.image_width, columns);
  return {{"kind", "sentences"}, {"title", title}, {"groups", all}};
}

// Each row's most telling words: those it makes likely, and likelier than the other rows do.
Json words_figure(const Run& run, const Exhibit& exhibit, const Tensor& values) {
  constexpr int64_t kWords = 8;
  const Tensor lift = values.size(0) > 1 ? torch::xlogy(values, values / values.mean(0).clamp_min(1e-30)) : values;
  const Tensor top = std::get<1>(lift.topk(std::min(kWords, values.size(1)), 1));
  Json groups = Json::array();
  for (int64_t row = 0; row < top.size(0); ++row) {
    Json words = Json::array();
    for (const Json& id : to_json(top[row])) words.push_back(run.vocabulary.words()[id.get<size_t>()]);
    groups.push_back({{"name", fmt::format("{} {}", exhibit.row_name, exhibit.first_row + row)}, {"words", words}});
  }
  return {{"kind", "words"},
          {"title", exhibit.title},
          {"caption", "The words that most set each one apart."},
          {"groups", groups}};
}

Json exhibit_figure(const Run& run, const Exhibit& exhibit) {
  constexpr int64_t kMostRows = 100;
  const Tensor values = exhibit.values.slice(0, 0, kMostRows).cpu();
  if (exhibit.kind == Exhibit::Kind::Transitions) {
    return {{"kind", "heatmap"},
            {"title", exhibit.title},
            {"values", to_json(values.slice(1, 0, kMostRows))},
            {"rows", "from " + exhibit.row_name},
            {"columns", "to " + exhibit.row_name}};
  }
  if (run.vocabulary.size() > 0) return words_figure(run, exhibit, values);
  Json figure =
      images_figure(exhibit.title, to_json(values), run.image_width, values.size(0) > 25 ? kColumns : kColumns / 2);
  figure["signed"] = exhibit.kind == Exhibit::Kind::Weights;
  return figure;
}

Json parses_figure(const Run& run, const EncodedDataset& examples) {
  constexpr int64_t kLongest = 12;
  constexpr size_t kTrees = 4;
  Json trees = Json::array();
  for (const int64_t row : examples.spread(100)) {
    if (examples.data().length(row) > kLongest || trees.size() == kTrees) continue;
    const Tensor spans = run.model->posterior(examples.batch({&row, 1}, run.model->tensor_options()))->best();
    trees.push_back({{"words", words_of(examples.data(), row)}, {"spans", spans_json(spans[0])}});
  }
  return {{"kind", "parses"}, {"title", "Best parses"}, {"trees", trees}};
}

Json map_figure(const Run& run, const EncodedDataset& examples, Random& random) {
  const Rows rows = examples.spread(500);
  Tensor points =
      posterior_means(run, examples.batch(rows, run.model->tensor_options()), random).to(torch::kCPU, torch::kDouble);
  const bool projected = points.size(1) > 2;
  if (projected) {
    points = points - points.mean(0);
    points = points.mm(std::get<1>(torch::linalg_eigh(points.t().mm(points))).flip(1).narrow(1, 0, 2));
  }
  Json figure{{"kind", "scatter"},
              {"title", "Map of the latents"},
              {"caption", projected ? "Posterior means, on their first two principal components." : "Posterior means."},
              {"points", to_json(torch::constant_pad_nd(points, {0, 2 - points.size(1)}))}};
  const Labels& labels = examples.data().labels;
  for (const int64_t row : labels.ids.empty() ? Rows() : rows)
    figure["labels"].push_back(labels.ids[row] < 0 ? "" : labels.names[labels.ids[row]]);
  return figure;
}

Json interpolations_figure(const Run& run, const EncodedDataset& examples, Random& random) {
  const bool text = run.vocabulary.size() > 0;
  const Rows rows = examples.spread(text ? 4 : 8);
  std::vector<Json> paths;
  for (size_t i = 0; i + 1 < rows.size(); i += 2) {
    const Batch ends = examples.batch({&rows[i], 2}, run.model->tensor_options());
    paths.push_back(readable(
        run, interpolate(run, ends, text ? 6 : kColumns, random, {.max_length = 20, .temperature = text ? 0.5 : 0})));
  }
  return examples_figure(run, "Interpolations", paths, kColumns);
}

}  // namespace

Json run_figures(const Run& run, const EncodedDataset& examples) {
  const torch::NoGradGuard no_gradient;
  Random random = run.random("figures");
  Json figures = Json::array();
  try {
    const Batch samples = run.model->simulate(run.vocabulary.size() > 0 ? 8 : 18, random, {.max_length = 40}).batch;
    figures.push_back(examples_figure(run, "Samples", {readable(run, samples)}, 6));
  } catch (const InputError& endless) {
    figures.push_back(
        {{"kind", "sentences"}, {"title", "Samples"}, {"caption", endless.what()}, {"groups", Json::array()}});
  }
  for (const Exhibit& exhibit : run.model->exhibits()) figures.push_back(exhibit_figure(run, exhibit));
  if (run.model->latent().kind == LatentKind::Tree) figures.push_back(parses_figure(run, examples));
  if (dynamic_cast<const GaussianModel*>(run.model.get()) != nullptr) {
    figures.push_back(map_figure(run, examples, random));
    if (examples.size() > 1) figures.push_back(interpolations_figure(run, examples, random));
  }
  return figures;
}

Json images_figure(const std::string& title, Json rows, int64_t image_width, int64_t columns) {
  const int64_t pixels = rows.empty() ? 1 : std::ssize(rows.front());
  const int64_t width = image_width > 0 && pixels % image_width == 0 ? image_width : pixels;
  return {{"kind", "images"}, {"title", title},     {"width", width},           {"height", pixels / width},
          {"signed", false},  {"columns", columns}, {"values", std::move(rows)}};
}

Json spans_json(const Tensor& spans) { return to_json(spans.index({spans.select(1, 0) >= 0})); }

std::vector<std::string> words_of(const Dataset& data, int64_t row) {
  std::vector<std::string> words;
  for (int64_t t = data.offsets[row]; t < data.offsets[row + 1]; ++t) words.push_back(data.words[data.tokens[t]]);
  return words;
}

}  // namespace lvzoo
