#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/kernels/structures/log_matrix.h>
#include <lvzoo/core/log_space.h>

namespace lvzoo::kernels {

LogMatrix::LogMatrix(Tensor logs)
    : logs_(std::move(logs)), shift_(finite_max(logs_, -2)), weights_((logs_ - shift_).exp()) {}

Tensor LogMatrix::after(const Tensor& left) const {
  const Tensor shift = finite_max(left, -1);
  const Tensor sums = (left - shift).exp().matmul(weights_);
  const Tensor untrusted = sums < least_trusted(sums);
  if (!untrusted.any().item<bool>()) return sums.log() + shift + shift_;

  Tensor result = (sums.masked_fill(untrusted, 1).log() + shift + shift_).masked_fill(untrusted, kLogZero);
  const Tensor terms = (left > kLogZero).to(torch::kFloat).matmul((logs_ > kLogZero).to(torch::kFloat));
  const std::vector<Tensor> places = (untrusted & (terms > 0)).nonzero_numpy();
  if (places.front().numel() == 0) return result;
  using Indices = std::vector<torch::indexing::TensorIndex>;
  const Indices entries(places.begin(), places.end()), rows(places.begin(), places.end() - 1);
  Indices columns(places.begin(), places.begin() + logs_.dim() - 2);
  columns.emplace_back(places.back());
  return result.index_put_(entries, plain::log_sum_exp(left.index(rows) + logs_.mT().index(columns), 1, 0));
}

}  // namespace lvzoo::kernels
