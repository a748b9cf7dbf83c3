// Calls the methods of an export with nothing but LibTorch: loader MODEL.pt CALLS ANSWERS.
// CALLS is a pickled tuple of (method, arguments...). ANSWERS gets each call's result, or its error as a string.
#include <torch/csrc/jit/serialization/import.h>
#include <torch/csrc/jit/serialization/pickle.h>
#include <torch/utils.h>

#include <fstream>
#include <iostream>
#include <iterator>

namespace {

c10::IValue answer(const torch::jit::Module& module, const c10::IValue& call) {
  const auto& parts = call.toTupleRef().elements();
  try {
    return module.get_method(parts[0].toStringRef())(std::vector<c10::IValue>(parts.begin() + 1, parts.end()));
  } catch (const std::exception& error) {
    return std::string(error.what());
  }
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 4) throw std::invalid_argument("usage: loader MODEL.pt CALLS ANSWERS");
  torch::set_num_threads(1);
  torch::manual_seed(0);
  const torch::NoGradGuard no_gradient;
  const torch::jit::Module module = torch::jit::load(arguments[1]);
  std::ifstream input(arguments[2], std::ios::binary);
  const c10::IValue calls = torch::jit::pickle_load({std::istreambuf_iterator<char>(input), {}});

  std::vector<c10::IValue> answers;
  for (const c10::IValue& call : calls.toTupleRef().elements()) answers.push_back(answer(module, call));
  const std::vector<char> bytes = torch::jit::pickle_save(c10::ivalue::Tuple::create(answers));
  std::ofstream output(arguments[3], std::ios::binary);
  return output.write(bytes.data(), static_cast<std::streamsize>(bytes.size())).flush() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
