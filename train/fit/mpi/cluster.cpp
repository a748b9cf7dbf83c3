#include <lvzoo/core/error.h>
#include <lvzoo/core/kernels/adapter.h>
#include <lvzoo/core/machine/control_group.h>
#include <lvzoo/train/fit/mpi/cluster.h>

#include <ATen/Parallel.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <fmt/format.h>
#include <sched.h>

#ifdef LVZOO_WITH_MPI
#include <dlfcn.h>
#include <mpi.h>
#endif

#include <charconv>
#include <cstring>

namespace lvzoo {

namespace {

int64_t number_in_environment(const char* name) {
  const char* text = std::getenv(name);
  int64_t number = 0;
  if (text != nullptr) std::from_chars(text, text + std::strlen(text), number);
  return number;
}

cpu_set_t allowed_cores() {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof(allowed), &allowed);
  return allowed;
}

}  // namespace

#ifdef LVZOO_WITH_MPI

namespace {

bool in_environment(const char* name) { return std::getenv(name) != nullptr; }

// How many tasks the launcher says that it started.
int64_t launched_tasks() {
  for (const char* name : {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (in_environment(name)) return number_in_environment(name);
  }
  return 1;
}

bool can_talk_to_launcher() {
#ifdef OPEN_MPI
  return in_environment("PMIX_RANK");
#else
  return in_environment("PMI_RANK") || (in_environment("PMIX_RANK") && dlsym(RTLD_DEFAULT, "PMIx_Init") != nullptr);
#endif
}

[[noreturn]] void refuse_launcher(int64_t tasks) {
  throw InputError(fmt::format(
      "this is one of {} tasks, and their launcher cannot talk to lvzoo's MPI. Use the mpiexec beside that MPI "
      "(.env/bin/mpiexec), or srun --mpi=pmi2; if each task has a job and an --out of its own, set LVZOO_ALONE=1",
      tasks));
}

// Each core is divided among the ranks on this machine that may run on it, and so is the control group's quota.
double share_of_cores(MPI_Comm machine) {
  const cpu_set_t allowed = allowed_cores();
  std::vector<int> users(CPU_SETSIZE);
  for (int core = 0; core < CPU_SETSIZE; ++core) users[core] = CPU_ISSET(core, &allowed) ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, users.data(), CPU_SETSIZE, MPI_INT, MPI_SUM, machine);
  double share = 0;
  for (int core = 0; core < CPU_SETSIZE; ++core) share += CPU_ISSET(core, &allowed) ? 1.0 / users[core] : 0;
  int neighbours = 1;
  MPI_Comm_size(machine, &neighbours);
  return std::min(share, ControlGroup::own().cpus / neighbours);
}

}  // namespace

Cluster Cluster::world() {
  static const Cluster world = [] {
    Cluster cluster;
    // Starting MPI takes time and opens sockets, and a launcher allows it only once for each task.
    const int64_t tasks = launched_tasks();
    if (tasks <= 1 || number_in_environment("LVZOO_ALONE") != 0) return cluster;
    if (!can_talk_to_launcher()) refuse_launcher(tasks);
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &cluster.rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &cluster.size_);
    if (cluster.size_ == 1) refuse_launcher(tasks);
    MPI_Comm machine{};
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &cluster.local_rank_);
    cluster.core_share_ = share_of_cores(machine);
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
  const auto sums = torch::unflatten_dense_tensors(message.to(tensors.front().device()), tensors);
  for (size_t i = 0; i < sums.size(); ++i) tensors[i] = sums[i].to(tensors[i].dtype());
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
  return std::llround(std::clamp(std::floor(core_share_ + 1e-6), 1.0, static_cast<double>(available_cores())));
}

void Cluster::choose_gpu(int64_t worker, int64_t workers) const {
  const auto gpus = static_cast<unsigned char>(torch::cuda::device_count());
  if (gpus < 2) return;
  const auto index = static_cast<c10::DeviceIndex>((local_rank_ * workers + worker) % gpus);
  c10::impl::VirtualGuardImpl(torch::kCUDA).setDevice({torch::kCUDA, index});
}

std::string Cluster::leaders_text(const std::string& text) const {
  std::vector<double> bytes(text.begin(), text.end());
  bytes.resize(std::llround(leaders_value(static_cast<double>(text.size()))));
  if (!leads()) std::ranges::fill(bytes, 0);
  sum(bytes);
  return {bytes.begin(), bytes.end()};
}

void Cluster::copy_leaders(const torch::Tensor& tensor) const {
  std::vector<torch::Tensor> own{leads() ? tensor.detach() : torch::zeros_like(tensor)};
  sum(own);
  tensor.detach().copy_(own.front());
}

void Cluster::require_same(const std::string& what, const std::string& value) const {
  const auto digest = static_cast<double>(std::hash<std::string>()(value) >> 12);
  std::array dissenters{leaders_value(digest) == digest ? 0.0 : 1.0};
  sum(dissenters);
  if (dissenters.front() > 0)
    throw InputError(
        fmt::format("the ranks work on one job, but were given different {}. Give all the same, or set "
                    "LVZOO_ALONE=1 for each to work alone",
                    what));
}

double Cluster::leaders_value(double value) const {
  std::array message{leads() ? value : 0};
  sum(message);
  return message.front();
}

int64_t available_cores() {
  const cpu_set_t allowed = allowed_cores();
  const int64_t cores = std::llround(std::min<double>(CPU_COUNT(&allowed), std::ceil(ControlGroup::own().cpus)));
  const int64_t asked = number_in_environment("OMP_NUM_THREADS");
  return asked > 0 ? std::min(asked, cores) : cores;
}

void use_threads(int64_t threads) {
  constexpr int64_t kMostThreads = 1024;
  const int count = static_cast<int>(threads > 0 ? std::min(threads, kMostThreads) : available_cores());
  if (at::get_num_threads() != count) at::set_num_threads(count);
  // Small probabilities are common here, and denormal numbers cost a hundred cycles each. The setting is per thread.
  kernels::run_on_every_thread([] { at::globalContext().setFlushDenormal(true); });
}

}  // namespace lvzoo
