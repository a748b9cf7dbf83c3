#pragma once

#include <lvzoo/train/run/run.h>

namespace lvzoo {

// Loads the bytes of an export, and throws unless its scores, latents and text agree with the run's own on samples
// from both. It reseeds LibTorch's global generator.
void check_export(const Run& run, const std::string& bytes);

}  // namespace lvzoo
