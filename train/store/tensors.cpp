#include <lvzoo/core/error.h>
#include <lvzoo/train/store/files.h>
#include <lvzoo/train/store/safetensors.h>
#include <lvzoo/train/store/tensors.h>

#include <fmt/ranges.h>

namespace lvzoo {
namespace {

using TypeName = std::pair<std::string_view, torch::ScalarType>;
constexpr std::array<TypeName, 6> kTypes{{{"F32", torch::kFloat},
                                          {"F64", torch::kDouble},
                                          {"I64", torch::kLong},
                                          {"I32", torch::kInt},
                                          {"U8", torch::kByte},
                                          {"BOOL", torch::kBool}}};

}  // namespace

void write_tensors(const std::filesystem::path& path, const TensorFile& contents) {
  Safetensors file{.metadata = contents.metadata};
  for (const auto& [name, tensor] : contents.tensors) {
    const Tensor host = tensor.detach().cpu().contiguous();
    const auto* type = std::ranges::find(kTypes, host.scalar_type(), &TypeName::second);
    TORCH_CHECK(type != kTypes.end(), "the type of '", name, "' cannot be stored");
    file.tensors[name] = {
        std::string(type->first), host.sizes().vec(), {static_cast<const char*>(host.data_ptr()), host.nbytes()}};
  }
  write_file(path, serialize_safetensors(file));
}

TensorFile read_tensors(const std::filesystem::path& path) {
  const Safetensors file = parse_safetensors(read_file(path), path.string());
  TensorFile contents{.metadata = file.metadata};
  for (const auto& [name, raw] : file.tensors) {
    const Tensor tensor = torch::empty(raw.shape, std::ranges::find(kTypes, raw.dtype, &TypeName::first)->second);
    std::ranges::copy(raw.bytes, static_cast<char*>(tensor.data_ptr()));
    contents.tensors[name] = tensor;
  }
  return contents;
}

std::optional<std::string> mismatch(const NamedTensors& from, const NamedTensors& to) {
  for (const auto& [name, tensor] : to) {
    const auto found = from.find(name);
    if (found == from.end()) return fmt::format("the tensor '{}' is missing", name);
    if (found->second.sizes() != tensor.sizes()) {
      return fmt::format("the tensor '{}' has shape [{}], and the model needs [{}]", name,
                         fmt::join(found->second.sizes(), ", "), fmt::join(tensor.sizes(), ", "));
    }
  }
  for (const auto& [name, tensor] : from) {
    if (!to.contains(name)) return fmt::format("the model has no place for the tensor '{}'", name);
  }
  return std::nullopt;
}

void copy_tensors(const NamedTensors& from, const NamedTensors& to, const std::string& source) {
  if (const auto problem = mismatch(from, to)) throw InputError(source + ": " + *problem);
  const torch::NoGradGuard no_gradient;
  for (const auto& [name, tensor] : to) tensor.copy_(from.at(name));
}

NamedTensors cloned(const NamedTensors& tensors) {
  NamedTensors copies;
  for (const auto& [name, tensor] : tensors) copies[name] = tensor.detach().clone();
  return copies;
}

NamedTensors with_prefix(const NamedTensors& tensors, const std::string& prefix) {
  NamedTensors renamed;
  for (const auto& [name, tensor] : tensors) renamed[prefix + name] = tensor;
  return renamed;
}

NamedTensors under_prefix(const NamedTensors& tensors, const std::string& prefix) {
  NamedTensors kept = tensors;
  std::erase_if(kept, [&](const auto& item) { return !item.first.starts_with(prefix); });
  return kept;
}

}  // namespace lvzoo
