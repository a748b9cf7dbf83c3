#include <lvzoo/core/error.h>
#include <lvzoo/core/json_tensors.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/option_table.h>
#include <lvzoo/models/emissions/gaussian.h>
#include <lvzoo/models/emissions/seeding.h>
#include <lvzoo/models/emissions/small_gaussians.h>
#include <lvzoo/models/model.h>
#include <lvzoo/models/networks/layers.h>
#include <lvzoo/models/networks/standardizer.h>

#include <fmt/format.h>

#include <numbers>

namespace lvzoo {
namespace {

constexpr double kFewestRows = 1e-10;  // a class with fewer keeps its parameters
constexpr double kAtFloor = 1e-3;      // what is left of the learned variance there, as a share of the floor

double half_log_two_pi() { return std::log(2 * std::numbers::pi) / 2; }

enum class Covariance { Spherical, Diagonal, Tied, Full };

struct GaussianSettings {
  Covariance covariance;
  double floor;
};

// `auto` is decided by fitting each of the others, and stands for diagonal until then.
OptionTable<GaussianSettings> gaussian_table() {
  using enum Covariance;
  return {{&GaussianSettings::covariance,
           "covariance",
           {{kAuto, Diagonal}, {"spherical", Spherical}, {"diagonal", Diagonal}, {"tied", Tied}, {"full", Full}},
           "of a Gaussian emission; auto chooses by BIC"},
          {&GaussianSettings::floor,
           Option::positive("min-variance", 1e-12, "its least variance, as a share of the column's")}};
}

Tensor packed_factor(const Tensor& covariance) {
  const Tensor factor = torch::linalg_cholesky(covariance);
  factor.diagonal(0, 1, 2).log_();
  return factor;
}

// The natural parameters are float64 whatever the model's type, since variances are differences of large sums.
class GaussianEmission : public Emission {
 public:
  GaussianEmission(const DataShape& data, int64_t classes, const GaussianSettings& settings)
      : covariance(settings.covariance),
        floor(settings.floor),
        units(register_module("units", std::make_shared<Standardizer>(data.mean, data.scale))),
        mean(register_parameter("mean", initial_weights({classes, data.size}, 0.1))),
        initial_variance(torch::ones({data.size}, torch::kDouble)) {
    if (!data.sample.defined()) return;
    const torch::NoGradGuard no_gradient;
    const Tensor points = units->standardize(data.sample);
    const Tensor members = k_means(points.nan_to_num() / stretch().sqrt(), classes);
    mean.copy_(cluster_means(members, points, mean, kFewestRows));
    const Tensor within = (points - members.mm(mean.to(torch::kDouble))).square().nanmean(0).nan_to_num(1);
    // Clusters that split a column exactly must not start collapsed.
    initial_variance = within.where(within > 1e-13, 0.01);
  }

  Tensor sample(const Tensor& classes, Random& random, double temperature) const override {
    return sample_around(torch::embedding(mean, classes).to(torch::kDouble), classes, random, temperature);
  }
  Tensor sample_around(const Tensor& centres, const Tensor& classes, Random& random, double temperature) const {
    const Tensor noise = std::sqrt(temperature) * random.normal(centres.sizes(), centres.options());
    return units->restore(centres + scaled_noise(classes, noise));
  }
  Tensor means() const override { return units->restore(mean); }
  Tensor deviations() const override { return variances().sqrt() * units->scale(); }
  Json tables() const override {
    return {{"means", to_json(means())},
            {"covariances", to_json(covariances() * units->scale().outer(units->scale()))}};
  }
  bool can_maximize() const override { return true; }

 protected:
  virtual Tensor scaled_noise(const Tensor& classes, const Tensor& noise) const = 0;
  virtual Tensor variances() const = 0;  // [K, D]
  virtual Tensor covariances() const = 0;

  // [D]: a spherical covariance is round in the data's units, so in standard units it is stretched along narrow
  // columns.
  Tensor stretch() const {
    const Tensor scale = units->scale();
    return covariance == Covariance::Spherical ? (scale.max() / scale).square() : torch::ones_like(scale);
  }

  kernels::RealVectors measurements(const Batch& batch) const {
    return {batch.x, batch.mask, batch.observed, units->centre(), units->scale()};
  }
  Tensor above_floor(const Tensor& variances) const { return (variances - floor).clamp_min(kAtFloor * floor); }

  Covariance covariance;
  double floor;
  std::shared_ptr<Standardizer> units;
  Tensor mean;
  Tensor initial_variance;
};

// Each column's statistics are (1, x, x^2), and the natural parameters [K, 3, D].
class DiagonalGaussian : public GaussianEmission {
 public:
  DiagonalGaussian(const DataShape& data, int64_t classes, const GaussianSettings& settings)
      : GaussianEmission(data, classes, settings) {
    const Tensor variance =
        is_spherical() ? (initial_variance / stretch()).mean(0, /*keepdim=*/true) : initial_variance;
    log_scale_ = register_parameter("log_scale", (variance.log() / 2).to(torch::kFloat).repeat({classes, 1}));
  }

  Tensor natural_parameters() const override {
    const Tensor variance = variances();
    const Tensor slope = mean / variance;
    return torch::stack({-(mean * slope + variance.log()) / 2 - half_log_two_pi(), slope, -0.5 / variance}, 1);
  }
  Tensor log_prob(const Batch& batch, const Tensor& natural) const override {
    const Tensor log_jacobian = torch::constant_pad_nd(units->scale().log(), {0, 2 * mean.size(1)});
    return kernels::quadratic(measurements(batch), kernels::Monomials::Diagonal, natural.flatten(1) - log_jacobian,
                              mean.scalar_type());
  }
  void maximize(const Tensor& statistics) override {
    Tensor rows = statistics.select(1, 0);
    const Tensor centre = statistics.select(1, 1) / rows.clamp_min(kFewestRows);
    Tensor squares = statistics.select(1, 2) - rows * centre.square();
    mean.copy_(centre.where(rows > kFewestRows, mean));
    if (is_spherical()) {
      squares = (squares / stretch()).sum(1, /*keepdim=*/true);
      rows = rows.sum(1, /*keepdim=*/true);
    }
    log_scale_.copy_((above_floor(squares / rows).log() / 2).where(rows > kFewestRows, log_scale_));
  }
  Tensor degenerate() const override { return (unstretched_variances() < 2 * floor).expand_as(mean).nonzero(); }

 private:
  bool is_spherical() const { return covariance == Covariance::Spherical; }
  Tensor unstretched_variances() const { return (2 * log_scale_.to(torch::kDouble)).exp() + floor; }
  Tensor variances() const override {
    return is_spherical() ? unstretched_variances() * stretch() : unstretched_variances();
  }
  Tensor covariances() const override { return variances().diag_embed(); }
  Tensor scaled_noise(const Tensor& classes, const Tensor& noise) const override {
    return torch::embedding(variances().sqrt(), classes) * noise;
  }

  Tensor log_scale_;
};

// With y = (1, u, x) for F inputs u, log p = y' N y for natural parameters N [K, 1 + F + D, 1 + F + D], and the
// statistics are y y'. With inputs it serves diagonal covariances too.
class FullGaussian : public GaussianEmission {
 public:
  FullGaussian(const DataShape& data, int64_t classes, const GaussianSettings& settings)
      : GaussianEmission(data, classes, settings),
        factor_(register_parameter(
            "factor", initial_weights({covariance == Covariance::Tied ? 1 : classes, data.size, data.size}, 0) +
                          (initial_variance.log() / 2).to(torch::kFloat).diag())),
        inputs_(data.inputs()) {
    std::vector<int64_t> upper;
    std::vector<double> repeats;
    for (int64_t width = 1 + inputs_ + data.size, row = 0; row < width; ++row) {
      for (int64_t column = row; column < width; ++column) {
        upper.push_back(row * width + column);
        repeats.push_back(column == row ? 1 : 2);
      }
    }
    upper_ = torch::tensor(upper);
    repeats_ = torch::tensor(repeats, torch::kDouble);
    if (inputs_ > 0)
      slopes_ = register_parameter("slopes", initial_weights({classes, data.size, inputs_}, 0.5 / std::sqrt(inputs_)));
  }

  Tensor sample_after(const Context& context, const Tensor& classes, Random& random,
                      double temperature) const override {
    if (!context.inputs.defined()) return sample(classes, random, temperature);
    const Tensor own = centres_after(context).index({torch::arange(classes.size(0), classes.options()), classes});
    return sample_around(own, classes, random, temperature);
  }
  Expected expected_after(const Context& context) const override {
    const Tensor centres = centres_after(context);
    return {units->restore(centres), deviations().square().expand_as(centres)};
  }
  Tensor slopes() const override {
    return inputs_ > 0 ? (slopes_ * units->scale().unsqueeze(1)).unsqueeze(2) : Tensor();
  }
  Tensor correlations() const override {
    const Tensor scales = variances().sqrt();
    return is_diagonal() ? Tensor() : covariances() / (scales.unsqueeze(1) * scales.unsqueeze(2));
  }

  Tensor natural_parameters() const override {
    if (Tensor quick = is_small() ? small_gaussians::natural_parameters(mean, factor_, floor) : Tensor();
        quick.defined())
      return quick;
    const Tensor root = torch::linalg_cholesky(covariances());
    const Tensor identity = torch::eye(mean.size(1), root.options()).expand_as(root);
    const Tensor whitened =
        torch::linalg_solve_triangular(root, torch::cat({-coefficients(), identity}, 2), /*upper=*/false);
    const Tensor log_normalizer = (root.diagonal(0, 1, 2).log() + half_log_two_pi()).sum(1).view({-1, 1, 1});
    return -whitened.mT().bmm(whitened) / 2 -
           torch::constant_pad_nd(log_normalizer, {0, inputs_ + mean.size(1), 0, inputs_ + mean.size(1)});
  }
  Tensor log_prob(const Batch& batch, const Tensor& natural) const override {
    const Tensor by_pair =
        natural.flatten(1).index_select(1, upper_.to(natural.device())) * repeats_.to(natural.device());
    const Tensor log_scale = units->scale().log();
    if (!batch.observed.defined())
      return kernels::quadratic(with_inputs(batch), kernels::Monomials::Crossed, by_pair, mean.scalar_type())
          .sub_(log_scale.sum());
    const Tensor symmetric = (natural + natural.mT()) / 2;
    // The integrals cancel much of these scores, so they stay in float64.
    const Tensor scores = kernels::quadratic(with_inputs(batch), kernels::Monomials::Crossed, by_pair, torch::kDouble);
    const Tensor integrated = with_integrals(scores.flatten(0, -2), batch, symmetric).reshape_as(scores);
    return (integrated - (batch.observed * log_scale).sum(-1, /*keepdim=*/true)).to(mean.dtype());
  }
  void maximize(const Tensor& statistics) override {
    if (is_small() && small_gaussians::maximize(statistics, floor, kFewestRows, mean, factor_)) return;
    Tensor rows = statistics.narrow(1, 0, 1).narrow(2, 0, 1);
    const Tensor sums = (statistics + statistics.mT()) / 2;
    const int64_t given = 1 + inputs_;
    const Tensor of_given = sums.narrow(1, 0, given).narrow(2, 0, given),
                 crossed = sums.slice(1, given).narrow(2, 0, given);
    const Tensor fitted = inputs_ == 0 ? crossed / rows.clamp_min(kFewestRows)
                                       : crossed.bmm(torch::linalg_pinv(of_given, 1e-12, /*hermitian=*/true));
    Tensor scatter =
        sums.slice(1, given).slice(2, given) - (inputs_ == 0 ? rows * fitted * fitted.mT() : fitted.bmm(crossed.mT()));
    mean.copy_(fitted.select(2, 0).where(rows.squeeze(2) > kFewestRows, mean));
    if (inputs_ > 0) slopes_.copy_(fitted.slice(2, 1).where(rows > kFewestRows, slopes_));
    if (is_diagonal()) scatter = scatter.diagonal(0, 1, 2).diag_embed();
    if (covariance == Covariance::Tied) {
      scatter = scatter.sum(0, /*keepdim=*/true);
      rows = rows.sum(0, /*keepdim=*/true);
    }
    const auto [spectrum, axes] = torch::linalg_eigh(scatter / rows.clamp_min(kFewestRows));
    // The last term keeps the matrix positive in float64, however low the floor is.
    const Tensor learned = above_floor(spectrum).maximum(1e-14 * spectrum.amax(1, /*keepdim=*/true));
    factor_.copy_(packed_factor((axes * learned.unsqueeze(1)).bmm(axes.mT())).where(rows > kFewestRows, factor_));
  }
  int64_t free_parameters() const override {
    return mean.numel() * (1 + inputs_) + factor_.size(0) * mean.size(1) * (is_diagonal() ? 2 : mean.size(1) + 1) / 2;
  }
  double footprint() const override { return GaussianEmission::footprint() + 24.0 * static_cast<double>(mean.numel()); }
  Tensor degenerate() const override {
    const Tensor flat_columns = variances() < 2 * floor;
    const Tensor flat_axes = (torch::linalg_eigvalsh(covariances()) < 2 * floor).sum(1) > flat_columns.sum(1);
    return torch::cat({flat_columns.nonzero(), torch::constant_pad_nd(flat_axes.nonzero(), {0, 1}, -1)});
  }

 private:
  bool is_small() const { return inputs_ == 0 && small_gaussians::suit(factor_); }
  bool is_diagonal() const { return covariance == Covariance::Diagonal; }
  // [K, D, 1 + F]
  Tensor coefficients() const {
    return (inputs_ > 0 ? torch::cat({mean.unsqueeze(2), slopes_}, 2) : mean.unsqueeze(2)).to(torch::kDouble);
  }
  Tensor centres_after(const Context& context) const {
    if (!context.inputs.defined() || inputs_ == 0) return mean.to(torch::kDouble).unsqueeze(0);
    return torch::einsum("kdf,nf->nkd", {coefficients(), torch::constant_pad_nd(context.inputs, {1, 0}, 1)});
  }
  kernels::RealVectors with_inputs(const Batch& batch) const {
    if (inputs_ == 0) return measurements(batch);
    const auto padded = [&](const Tensor& x, double value) {
      return x.defined() ? torch::constant_pad_nd(x, {inputs_, 0}, value) : x;
    };
    return {torch::cat({batch.inputs, batch.x}, -1), batch.mask, padded(batch.observed, 1), padded(units->centre(), 0),
            padded(units->scale(), 1)};
  }

  Tensor variances() const override { return covariances().diagonal(0, 1, 2); }
  Tensor covariances() const override {
    const Tensor raw = factor_.to(torch::kDouble);
    const Tensor lower = (is_diagonal() ? 0 : 1) * raw.tril(-1) + raw.diagonal(0, 1, 2).exp().diag_embed();
    return (lower.bmm(lower.mT()) + floor * torch::eye(mean.size(1), raw.options())).expand({mean.size(0), -1, -1});
  }
  Tensor scaled_noise(const Tensor& classes, const Tensor& noise) const override {
    const Tensor roots = torch::linalg_cholesky(covariances());
    const Tensor scaled = torch::empty_like(noise);
    for (int64_t k = 0; k < roots.size(0); ++k)
      scaled.index_put_({classes == k}, noise.index({classes == k}).mm(roots[k].t()));
    return scaled;
  }

  // Scores [n, K] of the batch's vectors, with their missing values integrated out.
  Tensor with_integrals(Tensor scores, const Batch& batch, const Tensor& symmetric) const {
    const Tensor standard = inputs_ > 0 ? torch::cat({batch.inputs, units->forward(batch)}, -1) : units->forward(batch);
    const Tensor y = torch::constant_pad_nd(standard.flatten(0, -2), {1, 0}, 1);
    const Tensor observed = batch.observed.flatten(0, -2);
    const Tensor gaps = (~observed).sum(1);
    for (const Tensor& count : std::get<0>(torch::_unique(gaps.index({gaps > 0}))).cpu().unbind()) {
      const Tensor rows = (gaps == count.item<int64_t>()).nonzero().squeeze(1);
      const Tensor columns =
          (~observed.index_select(0, rows)).nonzero().select(1, 1).view({rows.size(0), -1}) + 1 + inputs_;
      scores = scores.index_add(0, rows, log_integral(y.index_select(0, rows), columns, symmetric));
    }
    return scores;
  }

  // What the integral over `columns` [n, m] adds to y' N y, in which they are 0: with P = -2 N[m, m] and g = 2 N[m] y,
  // it is (g' P^-1 g - log det P + m log 2 pi) / 2. Its gradient fills in their expected statistics.
  static Tensor log_integral(const Tensor& y, const Tensor& columns, const Tensor& natural) {
    using torch::indexing::Slice;
    const Tensor root =
        torch::linalg_cholesky(-2 * natural.index({Slice(), columns.unsqueeze(2), columns.unsqueeze(1)}));
    const Tensor slope = 2 * y.matmul(natural).gather(2, columns.expand({natural.size(0), -1, -1}));
    const Tensor whitened = torch::linalg_solve_triangular(root, slope.unsqueeze(3), /*upper=*/false).squeeze(3);
    return (whitened.square() / 2 - root.diagonal(0, 2, 3).log() + half_log_two_pi()).sum(2).t();
  }

  Tensor factor_;
  int64_t inputs_;
  Tensor slopes_;
  // The places of the upper triangle of N, which is symmetric, and how often each of those entries is in N.
  Tensor upper_, repeats_;
};

}  // namespace

EmissionSpec gaussian_emission() {
  return {.name = "gaussian",
          .values = {ValueKind::Real},
          .make = [](const DataShape& data, int64_t classes, const Options& options) -> std::shared_ptr<Emission> {
            const GaussianSettings settings = gaussian_table().parse(options);
            if (data.inputs() > 0 && settings.covariance == Covariance::Spherical)
              throw InputError("--covariance spherical takes no inputs or lags; choose diagonal, tied or full");
            if (settings.covariance == Covariance::Tied || settings.covariance == Covariance::Full || data.inputs() > 0)
              return std::make_shared<FullGaussian>(data, classes, settings);
            return std::make_shared<DiagonalGaussian>(data, classes, settings);
          },
          .sums_out_missing = true,
          .script = "# uses: emission_product"};
}

std::vector<Option> gaussian_options() { return gaussian_table().options(); }

std::vector<std::string> distinct_covariances(int64_t classes, int64_t columns, bool has_regressors) {
  std::vector<std::string> names{"diagonal"};
  if (columns > 1 && !has_regressors) names.emplace_back("spherical");
  if (columns > 1) names.emplace_back("full");
  if (classes > 1 && columns > 0) names.emplace_back("tied");
  return names;
}

ImportedTables read_gaussian_tables(const Json& tables, int64_t classes) {
  const Tensor means = read_table(tables, "means", {classes, -1});
  const int64_t width = means.size(1);
  const Tensor given = read_table(tables, "covariances", {classes, width, width});
  const Tensor centre = means.mean(0);
  const Tensor scale = given.diagonal(0, 1, 2).amin(0).sqrt();
  const Tensor covariances = given / scale.outer(scale);
  const bool symmetric =
      covariances.isfinite().all().item<bool>() && covariances.allclose(covariances.mT(), 1e-6, 1e-9);
  const double least = symmetric ? torch::linalg_eigvalsh(covariances).min().item<double>() : 0;
  if (least < 1e-13) throw InputError("each of 'covariances' must be symmetric and positive definite");

  const double floor = std::min(gaussian_table().parse({}).floor, least / 2);
  const Tensor learned = covariances - floor * torch::eye(width, torch::kDouble);
  const bool full = learned.tril(-1).any().item<bool>();
  return {
      {{"emission", "gaussian"}, {"covariance", full ? "full" : "diagonal"}, {"min-variance", fmt::to_string(floor)}},
      {{"emission.units.centre", centre},
       {"emission.units.scale", scale},
       {"emission.mean", (means - centre) / scale},
       {full ? "emission.factor" : "emission.log_scale",
        full ? packed_factor(learned) : learned.diagonal(0, 1, 2).log() / 2}},
      width};
}

}  // namespace lvzoo
