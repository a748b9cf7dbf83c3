#include <lvzoo/train/scoring/parameters/estimates.h>
#include <lvzoo/train/scoring/parameters/standard_errors.h>

namespace lvzoo {
namespace {

// A copy of the model whose parameters can be nudged.
class Likelihood {
 public:
  Likelihood(const Run& run, const EncodedDataset& examples)
      : names_(run.vocabulary.names), inputs_(inputs_by_origin(*run.model, examples)) {
    constexpr int64_t kBatchSize = 16384;
    DataShape shape = run.model->data();
    shape.sample = Tensor();
    with_initial_seed(0, [&] { model_ = run.setup.model.make(shape, run.setup.options); });
    model_->to(torch::kDouble);
    const torch::NoGradGuard no_gradient;
    for (const auto& item : run.model->named_parameters()) model_->named_parameters()[item.key()].copy_(item.value());
    for (const auto& item : run.model->named_buffers()) model_->named_buffers()[item.key()].copy_(item.value());
    for (const Rows& rows : examples.all_in_batches(kBatchSize, *model_))
      batches_.push_back(examples.batch(rows, model_->tensor_options()));
  }

  std::vector<double*> parameters() const {
    std::vector<double*> each;
    for (const Tensor& tensor : model_->parameters()) {
      for (int64_t i = 0; i < tensor.numel(); ++i) each.push_back(tensor.data_ptr<double>() + i);
    }
    return each;
  }

  Tensor gradient() const {
    const torch::AutoGradMode with_gradient(true);
    Tensor sum = torch::zeros({}, torch::kDouble);
    for (const Batch& batch : batches_) {
      std::vector<Tensor> each =
          torch::autograd::grad({model_->posterior(batch)->log_partition().sum()}, model_->parameters());
      for (Tensor& part : each) part = part.flatten();
      sum = sum + torch::cat(each);
    }
    return sum;
  }

  Tensor estimates() const {
    const std::vector<ParameterEstimate> all = estimates_of(*model_, names_, inputs_);
    const Tensor values = torch::empty({std::ssize(all)}, torch::kDouble);
    std::ranges::transform(all, values.data_ptr<double>(), &ParameterEstimate::value);
    return values;
  }

 private:
  const Names& names_;
  WeightedInputs inputs_;
  std::shared_ptr<Model> model_;
  std::vector<Batch> batches_;
};

Tensor central_difference(double& parameter, double step, const std::function<Tensor()>& function) {
  const double at = parameter;
  parameter = at + step;
  const Tensor above = function();
  parameter = at - step;
  const Tensor below = function();
  parameter = at;
  return (above - below) / (2 * step);
}

// In the parameters that some estimate depends on.
struct Derivatives {
  Tensor gradient, information;
  Tensor jacobian;  // [estimates, parameters]
};

Derivatives derivatives_of(const Likelihood& likelihood, Observer& observer) {
  constexpr double kStep = 1e-4;
  std::vector<int64_t> used;
  std::vector<Tensor> jacobian, hessian;
  const std::vector<double*> parameters = likelihood.parameters();
  for (int64_t i = 0; i < std::ssize(parameters); ++i) {
    observer.check_interrupt();
    if (!std::isfinite(*parameters[i])) continue;
    const Tensor moves =
        central_difference(*parameters[i], kStep, [&] { return likelihood.estimates(); }).nan_to_num(0, 0, 0);
    if (!moves.any().item<bool>()) continue;
    used.push_back(i);
    jacobian.push_back(moves);
    hessian.push_back(central_difference(*parameters[i], kStep, [&] { return likelihood.gradient(); }));
  }
  const Tensor places = torch::tensor(used), second = torch::stack(hessian).index_select(1, places).nan_to_num(0, 0, 0);
  return {likelihood.gradient().index_select(0, places).nan_to_num(0, 0, 0), -(second + second.t()) / 2,
          torch::stack(jacobian, 1)};
}

}  // namespace

bool standard_errors_are_quick(const Model& model, const EncodedDataset& training) {
  constexpr double kMostWork = 1e9, kWorkOfACall = 1e6;
  double parameters = 0;
  for (const Tensor& tensor : model.parameters()) parameters += static_cast<double>(tensor.numel());
  const auto classes = static_cast<double>(model.latent().sizes.back());
  const double by_row = 50 + parameters + (model.data().inputs() > 0 ? 10 * classes * classes : 0);
  return parameters * (kWorkOfACall + static_cast<double>(training.data().rows()) * by_row) < kMostWork;
}

void add_standard_errors(const Run& run, const EncodedDataset& training, Observer& observer,
                         std::vector<ParameterEstimate>& estimates) {
  // The information in a logit is about the expected count of its event. The others are eigenvalues of a matrix with
  // ones on its diagonal.
  constexpr double kLeastInformation = 0.25, kFlat = 1e-6, kSaddle = -0.01;
  const auto [gradient, information, jacobian] = derivatives_of(Likelihood(run, training), observer);
  const Tensor own = information.diagonal(), is_free = own > kLeastInformation;
  const Tensor scale = own.rsqrt().where(is_free, 0);
  const auto [curvatures, axes] = torch::linalg_eigh(information * scale.outer(scale));
  const Tensor directions = scale.unsqueeze(1) * axes, is_curved = curvatures > kFlat;
  const Tensor by_direction = jacobian.mm(directions).square() / curvatures.abs().clamp_min(kFlat);
  const Tensor variance = (by_direction * is_curved).sum(1), if_flat = (by_direction * ~is_curved).sum(1);
  const Tensor if_held = (jacobian.square() / own.abs().clamp_min(1e-8) * ~is_free).sum(1);
  const auto gain = ((gradient.matmul(directions).square() / curvatures).where(is_curved, 0).sum() / 2).item<double>();
  const bool is_maximum =
      curvatures.min().item<double>() > kSaddle && gain < 0.5 + 0.01 * static_cast<double>(own.size(0));
  for (int64_t i = 0; i < std::ssize(estimates); ++i) {
    const double known = variance.accessor<double, 1>()[i];
    if (!is_maximum) {
      estimates[i].withheld = "the fit is not at a maximum of the likelihood";
    } else if (if_held.accessor<double, 1>()[i] >= known / 2) {
      estimates[i].withheld = kAtBoundary;
    } else if (if_flat.accessor<double, 1>()[i] >= known) {
      estimates[i].withheld = "the model is not identified";
    } else {
      estimates[i].standard_error = std::sqrt(known);
    }
  }
}

}  // namespace lvzoo
