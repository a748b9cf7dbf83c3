#include <lvzoo/train/store/safetensors.h>

#include "tests/fuzz/check.h"

namespace {

void check_parsing(std::string_view bytes) {
  using lvzoo::fuzzing::require;
  lvzoo::Safetensors contents;
  try {
    contents = lvzoo::parse_safetensors(bytes, "weights");
  } catch (const lvzoo::InputError& error) {
    require(std::string_view(error.what()).starts_with("weights:"), "a refusal names the file");
    return;
  }
  require(lvzoo::parse_safetensors(lvzoo::serialize_safetensors(contents), "copy") == contents, "a copy is equal");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  check_parsing(bytes);

  // Mutations rarely keep a length prefix true, so also take the first line as the header and the rest as data.
  const size_t length = std::min(bytes.find('\n'), size);
  std::string framed;
  for (int shift = 0; shift < 64; shift += 8) framed += static_cast<char>(length >> shift);
  check_parsing(framed.append(bytes.substr(0, length)).append(bytes.substr(std::min(length + 1, size))));
  return 0;
}
