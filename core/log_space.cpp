#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/log_space.h>

namespace lvzoo {

Tensor log_sum_exp(const Tensor& x, int64_t dim) { return kernels::log_sum_exp(x, dim); }

Tensor log_mean_exp(const Tensor& x, int64_t dim) { return kernels::log_sum_exp(x, dim, -std::log(x.size(dim))); }

}  // namespace lvzoo
