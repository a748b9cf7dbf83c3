// The safetensors file format (github.com/huggingface/safetensors), with a checksum in its metadata.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace lvzoo {

struct RawTensor {
  std::string dtype;  // F32, F64, I32, I64, U8 or BOOL
  std::vector<int64_t> shape;
  std::string bytes;
  bool operator==(const RawTensor&) const = default;
};

struct Safetensors {
  std::map<std::string, RawTensor> tensors;
  std::map<std::string, std::string> metadata;
  bool operator==(const Safetensors&) const = default;
};

// The same contents always give the same bytes.
std::string serialize_safetensors(const Safetensors& contents);

// Throws an InputError that begins with `name` if the bytes are truncated, altered or malformed.
Safetensors parse_safetensors(std::string_view bytes, const std::string& name);

}  // namespace lvzoo
