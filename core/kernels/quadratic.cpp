// Gaussian scores. Each thread takes a fixed range of the rows, and their moments are added in order.
#include <lvzoo/core/kernels/adapter.h>
#include <lvzoo/core/kernels/kernels.h>

namespace lvzoo::kernels {
namespace {

simd::ByClass by_class(const Tensor& values) {
  if (values.scalar_type() == torch::kDouble) return values.data_ptr<double>();
  return floats(values);
}

class QuadraticRows {
 public:
  QuadraticRows(const RealVectors& values, Monomials monomials, const Tensor& coefficients)
      : terms_(coefficients.size(1)),
        table_{.columns = values.x.size(-1),
               .classes = coefficients.size(0),
               .padded_terms = in_tiles(terms_),
               .padded_classes = in_tiles(coefficients.size(0)),
               .crossed = monomials == Monomials::Crossed,
               .x = hold<double>(values.x),
               .present = hold<bool>(values.present),
               .observed = hold<bool>(values.observed),
               .centre = hold<double>(values.centre),
               .inverse_scale = hold<double>(values.scale.reciprocal())},
        rows_(values.x.numel() / table_.columns),
        parts_(parts_for(rows_ * terms_ * table_.padded_classes, 1 << 19)) {}

  Tensor scores(const Tensor& coefficients, torch::IntArrayRef shape, torch::Dtype type) const {
    const Tensor padded = torch::zeros({table_.padded_terms, table_.padded_classes}, torch::kDouble);
    unpadded(padded).copy_(coefficients.detach());
    Tensor result = torch::empty(shape, type);
    const auto* from = padded.data_ptr<double>();
    const simd::ByClass to = by_class(result);
    run_ranges(rows_, parts_, 1,
               [&](int64_t begin, int64_t end) { simd::quadratic_scores(table_, begin, end, from, to); });
    return result;
  }

  Tensor moments(const Tensor& weights) const {
    const Tensor sums = torch::zeros({parts_, table_.padded_terms, table_.padded_classes}, torch::kDouble);
    const simd::ByClass from = by_class(weights);
    auto* to = sums.data_ptr<double>();
    const int64_t stride = sums.stride(0);
    run_parts(parts_, [&](int64_t part) {
      simd::add_moments(table_, rows_ * part / parts_, rows_ * (part + 1) / parts_, from, to + part * stride);
    });
    return unpadded(sums.sum(0)).contiguous();
  }

 private:
  static int64_t in_tiles(int64_t size) {
    return (size + simd::quadratic_tile - 1) / simd::quadratic_tile * simd::quadratic_tile;
  }
  Tensor unpadded(const Tensor& padded) const { return padded.narrow(0, 0, terms_).narrow(1, 0, table_.classes).t(); }

  template <class Value>
  const Value* hold(const Tensor& tensor) {
    return tensor.defined() ? held_.emplace_back(tensor.contiguous()).data_ptr<Value>() : nullptr;
  }

  std::vector<Tensor> held_;  // what table_ points into
  int64_t terms_;
  simd::Quadratic table_;
  int64_t rows_, parts_;
};

// y' N y, where N has the coefficients as its upper triangle, by whichever order of multiplying holds less.
Tensor crossed_scores(const Tensor& y, const Tensor& coefficients) {
  const int64_t width = y.size(1);
  const Tensor pairs = torch::triu_indices(width, width, 0, y.options().dtype(torch::kLong));
  const Tensor upper = coefficients.new_zeros({coefficients.size(0), width * width})
                           .index_copy(1, pairs[0] * width + pairs[1], coefficients);
  if (width < 2 * upper.size(0)) return (y.unsqueeze(2) * y.unsqueeze(1)).flatten(1).mm(upper.t());
  return (y.matmul(upper.unflatten(1, {width, width})) * y).sum(2).t();
}

}  // namespace

Tensor quadratic(const RealVectors& values, Monomials monomials, const Tensor& coefficients, torch::Dtype type) {
  const int64_t columns = values.x.size(-1);
  const int64_t terms = monomials == Monomials::Diagonal ? 3 * columns : (columns + 1) * (columns + 2) / 2;
  TORCH_CHECK(coefficients.dim() == 2 && coefficients.size(1) == terms && values.centre.sizes() == columns &&
                  values.scale.sizes() == columns &&
                  (!values.present.defined() || values.present.numel() * columns == values.x.numel()) &&
                  (!values.observed.defined() || values.observed.sizes() == values.x.sizes()),
              "quadratic: the shapes do not fit");
  if (!values.x.is_cpu()) return plain::quadratic(values, monomials, coefficients, type);
  const QuadraticRows rows(values, monomials, coefficients);
  std::vector<int64_t> shape = values.x.sizes().vec();
  shape.back() = coefficients.size(0);
  Tensor result = rows.scores(coefficients, shape, type);
  if (!needs_gradient(coefficients)) return result;
  return with_derivative(
      result,
      {.inputs = {coefficients},
       .backward = [rows](const Backward& pass) { return variable_list{rows.moments(pass.upstream)}; },
       .twin = [=](const variable_list& saved) { return plain::quadratic(values, monomials, saved[0], type); }});
}

Tensor plain::quadratic(const RealVectors& values, Monomials monomials, const Tensor& coefficients, torch::Dtype type) {
  const Tensor ones = values.observed.defined() ? values.observed.to(torch::kDouble) : torch::ones_like(values.x);
  const Tensor u = (values.x - values.centre) / values.scale * ones;
  const Tensor scores = monomials == Monomials::Diagonal
                            ? torch::cat({ones, u, u.square()}, -1).matmul(coefficients.t())
                            : crossed_scores(torch::constant_pad_nd(u.flatten(0, -2), {1, 0}, 1), coefficients)
                                  .unflatten(0, u.sizes().slice(0, u.dim() - 1));
  return (values.present.defined() ? scores.where(values.present.unsqueeze(-1), 0) : scores).to(type);
}

}  // namespace lvzoo::kernels
