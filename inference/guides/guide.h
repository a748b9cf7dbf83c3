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
};

// Turns each example's variational parameters, on the last axis, into a distribution.
class Family : public torch::nn::Module {
 public:
  virtual std::shared_ptr<Distribution> distribution(const Batch& batch, const Tensor& encoded) const = 0;
  virtual int64_t inputs() const = 0;
  // The parameters about which an untrained guide's lie.
  virtual Tensor initial_inputs() const { return torch::zeros({inputs()}); }
};

class Guide : public torch::nn::Module {
 public:
  Guide(std::shared_ptr<Encoder> encoder, std::shared_ptr<Family> family);

  // Each example's variational parameters.
  Tensor encode(const Batch& batch) const { return head_->forward(encoder_->forward(batch)); }
  const Family& family() const { return *family_; }
  std::shared_ptr<Distribution> forward(const Batch& batch) const {
    return family_->distribution(batch, encode(batch));
  }

 private:
  std::shared_ptr<Encoder> encoder_;
  std::shared_ptr<Dense> head_;
  std::shared_ptr<Family> family_;
};

std::vector<Option> guide_options();
// Why the guide that the options ask for cannot serve this model, if it cannot.
std::optional<std::string> why_no_guide(const Model& model, const Options& options);
std::shared_ptr<Guide> make_guide(const Model& model, const Options& options);

}  // namespace lvzoo
