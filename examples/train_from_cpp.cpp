// Trains a belief net, opens the stored run, and scores one of its own samples.
#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/run/run.h>

#include <iostream>

int main() try {
  const auto registry = lvzoo::Registry::built_in();
  const lvzoo::Options options{{"model", "sbn"}, {"inference", "rws"}, {"data", "digits"}, {"out", "sbn-run"}};
  lvzoo::Observer silent;
  std::cout << "test nll " << lvzoo::train(registry, options, silent)["test"]["nll"] << '\n';

  const auto run = lvzoo::Run::open(registry, "sbn-run");
  lvzoo::Random random(0);
  const lvzoo::Batch dream = run.model->simulate(1, random, {}).batch;
  std::cout << "log p(sample) " << run.model->posterior(dream)->log_partition().item<double>() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
