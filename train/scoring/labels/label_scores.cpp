#include <lvzoo/train/scoring/labels/label_scores.h>

namespace lvzoo {

bool LabelScores::apply() const {
  if (latent_.is_one_category()) return !data_.labels.ids.empty();
  return (latent_.is_tree() || (latent_.is_per_position() && latent_.classes() > 0)) && !data_.tags.ids.empty();
}

void LabelScores::add(const Rows& rows, const Tensor& latents) {
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    if (latent_.is_one_category()) add_pair(latents[i].item<int64_t>(), data_.labels, rows[i]);
    if (latent_.is_per_position()) add_path(rows[i], latents[i]);
    if (latent_.is_tree()) add_tree(rows[i], latents[i]);
  }
}

void LabelScores::add_pair(int64_t inferred, const Labels& labels, int64_t index) {
  const int32_t label = labels.ids[index];
  counts_.add(inferred, label);
  if (label < 0 || names_.empty()) return;
  ++labelled_;
  if (inferred >= 0 && inferred < std::ssize(names_) && names_[inferred] == labels.names[label]) ++named_rightly_;
}

void LabelScores::add_path(int64_t row, const Tensor& path) {
  const auto states = path.accessor<int64_t, 2>();
  for (int64_t t = 0; t < data_.length(row); ++t) {
    uint64_t joint = 0;
    for (int64_t chain = 0; chain < states.size(0); ++chain) joint = joint * latent_.sizes[1] + states[chain][t];
    add_pair(static_cast<int64_t>(joint), data_.tags, data_.offsets[row] + t);
  }
}

void LabelScores::add_tree(int64_t row, const Tensor& spans) {
  const auto span = spans.accessor<int64_t, 2>();
  std::vector<Span> found, rightward, leftward;
  for (int64_t i = 0; i < span.size(0); ++i) {
    const auto [start, end] = found.emplace_back(span[i][0], span[i][1]);
    if (end - start == 1) counts_.add(span[i][2], data_.tags.ids[data_.offsets[row] + start]);
  }
  if (data_.brackets.empty()) return;
  const auto length = static_cast<int32_t>(data_.length(row));
  for (int32_t split = 1; split < length; ++split) {
    rightward.emplace_back(split, length);
    leftward.emplace_back(0, split);
  }
  parsed_.add(length, found, data_.brackets[row]);
  right_branching_.add(length, rightward, data_.brackets[row]);
  left_branching_.add(length, leftward, data_.brackets[row]);
}

void LabelScores::add_to(Score& score) const {
  if (counts_.empty()) return;
  if (labelled_ > 0) score.accuracy = static_cast<double>(named_rightly_) / static_cast<double>(labelled_);
  score.many_to_one = counts_.many_to_one();
  score.one_to_one = counts_.one_to_one();
  score.v_measure = counts_.v_measure();
  score.bracket_f1 = parsed_.of_corpus();
  score.sentence_f1 = parsed_.of_sentences();
  score.right_branching_f1 = right_branching_.of_sentences();
  score.left_branching_f1 = left_branching_.of_sentences();
  score.right_branching_bracket_f1 = right_branching_.of_corpus();
  score.left_branching_bracket_f1 = left_branching_.of_corpus();
}

}  // namespace lvzoo
