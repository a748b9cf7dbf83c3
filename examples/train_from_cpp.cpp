// Trains a belief net in memory, scores one of its own samples, and stores it.
#include <lvzoo/train/commands/commands.h>

#include <iostream>

int main() try {
  const auto registry = lvzoo::Registry::built_in();
  lvzoo::Observer silent;
  const lvzoo::TrainedRun run =
      lvzoo::train(registry, {{"model", "sbn"}, {"inference", "rws"}, {"data", "digits"}}, silent);
  std::cout << "test nll " << run.result.test.value().nll << '\n';
  std::cout << "log p(sample) " << run.log_prob(run.sample(1)).item<double>() << '\n';
  run.save("sbn-run");  // for Run::open, and for the command line
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
