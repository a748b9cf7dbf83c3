#pragma once

#include <lvzoo/train/run/encoded_dataset.h>
#include <lvzoo/train/run/run.h>

namespace lvzoo {

// The figures of a run's report, in the form that report/pages.h describes: samples, what the model exhibits, and
// what it infers for a few of `examples`.
Json run_figures(const Run& run, const EncodedDataset& examples);

// An `images` figure of rows of pixels. With no `image_width`, each row is one line of the picture.
Json images_figure(const std::string& title, Json rows, int64_t image_width, int64_t columns);

// The spans [2 T - 1, 3] of a tree as JSON, without the padding.
Json spans_json(const Tensor& spans);

// The words of an example as they stand in its file.
std::vector<std::string> words_of(const Dataset& data, int64_t row);

}  // namespace lvzoo
