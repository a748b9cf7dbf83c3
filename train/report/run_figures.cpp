#include <lvzoo/core/error.h>
#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/models/gaussian/gaussian_model.h>
#include <lvzoo/models/grammars/grammar_model.h>
#include <lvzoo/train/report/class_summaries.h>
#include <lvzoo/train/report/numbers.h>
#include <lvzoo/train/report/run_figures.h>
#include <lvzoo/train/run/generate.h>

#include <fmt/ranges.h>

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

Figure rows_as_heatmap(const Run& /*run*/, const Exhibit& exhibit, const Tensor& values) {
  return {exhibit.title, "The chance of each bit.", Figure::Heatmap{as_matrix(values), exhibit.row_name, "column"}};
}

Figure rows_in_words(const Run& run, const Exhibit& exhibit, const Tensor& values) {
  const ValueKind kind = run.model->data().values();
  const bool is_numeric = kind != ValueKind::Token && kind != ValueKind::Class;
  Figure::Words words;
  for (const ClusterSummary& row : class_summaries(run, values)) {
    const std::string name =
        exhibit.first_row > 0 ? std::to_string(exhibit.first_row + std::ssize(words.groups)) : row.name;
    words.groups.push_back({exhibit.row_name + " " + name, row.top_words.value_or(std::vector<std::string>())});
  }
  const std::vector<std::string> columns =
      is_numeric ? run.vocabulary.names.column_titles(values.size(1)) : std::vector<std::string>();
  for (size_t column = 0; column < columns.size(); ++column) {
    if (run.vocabulary.names.holds_classes(column)) continue;
    const std::vector<std::string> means =
        report::distinguishing(as_matrix(torch::atleast_3d(values).select(2, 0).narrow(1, column, 1).t()).front());
    for (size_t row = 0; row < means.size(); ++row)
      words.groups[row].items.push_back(columns[column] + " " + means[row]);
  }
  return {exhibit.title,
          is_numeric                 ? "The mean of each column."
          : kind == ValueKind::Token ? "The words that most set each one apart."
                                     : "The likeliest level of each column, with the most telling columns first.",
          words};
}

Tensor on_principal_components(const Tensor& points) {
  const Tensor centred = points - points.mean(0);
  return centred.mm(std::get<1>(torch::linalg_eigh(centred.t().mm(centred))).flip(1).narrow(1, 0, 2));
}

// The first vectors or steps of a batch, [n, ...], from a tensor that has its first axes.
Tensor each_vector(const Batch& batch, const Tensor& values) {
  constexpr int64_t kMostPoints = 1500;
  return (batch.is_sequence() ? values.index({batch.mask}) : values).slice(0, 0, kMostPoints).cpu();
}

// The columns that are no classes: one in order, two against each other, or more on their principal components.
Figure::Scatter scatter_of(const Run& run, const Tensor& all) {
  const std::vector<std::string> titles = run.vocabulary.names.column_titles(all.size(1));
  std::vector<std::string> columns;
  std::vector<int64_t> places;
  for (int64_t column = 0; column < all.size(1); ++column) {
    if (run.vocabulary.names.holds_classes(column)) continue;
    columns.push_back(titles[column]);
    places.push_back(column);
  }
  const Tensor vectors = all.index_select(1, torch::tensor(places));
  if (columns.size() == 2) return {as_matrix(vectors), {}, columns[0], columns[1]};
  if (columns.size() == 1) {
    const Tensor order = torch::arange(vectors.size(0), torch::kDouble).unsqueeze(1);
    return {as_matrix(torch::cat({order, vectors}, 1)),
            {},
            is_sequence(run.model->data().modality) ? "step" : "row",
            columns[0]};
  }
  const Tensor centred = vectors - vectors.nanmean(0);
  const Tensor standard = (centred / centred.square().nanmean(0).sqrt()).nan_to_num();
  return {as_matrix(on_principal_components(standard)), {}, "first principal component", "second"};
}

Tensor with_gaps(const Batch& batch) { return batch.observed.defined() ? batch.x.where(batch.observed, NAN) : batch.x; }

Figure points(const Run& run, const std::string& title, const std::vector<Batch>& groups, int64_t /*columns*/) {
  std::vector<Tensor> vectors;
  vectors.reserve(groups.size());
  for (const Batch& group : groups) vectors.push_back(each_vector(group, with_gaps(group)));
  Figure::Scatter scatter = scatter_of(run, torch::cat(vectors));
  for (size_t i = 0; i < vectors.size() && vectors.size() > 1; ++i)
    scatter.labels.insert(scatter.labels.end(), vectors[i].size(0), i == 0 ? "model" : "data");
  return {title, "", scatter};
}

// Time runs to the right.
Figure piano_rolls(const Run& /*run*/, const std::string& title, const std::vector<Batch>& groups, int64_t columns) {
  const Tensor& x = groups.front().x;
  return {title, "Time runs to the right.", as_images(as_matrix(x.flip(2).mT().flatten(1)), x.size(1), columns)};
}

Figure levels(const Run& run, const std::string& title, const std::vector<Batch>& groups, int64_t /*columns*/) {
  Figure::Group group{fmt::to_string(fmt::join(run.vocabulary.names.columns, ", "))};
  for (const auto& row : as_matrix(each_vector(groups.front(), groups.front().x).slice(0, 0, 12))) {
    std::string& line = group.items.emplace_back();
    for (size_t i = 0; i < row.size(); ++i)
      line += (i > 0 ? ", " : "") + run.vocabulary.names.levels[i][static_cast<size_t>(row[i])];
  }
  return {title, "", Figure::Sentences{{group}}};
}

Figure assignments_figure(const Run& run, const Batch& batch) {
  const bool chains = run.model->latent().is_per_position();
  Tensor best = run.model->posterior(batch)->best();
  if (batch.is_sequence()) best = best.view({batch.size(), -1}).expand_as(batch.mask);
  Figure::Scatter scatter = scatter_of(run, each_vector(batch, with_gaps(batch)));
  for (const Tensor& index : each_vector(batch, best).unbind())
    scatter.labels.push_back(run.vocabulary.names.title_of(index.item<int64_t>()));
  return {chains ? "The data, by state" : "The data, by component", "", scatter};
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
  switch (modality.values) {
    case ValueKind::Bit:
      if (is_sequence(modality)) return {piano_rolls, rows_as_heatmap, 6};
      return {pictures, rows_as_pictures, 18, 4, kImagesInARow, 0};
    case ValueKind::Token:
      return {sentences, rows_in_words, 8, 2, 6, 0.5};
    case ValueKind::Class:
      return {levels, rows_in_words, 12};
    default:
      return {points, rows_in_words, is_sequence(modality) ? 8 : 300};
  }
}

Figure exhibit_figure(const Run& run, const Presentation& shown, const Exhibit& exhibit) {
  constexpr int64_t kMostRows = 100;
  const Tensor values = exhibit.values.slice(0, 0, kMostRows).cpu();
  if (exhibit.kind != Exhibit::Kind::Transitions) return shown.exhibit(run, exhibit, values);
  return {
      exhibit.title, "",
      Figure::Heatmap{as_matrix(values.slice(1, 0, kMostRows)), "from " + exhibit.row_name, "to " + exhibit.row_name}};
}

Figure parses_figure(const Run& run, const EncodedDataset& examples, Random& random) {
  constexpr int64_t kLongest = 12;
  constexpr size_t kTrees = 4;
  Figure::Parses parses;
  for (const int64_t row : examples.spread(100)) {
    if (examples.data().length(row) > kLongest || parses.trees.size() == kTrees) continue;
    const Batch one = examples.batch({&row, 1}, run.model->tensor_options());
    const auto q = run.model->exact_is_affordable() ? nullptr : run.proposal(one, random);
    const Tensor best = parses_of(*run.model, one, infer(*run.model, one, q.get(), random)).minimum_risk()[0].cpu();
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
  if (projected) points = on_principal_components(points);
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
  if (is_tensor(run.model->data().modality) || !run.model->can_simulate()) return {};
  const Presentation shown = presentation_of(run.model->data().modality);
  Random random = run.random("figures");
  std::vector<Figure> figures;
  const bool numeric = shown.examples == points;
  const Batch data = numeric ? examples.batch(examples.spread(500), run.model->tensor_options()) : Batch();
  if (numeric && run.model->emission() != nullptr) figures.push_back(assignments_figure(run, data));
  try {
    std::vector<Batch> groups{run.model->simulate(shown.samples, random, {.max_length = 40}).batch};
    if (numeric) groups.push_back(data);
    figures.push_back(shown.examples(run, "Samples", groups, 6));
  } catch (const InputError& endless) {
    figures.push_back({"Samples", endless.what(), Figure::Sentences()});
  }
  for (const Exhibit& exhibit : run.model->exhibits()) figures.push_back(exhibit_figure(run, shown, exhibit));
  if (is_grammar(*run.model)) figures.push_back(parses_figure(run, examples, random));
  if (dynamic_cast<const GaussianModel*>(run.model.get()) != nullptr) {
    figures.push_back(map_figure(run, examples, random));
    if (examples.size() > 1 && shown.interpolations > 0)
      figures.push_back(interpolations_figure(run, shown, examples, random));
  }
  return figures;
}

Figure::Images as_images(Figure::Matrix rows, int64_t image_width, int64_t columns) {
  const int64_t pixels = rows.empty() ? 1 : std::ssize(rows.front());
  const int64_t width = image_width > 0 && pixels % image_width == 0 ? image_width : pixels;
  return {std::move(rows), width, pixels / width, columns};
}

}  // namespace lvzoo
