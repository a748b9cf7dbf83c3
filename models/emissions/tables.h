// The emissions that are probability tables. Classes start at the data's own frequencies, moved apart by normal noise
// of scale `spread` on their logits.
//
// bernoulli    p(x | k) = prod_d softmax(logits[k, d])[x_d], for logits [K, D, 2]
// categorical  p(word | k) = softmax(logits[k])[word], for logits [K, V]
#pragma once

#include <lvzoo/models/emissions/emission.h>

namespace lvzoo {

// The one of the two that suits these values.
EmissionSpec table_emission(ValueKind values, double spread = 0.1);

// The probabilities [..., 2] of off and on, from those of on.
inline Tensor off_and_on(const Tensor& on) { return torch::stack({1 - on, on}, -1); }

}  // namespace lvzoo
