#include <lvzoo/core/error.h>
#include <lvzoo/core/json_tensors.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

template <typename Number>
Json nest(const Number*& next, torch::IntArrayRef shape) {
  if (shape.empty()) return *next++;
  Json list = Json::array();
  for (int64_t i = 0; i < shape.front(); ++i) list.push_back(nest(next, shape.slice(1)));
  return list;
}

template <typename Number>
Json nest(const Tensor& tensor) {
  const Tensor host = tensor.detach().to(torch::kCPU, c10::CppTypeToScalarType<Number>::value).contiguous();
  const Number* next = host.data_ptr<Number>();
  return nest(next, host.sizes());
}

void flatten(const Json& value, const std::string& where, std::span<int64_t> shape, std::vector<double>& numbers) {
  if (shape.empty()) {
    if (!value.is_number()) throw InputError(fmt::format("{} must be a number", where));
    numbers.push_back(value.get<double>());
    return;
  }
  if (!value.is_array() || value.empty()) throw InputError(fmt::format("{} must be a list that is not empty", where));
  if (shape.front() < 0) shape.front() = std::ssize(value);
  if (std::ssize(value) != shape.front()) {
    throw InputError(fmt::format("{} has {} entries, and should have {}", where, value.size(), shape.front()));
  }
  for (size_t i = 0; i < value.size(); ++i)
    flatten(value[i], fmt::format("{}[{}]", where, i), shape.subspan(1), numbers);
}

}  // namespace

Json to_json(const Tensor& tensor) { return tensor.is_floating_point() ? nest<double>(tensor) : nest<int64_t>(tensor); }

Tensor read_table(const Json& tables, const std::string& key, const std::vector<int64_t>& shape) {
  if (!tables.contains(key)) throw InputError(fmt::format("the key '{}' is missing", key));
  std::vector<int64_t> found = shape;
  std::vector<double> numbers;
  flatten(tables[key], "'" + key + "'", found, numbers);
  return torch::tensor(numbers, torch::kDouble).view(found);
}

Tensor checked_log(const Tensor& probabilities, const std::string& what) {
  constexpr double kRounding = 1e-4;
  if (probabilities.min().item<double>() < 0)
    throw InputError(fmt::format("{} holds a probability outside 0 to 1", what));
  const Tensor sums = probabilities.sum(-1).flatten();
  const auto row = (sums - 1).abs().argmax().item<int64_t>();
  const auto sum = sums[row].item<double>();
  if (std::abs(sum - 1) > kRounding)
    throw InputError(fmt::format("row {} of {} sums to {:.6g}, not 1", row, what, sum));
  return probabilities.log();
}

}  // namespace lvzoo
