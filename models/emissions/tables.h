// The emissions that are probability tables. Classes start at the data's own frequencies, moved apart by normal noise
// of scale `spread` on their logits, and towards clusters of DataShape::sample if there is one.
//
// bernoulli    p(x | k) = prod_d softmax(logits[k, d])[x_d], for logits [K, D, 2]
// categorical  the same for columns of classes, with logits [K, D, levels]
//              for text, p(word | k) = softmax(logits[k])[word]
#pragma once

#include <lvzoo/models/emissions/emission.h>

namespace lvzoo {

struct ImportedTables;

EmissionSpec bernoulli_emission();
EmissionSpec categorical_emission();

// The table that suits bits, words or classes.
std::shared_ptr<Emission> table_emission(const DataShape& data, int64_t classes, double spread);

// The emission in the JSON of `import`, of whatever kind its keys show. `words` is 0 if there is no vocabulary.
ImportedTables read_emission(const Json& tables, int64_t classes, int64_t words);

// The probabilities [..., 2] of off and on, from those of on.
inline Tensor off_and_on(const Tensor& on) { return torch::stack({1 - on, on}, -1); }

}  // namespace lvzoo
