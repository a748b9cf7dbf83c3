#pragma once

#include <lvzoo/train/results/figure.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>

namespace lvzoo {

// The figures of a run's report: samples, what the model exhibits, and what it infers for a few of `examples`.
std::vector<Figure> run_figures(const Run& run, const EncodedDataset& examples);

// Rows of pixels as pictures. With no `image_width`, each row is one line of a single picture.
Figure::Images as_images(Figure::Matrix rows, int64_t image_width, int64_t columns);

}  // namespace lvzoo
