// Tensors as nested JSON lists, for the tables that `import` reads and `export` writes.
#pragma once

#include <lvzoo/core/types.h>

namespace lvzoo {

Json to_json(const Tensor& tensor);

// tables[key] in float64. An extent of -1 in `shape` accepts any positive size. Throws an InputError naming the key.
Tensor read_table(const Json& tables, const std::string& key, const std::vector<int64_t>& shape);

// The logarithm of probabilities whose last axis sums to 1, or an InputError naming `what` and the row.
Tensor checked_log(const Tensor& probabilities, const std::string& what);

inline Tensor read_log_table(const Json& tables, const std::string& key, const std::vector<int64_t>& shape) {
  return checked_log(read_table(tables, key, shape), "'" + key + "'");
}

// softmax(logits) over the last axis, in float64 so that rows sum to 1 as written.
inline Json probabilities_json(const Tensor& logits) { return to_json(logits.to(torch::kDouble).softmax(-1)); }

}  // namespace lvzoo
