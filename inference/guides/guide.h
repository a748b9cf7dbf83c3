// The approximate posterior q(z | x). A guide is an encoder, chosen by the data, and a family of distributions,
// chosen by the latent, so every model gets one without writing any.
#pragma once

#include <lvzoo/models/model.h>
#include <lvzoo/models/networks/layers.h>

namespace lvzoo {

// Features of a batch: [B, F], or [B, T, F] where each position needs its own.
class Encoder : public torch::nn::Module {
 public:
  virtual Tensor forward(const Batch& batch) const = 0;
  virtual int64_t outputs() const = 0;
  // For an encoder that subtracts the data's mean: takes it from this data.
  virtual void centre_on(const DataShape& /*data*/) {}
};

// Turns each example's variational parameters, on the last axis, into a distribution.
class Family : public torch::nn::Module {
 public:
  virtual std::shared_ptr<Distribution> distribution(const Batch& batch, const Tensor& encoded) const = 0;
  virtual int64_t inputs() const = 0;
  // The parameters about which an untrained guide's lie.
  virtual Tensor initial_inputs() const { return torch::zeros({inputs()}); }
  // For a family that uses the model's own prior. The model outlives it.
  virtual void build_on(const Model& /*model*/) {}
};

class Guide : public torch::nn::Module {
 public:
  Guide(std::shared_ptr<Encoder> encoder, std::shared_ptr<Family> family);

  // Each example's variational parameters.
  virtual Tensor encode(const Batch& batch) const { return head_->forward(encoder_->forward(batch)); }
  void centre_on(const DataShape& data) {
    if (encoder_) encoder_->centre_on(data);
  }
  const Family& family() const { return *family_; }
  virtual std::shared_ptr<Distribution> forward(const Batch& batch) const {
    return family_->distribution(batch, encode(batch));
  }

 protected:
  // For a guide that overrides `encode`, or has no family and overrides `forward`.
  explicit Guide(std::shared_ptr<Family> family);

 private:
  std::shared_ptr<Encoder> encoder_;
  std::shared_ptr<Dense> head_;
  std::shared_ptr<Family> family_;
};

// How the registry knows a family. Families over different latents may share a name.
struct GuideFamilySpec {
  std::string name;  // the value of --guide
  LatentKind latent;
  std::function<std::shared_ptr<Family>(const LatentSpace&, const Options&)> make;
  std::vector<Option> options;
  // Whether its distributions give their exact_kl from the prior, as --free-bits and --kl analytic need.
  bool analytic_kl = false;
  // TorchScript that defines _propose and _guide_latent, for exports that score with the guide.
  std::string script;
  // Training options that suit the family, below the model's and the strategy's.
  Options defaults{};
  // Whether the parameters of a step may depend on later steps of the data.
  bool reads_ahead = true;
};

// `--guide auto` is the first family in the list that suits the model's latent.
using GuideFamilies = std::vector<GuideFamilySpec>;
GuideFamilies built_in_guide_families();

// What `--encoder own` stands for.
struct OwnEncoder {
  std::function<std::shared_ptr<Guide>(const Model&, std::shared_ptr<Family>)> make_guide;
  std::string code;  // a digest of it
};
bool has_own_encoder(const Options& options);

// The built-in family that `--guide auto` gives a latent of a fixed size.
std::shared_ptr<Family> default_family(const LatentSpace& latent);
// The family that the options ask for, or null if it does not suit this model.
const GuideFamilySpec* chosen_family(const Model& model, const Options& options, const GuideFamilies& families);

std::vector<Option> guide_options(const GuideFamilies& families);
// Why the guide that the options ask for cannot serve this model, if it cannot.
std::optional<std::string> why_no_guide(const Model& model, const Options& options, const GuideFamilies& families);
std::shared_ptr<Guide> make_guide(const Model& model, const Options& options, const GuideFamilies& families,
                                  const OwnEncoder& own = {});

}  // namespace lvzoo
