#pragma once

#include <torch/torch.h>

#include <span>

namespace lvzoo {

// The processes that share a piece of work. By default there is one, and nothing is communicated.
class Cluster {
 public:
  // All ranks of the MPI job that launched this process, if one did.
  static Cluster world();
  // Ends MPI, if it began. A non-zero status takes every rank down, since the others would wait for ever.
  static void finish(int status);

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool leads() const { return rank_ == 0; }
  // This rank's share of its machine's cores.
  int64_t cores() const;

  // Replaces each tensor by its sum over the ranks, in one message.
  void sum(std::vector<torch::Tensor>& tensors) const;
  void sum(std::span<double> values) const;
  // The leader's value. No rank returns before all have called.
  double leaders_value(double value) const;
  void wait_for_all() const { leaders_value(0); }

 private:
  int rank_ = 0;
  int size_ = 1;
  int neighbours_ = 1;  // ranks on this machine
};

// The cores that this process may run on.
int64_t available_cores();

// Prepares the calling thread to compute with this many threads; 0 takes every core.
void use_threads(int64_t threads);

}  // namespace lvzoo
