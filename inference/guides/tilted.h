// Families that build on the model's own prior, and so have only to learn what the data adds to it.
#pragma once

#include <lvzoo/inference/guides/guide.h>

namespace lvzoo {

// q(z_t | z_<t, x) is the model's step p(z_t | past) times a Gaussian message from the encoder, normalized (Johnson et
// al. 2016). In a linear model the posterior has this form, with the message p(x_t..T | z_t). A filtering guide reads x
// up to step t, and a smoothing one all of it. The parameters are the messages' centres and then their log-precisions.
//
// Pathwise samples carry a gradient to the model through q as well. For hard ones, q holds the model fixed.
class TiltedSteps : public Family {
 public:
  TiltedSteps(int64_t dimensions, bool smooths) : dimensions_(dimensions), smooths_(smooths) {}
  std::shared_ptr<Distribution> distribution(const Batch& batch, const Tensor& encoded) const override;
  int64_t inputs() const override { return 2 * dimensions_; }
  void build_on(const Model& model) override;

 private:
  int64_t dimensions_;
  bool smooths_;
  const Sequential* model_ = nullptr;
};

// q = Dirichlet(the prior's concentration + N softmax(parameters)) for a document of N words, which is the form of the
// best mean-field posterior (Blei, Ng and Jordan 2003).
class CountedProportions : public Family {
 public:
  explicit CountedProportions(int64_t topics) : topics_(topics) {}
  std::shared_ptr<Distribution> distribution(const Batch& batch, const Tensor& encoded) const override;
  int64_t inputs() const override { return topics_; }
  void build_on(const Model& model) override;

 private:
  int64_t topics_;
  const Admixture* model_ = nullptr;
};

}  // namespace lvzoo
