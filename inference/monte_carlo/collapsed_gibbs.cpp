// gibbs, for an Admixture. Each training word keeps a topic, and redraws it with the proportions and the topics' words
// summed out (Griffiths and Steyvers 2004):
//
//   p(topic = k | rest) is proportional to (n_document,k + alpha_k) (n_word,k + beta) / (n_k + V beta)
//
// The model's topics are the posterior mean: those chances are added up (Papanikolaou et al. 2017), and averaged over
// the epochs, with most weight on the last quarter. The concentrations alpha and beta follow the fixed point of Minka
// (2000).
#include <lvzoo/core/kernels/structures/topics.h>
#include <lvzoo/core/option_sets.h>
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

// sum of digamma(counts + prior) - digamma(prior) over the first axis
Tensor digamma_gain(const Tensor& counts, const Tensor& prior) {
  return ((counts + prior).digamma() - prior.digamma()).sum(0, /*keepdim=*/false, torch::kDouble);
}

class CollapsedGibbs : public Strategy {
 public:
  CollapsedGibbs(const Admixture& model, const DataShape& data, const Options& options)
      : model_(model),
        sweeps_(options.integer("sweeps")),
        learns_smoothing_(options.text("concentration") == kAuto),
        tolerance_(options.real("tolerance")),
        mean_length_(static_cast<double>(data.tokens) / static_cast<double>(std::max<int64_t>(1, data.examples))) {
    const int64_t topics = model.topic_logits().size(0);
    sums_ = {register_buffer("assignments", torch::zeros({data.tokens})),
             register_buffer("counts", torch::zeros({data.size, topics})),
             register_buffer("correction", torch::zeros({data.size, topics})),
             register_buffer("gains", torch::zeros({topics + 1}))};
    mean_counts_ = register_buffer("mean_counts", torch::zeros({data.size, topics}));
    smoothing_ =
        register_buffer("smoothing", torch::full({1}, learns_smoothing_ ? 0.05 : options.real("concentration")));
    epochs_ = register_buffer("epochs", torch::zeros({1}));
  }

  // The statistics are changes to the state, so that ranks can add theirs up (Newman et al. 2009).
  Objective objective(const Step& step) override {
    const torch::NoGradGuard no_gradient;
    const Batch& batch = step.batch;
    const Tensor present = batch.mask.flatten().nonzero().squeeze(1), words = batch.x.take(present);
    const Tensor places =
        (batch.first_tokens.unsqueeze(1) + torch::arange(batch.positions())).to(words.device()).take(present);
    const Tensor concentration = model_.log_concentration().exp(), kept = sums_[kAssignments].take(places);
    Tensor topics = kept.to(torch::kLong) - 1, counts = sums_[kCounts];
    if (const Tensor fresh = (topics < 0).nonzero().squeeze(1); fresh.size(0) > 0) {
      const Tensor logits = model_.topic_logits().log_softmax(1).t() + model_.log_concentration();
      const Tensor drawn = step.random.index(logits.clamp_min(-1e4), words.take(fresh));
      topics.put_(fresh, drawn);
      counts = counts.put(words.take(fresh) * counts.size(1) + drawn, torch::ones_like(drawn, counts.options()),
                          /*accumulate=*/true);
    }
    const auto found = kernels::resample_topics({batch.x, batch.lengths, concentration},
                                                torch::zeros_like(batch.x).put_(present, topics), counts,
                                                smoothing_.item<double>(), sweeps_, step.random.next());
    const Tensor gains = torch::cat({digamma_gain(found.topic_counts, concentration),
                                     digamma_gain(found.topic_counts.sum(1, /*keepdim=*/true), concentration.sum())});
    return {
        .value = found.log_predictive,
        .statistics = {torch::zeros_like(sums_[kAssignments]).put_(places, found.assignments.take(present) + 1 - kept),
                       found.word_counts - sums_[kCounts], found.correction.contiguous(), gains}};
  }

  void absorb(const std::vector<Tensor>& statistics, int64_t /*examples*/, int64_t /*step*/) override {
    for (size_t i = 0; i < statistics.size(); ++i) sums_[i] += statistics[i];
  }

  void finish_epoch() override {
    constexpr double kEpochsBeforePriorsMove = 3, kSmallest = 1e-4;
    const torch::NoGradGuard no_gradient;
    const auto epochs = epochs_.add_(1).item<double>();
    const Tensor &counts = sums_[kCounts], &gains = sums_[kGains];
    if (epochs > kEpochsBeforePriorsMove && model_.learns_concentration())
      model_.log_concentration().add_((gains.slice(0, 0, -1) / gains[-1]).log()).clamp_min_(std::log(kSmallest));
    if (epochs > kEpochsBeforePriorsMove && learns_smoothing_) {
      const int64_t words = counts.size(0);
      const Tensor ratio = digamma_gain(counts.masked_select(counts > 0), smoothing_) /
                           (words * digamma_gain(counts.sum(0), words * smoothing_));
      smoothing_.mul_(ratio).clamp_min_(kSmallest);
    }
    mean_counts_.lerp_((counts + sums_[kCorrection]).clamp_min(0), 5 / (epochs + 4));
    model_.topic_logits().copy_((mean_counts_ + smoothing_).log().t());
    sums_[kCorrection].zero_();
    gains.zero_();
  }

  // The chain creeps upwards for ever, by about as much each time that its length doubles.
  bool converged(std::span<const double> objectives) const override {
    constexpr size_t kFewestEpochs = 20;

    return tolerance_ > 0 && objectives.size() >= kFewestEpochs &&
           objectives.back() - objectives[objectives.size() / 2 - 1] < tolerance_ * mean_length_;
  }

  Target model_target() const override { return {Target::Kind::None}; }

 private:
  // Each word's topic plus one, or 0 before its first visit; the counts [V, K]; and this epoch's sums for the M-step.
  static constexpr size_t kAssignments = 0, kCounts = 1, kCorrection = 2, kGains = 3;

  const Admixture& model_;
  int64_t sweeps_;
  bool learns_smoothing_;
  double tolerance_, mean_length_;
  std::vector<Tensor> sums_;
  Tensor mean_counts_, smoothing_, epochs_;
};

}  // namespace

std::shared_ptr<Strategy> make_collapsed_gibbs(const Admixture& model, const DataShape& data, const Options& options) {
  return std::make_shared<CollapsedGibbs>(model, data, options);
}

}  // namespace lvzoo::strategies
