#include <lvzoo/models/kernels/adapter.h>
#include <lvzoo/train/loop/cluster.h>

#include <ATen/Parallel.h>
#include <sched.h>

#ifdef LVZOO_WITH_MPI
#include <mpi.h>
#endif

#include <thread>

namespace lvzoo {

#ifdef LVZOO_WITH_MPI

Cluster Cluster::world() {
  static const Cluster world = [] {
    Cluster cluster;
    // Starting MPI takes time and opens sockets, so a process that no launcher started leaves it alone.
    const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
    if (std::ranges::none_of(std::array{"PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK"}, is_set)) return cluster;
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &cluster.rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &cluster.size_);
    MPI_Comm machine{};
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_size(machine, &cluster.neighbours_);
    MPI_Comm_free(&machine);
    return cluster;
  }();
  return world;
}

void Cluster::finish(int status) {
  int started = 0;
  MPI_Initialized(&started);
  if (started == 0) return;
  if (status != 0) MPI_Abort(MPI_COMM_WORLD, status);
  MPI_Finalize();
}

void Cluster::sum(std::vector<torch::Tensor>& tensors) const {
  if (size_ == 1 || tensors.empty()) return;
  const torch::Tensor message =
      torch::flatten_dense_tensors(tensors).to(torch::kCPU, /*non_blocking=*/false, /*copy=*/true);
  MPI_Allreduce(MPI_IN_PLACE, message.data_ptr(), c10::checked_convert<int>(message.numel(), "an MPI count"),
                message.scalar_type() == torch::kDouble ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  tensors = torch::unflatten_dense_tensors(message.to(tensors.front().device()), tensors);
}

void Cluster::sum(std::span<double> values) const {
  if (size_ > 1)
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

#else

Cluster Cluster::world() { return {}; }
void Cluster::finish(int /*status*/) {}
void Cluster::sum(std::vector<torch::Tensor>& /*tensors*/) const {}
void Cluster::sum(std::span<double> /*values*/) const {}

#endif

int64_t Cluster::cores() const {
  const int64_t share = std::thread::hardware_concurrency() / neighbours_;
  return std::clamp<int64_t>(share, 1, available_cores());
}

double Cluster::leaders_value(double value) const {
  std::array message{leads() ? value : 0};
  sum(message);
  return message.front();
}

int64_t available_cores() {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof(allowed), &allowed);
  return CPU_COUNT(&allowed);
}

void use_threads(int64_t threads) {
  constexpr int64_t kMostThreads = 1024;
  const int count = static_cast<int>(threads > 0 ? std::min(threads, kMostThreads) : available_cores());
  if (at::get_num_threads() != count) at::set_num_threads(count);
  // Small probabilities are common here, and denormal numbers cost a hundred cycles each. The setting is per thread.
  kernels::run_parts(count, [](int64_t) { at::globalContext().setFlushDenormal(true); });
}

}  // namespace lvzoo
