// A lower bound on the belief net's likelihood under independent units (Saul, Jaakkola and Jordan 1996). The expected
// log-normalizer of a unit has no closed form, so it is bounded in turn, with one parameter xi for each unit and
// example.
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/kernels/structures/belief_net.h>
#include <lvzoo/models/belief_nets/sbn.h>
#include <lvzoo/models/distributions/bernoulli.h>

namespace lvzoo {
namespace {

class SaulBound : public FactorizedBound {
 public:
  SaulBound(const Sbn& net, const Batch& batch)
      : net_(net), layers_(net.layers()), x_(batch.x), given_(batch.inputs), logits_(layers_.size()) {
    const torch::NoGradGuard no_gradient;
    for (size_t l = 1; l < layers_.size(); ++l)
      logits_[l] = torch::zeros({x_.size(0), layers_[l]->bias.size(0)}, x_.options());
    for (size_t l = 0; l < layers_.size(); ++l) {
      const Inputs& in = inputs_.emplace_back(inputs(l));
      const Tensor xi = torch::full({x_.size(0), layers_[l]->bias.size(0)}, 0.5, x_.options());
      // All examples start from the same q.
      const Tensor moments = kernels::tilted_moments(in.connections, parents(l).narrow(0, 0, 1), xi.narrow(0, 0, 1));
      sums_.push_back(kernels::TiltedSum::of(in.bias, xi, moments));
    }
  }

  void sweep() override {
    const torch::NoGradGuard no_gradient;
    for (size_t l = 0; l < layers_.size(); ++l) {
      const Inputs& in = inputs_[l];
      if (in.connections.weight.numel() > 0) kernels::tighten(in.connections, in.bias, parents(l), sums_[l]);
    }
    for (size_t l = 1; l < layers_.size(); ++l) update_means(l);
  }

  Tensor value() const override {
    Terms terms;
    for (size_t l = 0; l < layers_.size(); ++l) {
      const Inputs in = inputs(l);
      // Copies, because the next sweep changes these in place.
      const Tensor xi = sums_[l].xi.clone(), logits = parents(l).clone();
      const auto moments = kernels::tilted_moments(in.connections, logits, xi).unbind(0);
      const Tensor log_total = torch::logaddexp(moments[0], moments[1] + in.bias) - xi * in.bias;
      terms.push_back(((means(l) - xi) * in.mean(logits) - log_total).sum(1));
      if (l > 0) terms.push_back(-Bernoulli(logits_[l]).log_density(means(l)));
    }
    return total(terms);
  }

 private:
  // What feeds a layer: the weights from its uncertain parents, and a bias that holds the rest.
  struct Inputs {
    Tensor bias;
    kernels::Connections connections;

    Tensor mean(const Tensor& logits) const { return bias + kernels::linear(logits.sigmoid(), connections.weight, {}); }
  };

  Tensor means(size_t l) const { return l == 0 ? x_ : logits_[l].sigmoid(); }
  bool is_own_parent(size_t l) const { return l > 0 && layers_[l]->lateral().defined(); }

  // The logits of a layer's uncertain parents: those above, and then its own.
  Tensor parents(size_t l) const {
    Tensor above = l + 1 < layers_.size() ? logits_[l + 1] : x_.narrow(1, 0, 0);
    return is_own_parent(l) ? torch::cat({above, logits_[l]}, 1) : above;
  }

  Inputs inputs(size_t l) const {
    const SigmoidLayer& layer = *layers_[l];
    const Tensor lateral = layer.lateral();
    Tensor bias = with_shift(layer.uncentred_bias(), net_.shift_of(l, given_));
    Tensor weight = layer.weight.defined() ? layer.weight : torch::zeros({layer.bias.size(0), 0}, x_.options());
    if (lateral.defined() && l == 0) bias = bias + x_.mm(lateral.t());
    if (is_own_parent(l)) weight = torch::cat({weight, lateral}, 1);
    return {bias, kernels::Connections(weight)};
  }

  void update_means(size_t l) {
    constexpr double kSurest = 15;
    const Tensor own_parents = parents(l);
    std::vector<kernels::ChildUnits> groups{{inputs_[l - 1].connections, 0, means(l - 1), sums_[l - 1]}};
    if (is_own_parent(l))
      groups.push_back({inputs_[l].connections, own_parents.size(1) - logits_[l].size(1), means(l), sums_[l]});
    kernels::mean_field_sweep(logits_[l], inputs_[l].mean(own_parents), groups, kSurest);
  }

  const Sbn& net_;
  std::vector<std::shared_ptr<SigmoidLayer>> layers_;
  Tensor x_, given_;
  std::vector<Tensor> logits_;  // of q, by layer; the visible layer has none
  std::vector<Inputs> inputs_;  // under the parameters as they were at the start, for the sweeps
  std::vector<kernels::TiltedSum> sums_;
};

}  // namespace

std::unique_ptr<FactorizedBound> Sbn::factorized_bound(const Batch& batch, bool /*whole_chains*/) const {
  return std::make_unique<SaulBound>(*this, batch);
}

}  // namespace lvzoo
