// Sharing a loop out among LibTorch's threads.
#include <lvzoo/models/kernels/adapter.h>

#include <ATen/EmptyTensor.h>
#include <ATen/TensorIterator.h>

#include <algorithm>
#include <atomic>
#include <map>

namespace lvzoo::kernels {

int64_t parts_for(int64_t work, int64_t grain) {
  return work < 2 * grain ? 1 : std::min<int64_t>(work / grain, at::get_num_threads());
}

// at::parallel_for is a header template, serial unless its caller is built with the very OpenMP runtime that LibTorch
// uses. TensorIterator runs the copy inside the library, whatever the compiler and flags.
void run_parts(int64_t parts, c10::function_ref<void(int64_t)> task) {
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

void run_pieces(int64_t pieces, int64_t parts, c10::function_ref<void(int64_t)> task) {
  std::vector<std::atomic<int64_t>> taken(parts);
  run_parts(parts, [&](int64_t part) {
    for (int64_t turn = 0; turn < parts; ++turn) {
      const int64_t owner = (part + turn) % parts, first = pieces * owner / parts, last = pieces * (owner + 1) / parts;
      for (int64_t piece = first + taken[owner]++; piece < last; piece = first + taken[owner]++) task(piece);
    }
  });
}

void run_ranges(int64_t size, int64_t parts, int64_t alignment, c10::function_ref<void(int64_t, int64_t)> task) {
  const int64_t blocks = (size + alignment - 1) / alignment;
  parts = std::min(parts, blocks);
  if (parts == 0) return;
  run_parts(parts, [&](int64_t part) {
    task(blocks * part / parts * alignment, std::min(size, blocks * (part + 1) / parts * alignment));
  });
}

}  // namespace lvzoo::kernels
