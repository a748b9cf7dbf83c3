#pragma once

#include <torch/torch.h>

#include <span>

namespace lvzoo {

// The processes that share a piece of work. By default there is one, and nothing is communicated.
class Cluster {
 public:
  // All ranks of the MPI job that launched this process, if one did with several tasks. Throws an InputError if the
  // launcher is one that this MPI cannot talk to.
  static Cluster world();
  // Ends MPI, if it began. A non-zero status takes every rank down, since the others would wait for ever.
  static void finish(int status);

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool leads() const { return rank_ == 0; }
  // This rank's share of the cores that it may run on.
  int64_t cores() const;
  // Makes --device cuda mean a GPU of its own for the calling thread, which is one of this rank's `workers`.
  void choose_gpu(int64_t worker = 0, int64_t workers = 1) const;

  // Replaces each tensor by its sum over the ranks, in one message.
  void sum(std::vector<torch::Tensor>& tensors) const;
  void sum(std::span<double> values) const;
  // The leader's value. No rank returns before all have called.
  double leaders_value(double value) const;
  std::string leaders_text(const std::string& text) const;
  // Gives every rank the leader's values.
  void copy_leaders(const torch::Tensor& tensor) const;
  void wait_for_all() const { leaders_value(0); }
  // Throws an InputError on every rank unless all give the same `value`, which is their `what`.
  void require_same(const std::string& what, const std::string& value) const;

 private:
  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;  // among the ranks on this machine
  double core_share_ = INFINITY;
};

// The cores that this process may run on, within the limits of its control group and of OMP_NUM_THREADS.
int64_t available_cores();

// Prepares the calling thread to compute with this many threads; 0 takes every core.
void use_threads(int64_t threads);

}  // namespace lvzoo
