// Named tensors in safetensors files.
#pragma once

#include <lvzoo/models/model.h>

#include <filesystem>

namespace lvzoo {

struct TensorFile {
  NamedTensors tensors;
  std::map<std::string, std::string> metadata;
};

void write_tensors(const std::filesystem::path& path, const TensorFile& contents);
TensorFile read_tensors(const std::filesystem::path& path);

// Why `from` cannot fill `to`, naming the tensor and both shapes, or nothing if they match one for one.
std::optional<std::string> mismatch(const NamedTensors& from, const NamedTensors& to);
// Copies in place, or throws an InputError that begins with `source`.
void copy_tensors(const NamedTensors& from, const NamedTensors& to, const std::string& source);

NamedTensors cloned(const NamedTensors& tensors);
NamedTensors with_prefix(const NamedTensors& tensors, const std::string& prefix);
// Those whose names begin with `prefix`.
NamedTensors under_prefix(const NamedTensors& tensors, const std::string& prefix);

}  // namespace lvzoo
