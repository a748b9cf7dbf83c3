#include <lvzoo/core/error.h>
#include <lvzoo/train/commands/own_options.h>
#include <lvzoo/train/queries/answer_formats.h>
#include <lvzoo/train/queries/conditional.h>
#include <lvzoo/train/queries/open_run.h>
#include <lvzoo/train/queries/predictions.h>
#include <lvzoo/train/run/splits/splits.h>
#include <lvzoo/train/store/files.h>

#include <unistd.h>

namespace lvzoo {
namespace fs = std::filesystem;
namespace {

struct InferSettings {
  std::optional<AnswerFormat> format;
  std::string out;
  bool no_marginals, no_log_prob;

  Question question() const { return {.log_prob = !no_log_prob, .marginals = !no_marginals}; }
  AnswerFormat chosen_format() const {
    const fs::path extension = fs::path(out).extension();
    return format.value_or(extension == ".csv"                                                   ? AnswerFormat::Csv
                           : extension == ".conllu"                                              ? AnswerFormat::Conllu
                           : extension == ".trees" || extension == ".mrg" || extension == ".ptb" ? AnswerFormat::Trees
                           : extension == ".npy" ? AnswerFormat::Npy
                                                 : AnswerFormat::JsonLines);
  }
};

OptionTable<InferSettings> infer_table() {
  using S = InferSettings;
  using enum AnswerFormat;
  return {
      {&S::format,
       "format",
       {{"auto", std::nullopt}, {"jsonl", JsonLines}, {"csv", Csv}, {"conllu", Conllu}, {"trees", Trees}, {"npy", Npy}},
       "auto follows the extension of --out, and is otherwise jsonl"},
      {&S::out, Option::text("out", "the file to write; standard output by default")},
      {&S::no_marginals, Option::flag("no-marginals", "leave the marginals out of the JSON")},
      {&S::no_log_prob, Option::flag("no-log-prob", "leave out log p(x), which is slow where it must be estimated")}};
}

}  // namespace

std::vector<Option> infer_options() { return infer_table().options(); }

Answers infer(const Registry& registry, const RunSource& run, const Options& given, const Question& question,
              Observer& observer) {
  const std::string& source = required(given, "data");
  const Run opened = open_with_options(registry, run, given, /*needs_labels=*/false, observer);
  const EncodedDataset examples =
      load_held_out(source, opened, observer, /*keeps_source=*/question.latent || opened.model->data().inputs() > 0 ||
                                                  opened.settings->reading.omits_words());
  Answers answers{opened.model->latent()};
  answer_each(opened, examples, question, observer, [&](const Answer& answer) {
    answers.each.push_back(question.latent ? described(opened, examples.data(), answer) : answer);
  });
  return answers;
}

Classified classify(const Registry& registry, const RunSource& run, const Options& given, bool with_posterior,
                    Observer& observer) {
  const std::string& source = required(given, "data");
  const Run opened = open_with_options(registry, run, given, /*needs_labels=*/false, observer);
  return Classifier(opened.model)
      .of(load_held_out(source, opened, observer, /*keeps_source=*/true), with_posterior, observer);
}

void write_answers(const Registry& registry, const RunSource& run, const Options& given, Observer& observer,
                   const Sink& print) {
  const InferSettings settings = infer_table().parse(given);
  const AnswerFormat format = settings.chosen_format();
  const std::string& source = required(given, "data");
  if (format == AnswerFormat::Npy && settings.out.empty() && isatty(STDOUT_FILENO) != 0)
    throw InputError("--format npy is binary; give --out FILE.npy");
  const fs::path out = settings.out.empty() ? fs::path() : output_file(given);
  if (std::error_code absent; fs::equivalent(out, source, absent))
    throw InputError("--out is the input, which not even --force replaces");
  const Run opened = open_with_options(registry, run, given, /*needs_labels=*/false, observer);
  require_format_fits(format, *opened.model);
  const EncodedDataset examples = load_held_out(source, opened, observer, /*keeps_source=*/true);
  const auto produce = [&](const Sink& sink) {
    write_answers_as(format, opened, examples, settings.question(), observer, sink);
  };
  if (!out.empty()) {
    stream_to_file(out, produce);
    observer.note("Wrote " + out.string());
    return;
  }
  produce(print);
}

std::vector<Option> predict_options() { return {Option::integer("steps", 1, 1, "how far ahead")}; }

void predict(const Registry& registry, const RunSource& run, const Options& given, Observer& observer,
             const std::function<void(const Prediction&)>& emit) {
  const std::string& source = required(given, "data");
  // A state too rare for float32 may still be the only one that can emit some word.
  const Options precise = Options{{"precision", "float64"}}.with(given);
  const Run opened = open_with_options(registry, run, precise, /*needs_labels=*/false, observer);
  if (predicts_from_inputs(opened)) {
    if (given.has("steps")) throw InputError("--steps needs a model of sequences");
    return predict_from_inputs(
        opened, load_held_out(source, opened, observer, /*keeps_source=*/true, /*only_inputs=*/true), observer, emit);
  }
  predict_each(opened, load_held_out(source, opened, observer, /*keeps_source=*/true),
               completed(given, predict_options()).integer("steps"), observer, emit);
}

}  // namespace lvzoo
