// Draws samples from a file that `lvzoo export` wrote, and scores them. It needs LibTorch and nothing of lvzoo.
#include <torch/script.h>
#include <torch/utils.h>

#include <iostream>

int main(int count, char** arguments) try {
  constexpr int64_t kSamples = 5;
  if (count != 2) {
    std::cerr << "usage: load_export MODEL.pt\n";
    return 2;
  }
  torch::manual_seed(0);
  const torch::NoGradGuard no_gradient;
  torch::jit::Module model = torch::jit::load(arguments[1]);

  // Bits come as one tensor, and sentences as (tokens, lengths).
  const c10::IValue drawn = model.run_method("sample", kSamples);
  const std::vector<c10::IValue> batch = drawn.isTuple() ? drawn.toTupleRef().elements().vec() : std::vector{drawn};
  const torch::Tensor log_prob = model.forward(batch).toTensor();

  std::vector<std::string> lines;
  if (drawn.isTuple()) {
    lines = model.get_method("decode")(batch).to<std::vector<std::string>>();
  } else {
    for (const torch::Tensor& bits : drawn.toTensor().unbind()) {
      lines.emplace_back();
      for (const torch::Tensor& bit : bits.unbind()) lines.back() += bit.item<bool>() ? '1' : '0';
    }
  }
  for (int64_t i = 0; i < kSamples; ++i) std::cout << log_prob[i].item<double>() << '\t' << lines[i] << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
