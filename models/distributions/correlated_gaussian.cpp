#include <lvzoo/models/distributions/correlated_gaussian.h>

#include <numbers>

namespace lvzoo {
namespace {

Tensor times_vectors(const Tensor& matrix, const Tensor& vectors) {
  return matrix.dim() == 2 ? vectors.matmul(matrix.t()) : torch::einsum("bij,...bj->...bi", {matrix, vectors});
}

}  // namespace

CovarianceFactor CovarianceFactor::of_lower_triangle(const Tensor& matrix) {
  return {matrix,
          torch::linalg_solve_triangular(matrix, torch::eye(matrix.size(-1), matrix.options()), /*upper=*/false),
          matrix.diagonal(0, -2, -1).log().sum(-1)};
}

Draw CorrelatedGaussian::draw(int64_t samples, Sampler& sampler) const {
  const Tensor path =
      mean_ + times_vectors(factor_.matrix, sampler.noise(sample_shape(samples, mean_), mean_.options()));
  const Latents z{sampler.pathwise() ? path : path.detach()};
  return {z, log_prob(z)};
}

Terms CorrelatedGaussian::log_prob(const Latents& z) const {
  const double constant = static_cast<double>(mean_.size(-1)) * std::log(2 * std::numbers::pi) / 2;
  return {-times_vectors(factor_.inverse, z.front() - mean_).square().sum(-1) / 2 -
          (factor_.log_determinant + constant)};
}

// The noise then has the precision I + F' diag(precision) F.
std::shared_ptr<Distribution> CorrelatedGaussian::tilted(const Tensor& centre, const Tensor& log_precision,
                                                         bool held) const {
  const auto own = [held](const Tensor& tensor) { return held ? tensor.detach() : tensor; };
  const Tensor mean = own(mean_), matrix = own(factor_.matrix), precision = log_precision.exp();
  const Tensor of_noise =
      torch::eye(mean.size(-1), mean.options()) + matrix.mT().matmul(precision.unsqueeze(-1) * matrix);
  const auto root = CovarianceFactor::of_lower_triangle(std::get<0>(torch::linalg_cholesky_ex(of_noise)));
  const CovarianceFactor factor{matrix.matmul(root.inverse.mT()), root.matrix.mT().matmul(own(factor_.inverse)),
                                own(factor_.log_determinant) - root.log_determinant};
  return std::make_shared<CorrelatedGaussian>(
      mean + times_vectors(factor.matrix.matmul(factor.matrix.mT()), precision * (centre - mean)), factor);
}

}  // namespace lvzoo
