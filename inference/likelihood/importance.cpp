#include <lvzoo/core/log_space.h>
#include <lvzoo/inference/likelihood/importance.h>

namespace lvzoo {

int64_t samples_at_once(const Model& model, const Batch& batch) {
  constexpr double kBytesAtOnce = 32e6;
  constexpr double kRowsAtOnce = 4096;  // more make a small model no faster, and the gaps in the heap larger
  const double rows = std::min(kRowsAtOnce, kBytesAtOnce / model.footprint(batch.positions()));
  return std::max<int64_t>(1, std::llround(rows / static_cast<double>(batch.size())));
}

ImportanceEstimate importance_estimate(const Model& model, const Batch& batch, const Distribution& q, int64_t samples,
                                       Random& random) {
  const torch::NoGradGuard no_gradient;
  const auto doubles = batch.x.options().dtype(torch::kDouble);
  Tensor log_sum = torch::full({batch.size()}, kLogZero, doubles);
  Tensor log_sum_of_squares = log_sum;
  Tensor elbo = torch::zeros({batch.size()}, doubles);
  Tensor reconstruction = elbo;
  constexpr int64_t kMostRows = 10'000;
  const int64_t in_a_row = (samples + kMostRows - 1) / kMostRows;
  std::vector<Tensor> rows;
  Tensor waiting = torch::empty({0, batch.size()}, doubles);
  const int64_t piece = samples_at_once(model, batch);
  for (int64_t done = 0; done < samples; done += piece) {
    const Draw draw = q.sample(std::min(piece, samples - done), random);
    const Terms terms = model.checked_log_joint_terms(batch, draw.z);
    const Tensor log_weight = (total(terms) - total(draw.log_prob)).to(torch::kDouble);
    log_sum = log_sum.logaddexp(log_weight.logsumexp(0));
    log_sum_of_squares = log_sum_of_squares.logaddexp((2 * log_weight).logsumexp(0));
    elbo = elbo + log_weight.sum(0);
    reconstruction = reconstruction + terms.front().sum(0, false, torch::kDouble);
    waiting = torch::cat({waiting, log_weight});
    const int64_t full_rows = waiting.size(0) / in_a_row;
    const Tensor ready = waiting.narrow(0, 0, full_rows * in_a_row);
    rows.push_back(in_a_row == 1 ? ready : log_mean_exp(ready.unflatten(0, {full_rows, in_a_row}), 1));
    waiting = waiting.slice(0, ready.size(0));
  }
  return {log_sum - std::log(samples), elbo / samples, reconstruction / samples,
          (2 * log_sum - log_sum_of_squares).exp(), torch::cat(rows)};
}

Tensor importance_gap(const Model& model, const Batch& batch, const Distribution& q, const Latents& z,
                      const Tensor& log_likelihood, int64_t samples) {
  const torch::NoGradGuard no_gradient;
  const Tensor log_weight = (model.log_joint(batch, z) - total(q.log_prob(z))).squeeze(0).to(log_likelihood.options());
  const double share = 1 / static_cast<double>(samples);
  return (log_weight - log_likelihood + std::log(share)).logaddexp(torch::full_like(log_weight, std::log1p(-share)));
}

}  // namespace lvzoo
