// The types of LibTorch and of nlohmann_json under the names that lvzoo uses.
#pragma once

#include <nlohmann/json.hpp>
#include <torch/torch.h>

namespace lvzoo {

using torch::Tensor;
using NamedTensors = std::map<std::string, Tensor>;
using Json = nlohmann::ordered_json;

}  // namespace lvzoo
