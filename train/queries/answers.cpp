#include <lvzoo/models/grammars/grammar_model.h>
#include <lvzoo/train/queries/answers.h>
#include <lvzoo/train/run/generate.h>
#include <lvzoo/train/scoring/likelihood/checked_likelihood.h>
#include <lvzoo/train/scoring/warnings.h>

namespace lvzoo {
namespace {

constexpr int64_t kMostExamplesHeld = 4096;
constexpr int64_t kMostPositionsHeld = 1 << 18;

void add_latent(const LatentSpace& space, const Tensor& latent, const Tensor& marginals, int64_t length,
                Answer& answer) {
  const auto unpadded = [&](const Tensor& values) {
    return space.is_chains()       ? values.narrow(1, 0, length).squeeze(0)
           : space.is_trajectory() ? values.narrow(0, 0, length)
                                   : values;
  };
  if (space.is_tree()) {
    answer.latent = answer.tree;
    return;
  }
  answer.latent = unpadded(space.is_binary() ? latent.to(torch::kLong) : latent);
  if (marginals.defined()) answer.marginals = unpadded(marginals);
}

void add_log_probs(const Evaluator& evaluator, const FirstEstimates& estimates, Observer& observer,
                   std::vector<Answer>& answers) {
  const CheckedLikelihood checked = check_likelihood(evaluator, estimates, Purpose::EveryExample, observer);
  if (!checked.reliable)
    observer.note("warning: " +
                  unreliable_score(checked.kind, checked.error.value(), checked.annealed_examples.has_value()).message);
  const auto log_prob = checked.log_prob.accessor<double, 1>();
  for (int64_t i = 0; i < std::ssize(answers); ++i) {
    Answer& answer = answers[estimates.rows[i] - answers.front().example];
    answer.log_prob = evaluator.examples().data().source.is_unanswered(answer.example) ? NAN : log_prob[i];
    answer.log_prob_kind = checked.kind;
  }
}

std::vector<Answer> answer_stretch(const Evaluator& evaluator, int64_t first, int64_t end, const Question& question,
                                   Random& random, Observer& observer) {
  const EncodedDataset& examples = evaluator.examples();
  const Model& model = *evaluator.run().model;
  // An exact score costs no more than the latent does, and tells which examples have none.
  const bool scores = question.log_prob || (evaluator.kind() == NllKind::Exact && !model.latent().is_continuous());
  std::vector<Answer> answers(end - first);
  FirstEstimates estimates;
  for (const Rows& rows : evaluator.plan(first, end)) {
    observer.check_interrupt();
    const auto estimate = scores ? evaluator.estimate(rows, /*with_q=*/false, random)
                                 : Evaluator::Estimate{examples.batch(rows, model.tensor_options())};
    if (scores) estimates.add(rows, estimate);
    for (const int64_t row : rows) answers[row - first].example = row;
    if (!question.latent) continue;
    const Inferred inferred = evaluator.infer(estimate, random);
    const Tensor latents = inferred.latent.cpu();
    const Tensor marginals = question.marginals ? inferred.marginals.cpu() : Tensor();
    Tensor trees, minimum_risk_trees;
    if (is_grammar(model)) {
      const Tree parses = parses_of(model, estimate.batch, inferred);
      trees = model.latent().is_tree() ? latents : parses.best().cpu();
      minimum_risk_trees = parses.minimum_risk().cpu();
    }
    const Tensor possible = scores ? estimate.log_prob.isfinite().cpu() : torch::ones({std::ssize(rows)}, torch::kBool);
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      if (!possible.data_ptr<bool>()[i] || examples.data().source.is_unanswered(rows[i])) continue;
      Answer& answer = answers[rows[i] - first];
      if (trees.defined()) {
        const Tensor is_span = trees[i].select(1, 0) >= 0;
        answer.tree = trees[i].index({is_span});
        answer.minimum_risk_tree = minimum_risk_trees[i].index({is_span});
      }
      add_latent(model.latent(), latents[i], marginals.defined() ? marginals[i] : marginals, examples.length(rows[i]),
                 answer);
    }
  }
  if (question.log_prob) add_log_probs(evaluator, estimates, observer, answers);
  return answers;
}

}  // namespace

const char* name_of_marginals(const LatentSpace& space) {
  return space.is_continuous() ? "scale" : space.is_one_category() ? "posterior" : "marginals";
}

Origin origin_of(const Dataset& data, int64_t example) {
  const Source& source = data.source;
  Origin origin{example, data.lines[example]};
  if (!source.sequences.empty()) origin.sequence = source.sequences[example];
  if (source.ids.empty()) return origin;
  if (source.record_of.empty()) origin.id = source.ids[example];
  for (int64_t t = 0; !source.record_of.empty() && t < data.length(example); ++t)
    origin.ids.push_back(source.ids[source.record_of[data.offsets[example] + t]]);
  return origin;
}

std::vector<std::string> induced_tags(const Run& run, const Answer& answer, int64_t words) {
  std::vector<std::string> tags(words, "_");
  if (!answer.latent.defined()) return tags;
  const Tensor table = answer.tree.defined() ? answer.minimum_risk_tree : torch::atleast_2d(answer.latent);
  const auto cell = table.accessor<int64_t, 2>();
  for (int64_t i = 0; i < table.size(0); ++i) {
    if (answer.tree.defined()) {
      if (cell[i][1] == cell[i][0] + 1 && cell[i][0] < words) tags[cell[i][0]] = std::to_string(cell[i][2]);
      continue;
    }
    for (int64_t t = 0; t < words; ++t)
      tags[t] = (i > 0 ? tags[t] + "-" : "") + run.vocabulary.names.title_of(cell[i][t]);
  }
  return tags;
}

Answer described(const Run& run, const Dataset& data, Answer answer) {
  const Names& names = run.vocabulary.names;
  answer.origin = origin_of(data, answer.example);
  if (answer.latent.defined() && !names.labels.empty()) {
    answer.labels = run.model->latent().is_per_position() ? induced_tags(run, answer, data.length(answer.example))
                                                          : std::vector{names.title_of(answer.latent.item<int64_t>())};
  }
  if (has_vocabulary(data.modality)) answer.words = words_of(data, answer.example);
  return answer;
}

void answer_each(const Run& run, const EncodedDataset& examples, const Question& question, Observer& observer,
                 const std::function<void(const Answer&)>& emit) {
  const ScoringSettings& settings = run.settings->scoring;
  const Evaluator evaluator(run, examples, settings.evaluator, settings.eval_samples);
  observer.stage("inferring");
  Random random = run.random("infer");
  // Batches are sorted by length, so answers wait until a stretch of the input is complete.
  for (int64_t first = 0, end = 0; first < examples.size(); first = end) {
    for (int64_t positions = 0;
         end < std::min(examples.size(), first + kMostExamplesHeld) && positions < kMostPositionsHeld; ++end)
      positions += examples.length(end);
    std::ranges::for_each(answer_stretch(evaluator, first, end, question, random, observer), emit);
    observer.progress(static_cast<double>(end) / static_cast<double>(examples.size()));
  }
}

}  // namespace lvzoo
