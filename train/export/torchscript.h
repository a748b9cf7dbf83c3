#pragma once

#include <lvzoo/train/run/run.h>

namespace lvzoo {

// The bytes of a TorchScript file that holds the run's model, guide and vocabulary; docs/export.md gives its methods.
// Before it returns, it loads those bytes again and compares them with the native model, and throws if they differ.
std::string export_torchscript(const Run& run);

}  // namespace lvzoo
