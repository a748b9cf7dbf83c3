#include <lvzoo/models/gaussian/gaussian_model.h>
#include <lvzoo/models/support/error.h>
#include <lvzoo/train/pipeline/run_figures.h>
#include <lvzoo/train/run/generate.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

constexpr int64_t kImagesInARow = 10;

Figure::Matrix as_matrix(const Tensor& values) {
  Figure::Matrix rows;
  for (const Tensor& row : values.to(torch::kCPU, torch::kDouble).contiguous().unbind()) {
    rows.emplace_back(row.data_ptr<double>(), row.data_ptr<double>() + row.numel());
  }
  return rows;
}

Figure pictures(const Run& run, const std::string& title, const std::vector<Batch>& groups, int64_t columns) {
  Figure::Matrix all;
  for (const Batch& group : groups) std::ranges::move(as_matrix(group.x), std::back_inserter(all));
  return {title, "", as_images(all, run.image_width, columns)};
}

Figure sentences(const Run& run, const std::string& title, const std::vector<Batch>& groups, int64_t /*columns*/) {
  Figure::Sentences all;
  for (const Batch& group : groups) all.groups.push_back({"", lines_of(run, group)});
  return {title, "", all};
}

Figure rows_as_pictures(const Run& run, const Exhibit& exhibit, const Tensor& values) {
  Figure::Images images =
      as_images(as_matrix(values), run.image_width, values.size(0) > 25 ? kImagesInARow : kImagesInARow / 2);
  images.is_signed = exhibit.kind == Exhibit::Kind::Weights;
  return {exhibit.title, "", images};
}

// Each row's most telling words: those it makes likely, and likelier than the other rows do.
Figure rows_as_words(const Run& run, const Exhibit& exhibit, const Tensor& values) {
  constexpr int64_t kWords = 8;
  const Tensor lift = values.size(0) > 1 ? torch::xlogy(values, values / values.mean(0).clamp_min(1e-30)) : values;
  const Tensor top = std::get<1>(lift.topk(std::min(kWords, values.size(1)), 1));
  Figure::Words words;
  for (int64_t row = 0; row < top.size(0); ++row) {
    words.groups.push_back({fmt::format("{} {}", exhibit.row_name, exhibit.first_row + row)});
    for (const Tensor& id : top[row].unbind())
      words.groups.back().items.push_back(run.vocabulary.words()[id.item<int64_t>()]);
  }
  return {exhibit.title, "The words that most set each one apart.", words};
}

// How one modality is shown.
struct Presentation {
  Figure (*examples)(const Run& run, const std::string& title, const std::vector<Batch>& groups, int64_t columns);
  Figure (*exhibit)(const Run& run, const Exhibit& exhibit, const Tensor& values);
  int64_t samples;
  int64_t interpolations;
  int64_t interpolation_steps;
  double interpolation_temperature;
};

Presentation presentation_of(Modality modality) {
  switch (modality) {
    case Modality::Bits:
      return {pictures, rows_as_pictures, 18, 4, kImagesInARow, 0};
    case Modality::Text:
      return {sentences, rows_as_words, 8, 2, 6, 0.5};
  }
  throw std::logic_error("unknown modality");
}

Figure exhibit_figure(const Run& run, const Presentation& shown, const Exhibit& exhibit) {
  constexpr int64_t kMostRows = 100;
  const Tensor values = exhibit.values.slice(0, 0, kMostRows).cpu();
  if (exhibit.kind != Exhibit::Kind::Transitions) return shown.exhibit(run, exhibit, values);
  return {
      exhibit.title, "",
      Figure::Heatmap{as_matrix(values.slice(1, 0, kMostRows)), "from " + exhibit.row_name, "to " + exhibit.row_name}};
}

Figure parses_figure(const Run& run, const EncodedDataset& examples) {
  constexpr int64_t kLongest = 12;
  constexpr size_t kTrees = 4;
  Figure::Parses parses;
  for (const int64_t row : examples.spread(100)) {
    if (examples.data().length(row) > kLongest || parses.trees.size() == kTrees) continue;
    const Tensor best = run.model->posterior(examples.batch({&row, 1}, run.model->tensor_options()))->best()[0].cpu();
    parses.trees.push_back({words_of(examples.data(), row)});
    const auto spans = best.accessor<int64_t, 2>();
    for (int64_t i = 0; i < spans.size(0); ++i)
      parses.trees.back().spans.push_back({spans[i][0], spans[i][1], spans[i][2]});
  }
  return {"Best parses", "", parses};
}

Figure map_figure(const Run& run, const EncodedDataset& examples, Random& random) {
  const Rows rows = examples.spread(500);
  Tensor points =
      posterior_means(run, examples.batch(rows, run.model->tensor_options()), random).to(torch::kCPU, torch::kDouble);
  const bool projected = points.size(1) > 2;
  if (projected) {
    points = points - points.mean(0);
    points = points.mm(std::get<1>(torch::linalg_eigh(points.t().mm(points))).flip(1).narrow(1, 0, 2));
  }
  Figure::Scatter scatter{as_matrix(torch::constant_pad_nd(points, {0, 2 - points.size(1)}))};
  const Labels& labels = examples.data().labels;
  for (const int64_t row : labels.ids.empty() ? Rows() : rows)
    scatter.labels.push_back(labels.ids[row] < 0 ? "" : labels.names[labels.ids[row]]);
  return {"Map of the latents",
          projected ? "Posterior means, on their first two principal components." : "Posterior means.", scatter};
}

Figure interpolations_figure(const Run& run, const Presentation& shown, const EncodedDataset& examples,
                             Random& random) {
  const Rows rows = examples.spread(2 * shown.interpolations);
  std::vector<Batch> paths;
  for (size_t i = 0; i + 1 < rows.size(); i += 2) {
    const Batch ends = examples.batch({&rows[i], 2}, run.model->tensor_options());
    paths.push_back(interpolate(run, ends, shown.interpolation_steps, random,
                                {.max_length = 20, .temperature = shown.interpolation_temperature}));
  }
  return shown.examples(run, "Interpolations", paths, kImagesInARow);
}

}  // namespace

std::vector<Figure> run_figures(const Run& run, const EncodedDataset& examples) {
  const torch::NoGradGuard no_gradient;
  const Presentation shown = presentation_of(run.model->data().modality);
  Random random = run.random("figures");
  std::vector<Figure> figures;
  try {
    figures.push_back(
        shown.examples(run, "Samples", {run.model->simulate(shown.samples, random, {.max_length = 40}).batch}, 6));
  } catch (const InputError& endless) {
    figures.push_back({"Samples", endless.what(), Figure::Sentences()});
  }
  for (const Exhibit& exhibit : run.model->exhibits()) figures.push_back(exhibit_figure(run, shown, exhibit));
  if (run.model->latent().kind == LatentKind::Tree) figures.push_back(parses_figure(run, examples));
  if (dynamic_cast<const GaussianModel*>(run.model.get()) != nullptr) {
    figures.push_back(map_figure(run, examples, random));
    if (examples.size() > 1) figures.push_back(interpolations_figure(run, shown, examples, random));
  }
  return figures;
}

Figure::Images as_images(Figure::Matrix rows, int64_t image_width, int64_t columns) {
  const int64_t pixels = rows.empty() ? 1 : std::ssize(rows.front());
  const int64_t width = image_width > 0 && pixels % image_width == 0 ? image_width : pixels;
  return {std::move(rows), width, pixels / width, columns};
}

}  // namespace lvzoo
