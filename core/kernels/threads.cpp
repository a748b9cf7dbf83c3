// Sharing a loop out among LibTorch's threads.
#include <lvzoo/core/kernels/adapter.h>

#include <ATen/EmptyTensor.h>
#include <ATen/TensorIterator.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <fstream>
#include <map>

// How many milliseconds an idle thread spins before it sleeps, in LLVM's and Intel's OpenMP. Null under any other.
extern "C" [[gnu::weak]] int kmp_get_blocktime();
extern "C" [[gnu::weak]] void kmp_set_blocktime(int milliseconds);

namespace lvzoo::kernels {
namespace {

// at::parallel_for is a header template, serial unless its caller is built with the very OpenMP runtime that LibTorch
// uses, and Clang cannot build for the GNU one of PyPI's PyTorch. TensorIterator runs the copy inside the library.
void run_together(int64_t parts, c10::function_ref<void(int64_t)> task) {
  if (parts == 1) return task(0);
  thread_local std::map<int64_t, at::TensorIterator> iterators;
  if (!iterators.contains(parts)) {
    iterators.emplace(
        parts, at::TensorIteratorConfig().add_owned_const_input(at::detail::empty_cpu({parts}, torch::kByte)).build());
  }
  at::TensorIterator& slots = iterators.at(parts);
  const char* first = static_cast<const char*>(slots.data_ptr(0));
  slots.for_each(
      [&](char** data, const int64_t* /*strides*/, int64_t count) {
        for (int64_t i = 0; i < count; ++i) task(data[0] - first + i);
      },
      /*grain_size=*/1);
}

// Whether other processes are taking the threads' cores. Each parallel loop then waits for a thread that is not
// running, while the others spin. A loop has the same parts either way, so this never changes a result.
class Crowding {
 public:
  bool lasts() {
    if (const Clock::time_point now = Clock::now(); now >= next_look_) look(now);
    return crowded_;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::duration kTrial = std::chrono::milliseconds(25), kLongestSpell = std::chrono::seconds(2);

  // How long the threads have been ready to run without a core, in all.
  static std::chrono::nanoseconds time_queued() {
    std::atomic<int64_t> sum = 0;
    run_on_every_thread([&] {
      int64_t running = 0, queued = 0;
      std::ifstream("/proc/thread-self/schedstat") >> running >> queued;
      sum += queued;
    });
    return std::chrono::nanoseconds(sum);
  }

  // Each crowded spell is followed by a trial, and each trial that fails doubles the spell.
  void look(Clock::time_point now) {
    const std::chrono::nanoseconds queued = time_queued();
    const bool was_crowded = crowded_;
    crowded_ = !was_crowded && queued - queued_ > 0.3 * (now - last_look_);
    if (!was_crowded) spell_ = crowded_ ? std::min(2 * spell_, kLongestSpell) : kTrial;
    queued_ = queued;
    last_look_ = now;
    next_look_ = now + (crowded_ ? spell_ : kTrial);
    if (crowded_ == was_crowded || kmp_set_blocktime == nullptr) return;
    if (crowded_) blocktime_ = kmp_get_blocktime();
    kmp_set_blocktime(crowded_ ? 0 : blocktime_);
  }

  bool crowded_ = false;
  Clock::duration spell_ = kTrial;
  Clock::time_point last_look_, next_look_;
  std::chrono::nanoseconds queued_{};
  int blocktime_ = 0;
};

}  // namespace

int64_t parts_for(int64_t work, int64_t grain) {
  return work < 2 * grain ? 1 : std::min<int64_t>(work / grain, at::get_num_threads());
}

void run_on_every_thread(c10::function_ref<void()> task) {
  run_together(at::get_num_threads(), [&](int64_t /*part*/) { task(); });
}

void run_parts(int64_t parts, c10::function_ref<void(int64_t)> task) {
  thread_local Crowding crowding;
  // With more than two threads, most still have a core, and running in turn would be slower.
  const bool in_turn = parts == 1 || (crowding.lasts() && at::get_num_threads() == 2);
  if (!in_turn) return run_together(parts, task);
  for (int64_t part = 0; part < parts; ++part) task(part);
}

void run_pieces(int64_t pieces, int64_t parts, c10::function_ref<void(int64_t)> task) {
  std::vector<std::atomic<int64_t>> taken(parts);
  run_parts(parts, [&](int64_t part) {
    for (int64_t turn = 0; turn < parts; ++turn) {
      const int64_t owner = (part + turn) % parts, first = pieces * owner / parts, last = pieces * (owner + 1) / parts;
      for (int64_t piece = first + taken[owner]++; piece < last; piece = first + taken[owner]++) task(piece);
    }
  });
}

std::pair<int64_t, int64_t> range_of(int64_t part, int64_t parts, int64_t size, int64_t alignment) {
  const int64_t blocks = (size + alignment - 1) / alignment;
  return {blocks * part / parts * alignment, std::min(size, blocks * (part + 1) / parts * alignment)};
}

void run_ranges(int64_t size, int64_t parts, int64_t alignment, c10::function_ref<void(int64_t, int64_t)> task) {
  parts = std::min(parts, (size + alignment - 1) / alignment);
  if (parts > 0) run_parts(parts, [&](int64_t part) { std::apply(task, range_of(part, parts, size, alignment)); });
}

}  // namespace lvzoo::kernels
