#include <lvzoo/core/kernels/adapter.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/kernels/structures/topics.h>

namespace lvzoo::kernels {
namespace {

// The documents as the loops take them.
class Corpus {
 public:
  explicit Corpus(const Documents& documents)
      : device_(documents.words.device()),
        topics_(documents.concentration.size(0)),
        stride_((topics_ + simd::topic_alignment - 1) / simd::topic_alignment * simd::topic_alignment),
        words_(documents.words.cpu().contiguous()),
        lengths_(documents.lengths.contiguous()),
        concentration_(padded(documents.concentration)) {}

  int64_t size() const { return words_.size(0); }
  Tensor padded(const Tensor& rows) const {
    return torch::constant_pad_nd(rows.detach().to(torch::kCPU, torch::kFloat), {0, stride_ - topics_}).contiguous();
  }
  Tensor unpadded(const Tensor& rows) const { return rows.narrow(1, 0, topics_).to(device_); }
  Tensor zeros(int64_t rows) const { return torch::zeros({rows, stride_}, torch::kFloat); }

  simd::Document operator[](int64_t row) const {
    return {topics_, stride_, lengths_.data_ptr<int64_t>()[row], words_.data_ptr<int64_t>() + row * words_.size(1),
            floats(concentration_)};
  }

  void for_each(int64_t work_for_a_word, c10::function_ref<void(int64_t)> task) const {
    run_pieces(size(), parts_for(words_.numel() * stride_ * work_for_a_word, product_grain), task);
  }

 private:
  torch::Device device_;
  int64_t topics_, stride_;
  Tensor words_, lengths_, concentration_;
};

float* row_in(const Tensor& rows, int64_t row) { return floats(rows) + row * rows.stride(0); }

}  // namespace

Tensor mean_field_proportions(const Documents& documents, const Tensor& table) {
  constexpr int64_t kUsualPasses = 30;
  const Corpus corpus(documents);
  const Tensor rows = corpus.padded(table), posterior = corpus.zeros(corpus.size());
  corpus.for_each(kUsualPasses,
                  [&](int64_t row) { simd::fit_proportions(corpus[row], floats(rows), row_in(posterior, row)); });
  return corpus.unpadded(posterior).to(table.dtype());
}

FilteredTopics filter_topics(const Documents& documents, const Tensor& table, int64_t particles,
                             const Tensor& uniforms) {
  const Corpus corpus(documents);
  const Tensor rows = corpus.padded(table), noise = uniforms.to(torch::kCPU, torch::kFloat).contiguous();
  const Tensor totals = torch::empty({corpus.size()}, torch::kDouble), mean = corpus.zeros(corpus.size()),
               square = mean.clone();
  corpus.for_each(particles, [&](int64_t row) {
    totals.data_ptr<double>()[row] = simd::filter_topics(corpus[row], floats(rows), particles, row_in(noise, row),
                                                         row_in(mean, row), row_in(square, row));
  });
  return {totals.to(table.device()), corpus.unpadded(mean), corpus.unpadded((square - mean.square()).clamp_min(0))};
}

ResampledTopics resample_topics(const Documents& documents, const Tensor& assignments, const Tensor& word_counts,
                                double smoothing, int64_t sweeps, uint64_t key) {
  constexpr int64_t kWordsForAThread = 1 << 14;
  const Corpus corpus(documents);
  const Tensor drawn = assignments.to(torch::kCPU, torch::kInt, /*non_blocking=*/false, /*copy=*/true).contiguous();
  const Tensor by_word = corpus.padded(word_counts), own = corpus.zeros(corpus.size());

  const Tensor log_sums = torch::empty({corpus.size()}, torch::kDouble);
  const auto drawn_in = [&](int64_t row) { return drawn.data_ptr<int32_t>() + row * drawn.size(1); };
  for (int64_t row = 0; row < corpus.size(); ++row) {
    for (const int32_t topic : std::span(drawn_in(row), corpus[row].length)) row_in(own, row)[topic] += 1;
  }
  const Tensor ends = documents.lengths.cumsum(0);
  const int64_t *end_of = ends.data_ptr<int64_t>(), tokens = end_of[corpus.size() - 1];
  const int64_t parts = parts_for(tokens, std::max<int64_t>(kWordsForAThread, by_word.size(0)));
  const auto first_row = [&](int64_t part) {
    return std::upper_bound(end_of, end_of + corpus.size(), tokens * part / parts) - end_of;
  };
  const Tensor corrections = corpus.zeros(parts * by_word.size(0)).unflatten(0, {parts, -1});
  for (int64_t sweep = 0; sweep < sweeps; ++sweep) {
    const Tensor noise = uniform(key + sweep, {tokens}, torch::kFloat), copies = by_word.repeat({parts, 1, 1});
    const Tensor totals =
        (by_word.sum(0, /*keepdim=*/false, torch::kDouble) + smoothing * static_cast<double>(by_word.size(0)))
            .repeat({parts, 1});
    run_parts(parts, [&](int64_t part) {
      const simd::TopicCounts counts{row_in(copies, part), totals.data_ptr<double>() + part * totals.size(1),
                                     static_cast<float>(smoothing),
                                     sweep + 1 == sweeps ? row_in(corrections, part) : nullptr};
      for (int64_t row = first_row(part), last = first_row(part + 1); row < last; ++row) {
        const float* uniforms = floats(noise) + end_of[row] - corpus[row].length;
        log_sums.data_ptr<double>()[row] =
            simd::resample_topics(corpus[row], counts, uniforms, drawn_in(row), row_in(own, row));
      }
    });
    by_word.add_(copies.sub_(by_word).sum(0));
  }
  const Tensor others = documents.lengths - 1 + documents.concentration.sum().item<double>();
  const torch::Device device = word_counts.device();
  return {drawn.to(device), corpus.unpadded(by_word), corpus.unpadded(corrections.sum(0)), corpus.unpadded(own),
          (log_sums - documents.lengths * others.log()).to(device)};
}

}  // namespace lvzoo::kernels
