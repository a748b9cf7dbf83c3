#include <lvzoo/core/error.h>
#include <lvzoo/core/json_tensors.h>
#include <lvzoo/models/grammars/grammar_model.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/data/formats/builders.h>
#include <lvzoo/train/data/parsing/unicode.h>
#include <lvzoo/train/queries/answer_formats.h>
#include <lvzoo/train/queries/answer_json.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/run/generate.h>

#include <fmt/ranges.h>

namespace lvzoo {
namespace {

std::string compact(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

// The marginals of a long sequence go out in pieces, since as JSON they would take many times their own memory.
void write_json_line(const LatentSpace& space, Answer answer, const Sink& sink) {
  constexpr int64_t kPositionsAtOnce = 4096;
  if (!answer.marginals.defined() || answer.marginals.dim() != 2 || answer.marginals.size(0) <= kPositionsAtOnce) {
    sink(compact(answer_json(answer, space)) + "\n");
    return;
  }
  const Tensor marginals = std::exchange(answer.marginals, {});
  std::string text = compact(answer_json(answer, space));
  text.back() = ',';
  text += fmt::format("\"{}\":[", name_of_marginals(space));
  for (const Tensor& piece : marginals.split(kPositionsAtOnce)) {
    sink(text);
    text = compact(to_json(piece)).substr(1);
    text.back() = ',';
  }
  text.back() = ']';
  sink(text + "}\n");
}

std::string conllu_sentence(const Run& run, const Dataset& data, const Answer& answer) {
  const std::vector<std::string> tags = induced_tags(run, answer, data.length(answer.example));
  std::string text;
  size_t token = 0;
  const ReadingSettings& reading = run.settings->reading;
  if (data.source.format != Source::Format::Conllu) {
    if (!data.source.ids.empty())
      text = fmt::format("# sent_id = {}\n", fmt::join(tokenize(data.source.ids[answer.example], false, false), "_"));
    for (const std::string& word : words_of(data, answer.example)) {
      text += fmt::format("{}\t{}\t_\t{}\t_\t_\t_\t_\t_\t_\n", token + 1, word, tags[token]);
      ++token;
    }
    return text + "\n";
  }
  for (const std::string& line : split(data.source.records[answer.example], '\n')) {
    if (line.empty()) continue;
    std::vector<std::string> fields = split(line, '\t');
    const bool is_word = trim(fields.front()).find_first_not_of("0123456789") == std::string::npos;
    if (is_word && !(reading.no_punctuation && is_punctuation_tag(trim(fields.at(3))))) {
      fields.at(3) = tags.at(token);
      const bool by_character = reading.tokens == TokenUnit::Character;
      token += reading.tokens == TokenUnit::Term     ? terms_in(fields[1]).size()
               : by_character || reading.split_words ? tokenize(fields[1], false, by_character).size()
                                                     : 1;
    }
    text += fmt::format("{}\n", fmt::join(fields, "\t"));
  }
  return text + "\n";
}

// As the Penn Treebank writes a word.
std::string without_brackets(const std::string& word) {
  std::string written;
  for (const char c : word) written += c == '(' ? "-LRB-" : c == ')' ? "-RRB-" : std::string(1, c == ' ' ? '_' : c);
  return written;
}

// Branches are N and words T, with the number of the symbol. An impossible sentence is flat, with X for every label.
std::string bracketed(const Dataset& data, const Answer& answer) {
  const std::vector<std::string> words = words_of(data, answer.example);
  if (words.empty()) return "\n";
  std::string text;
  if (!answer.tree.defined()) {
    for (const std::string& word : words) text += " (X " + without_brackets(word) + ")";
    return "(X" + text + ")\n";
  }
  const auto spans = answer.minimum_risk_tree.accessor<int64_t, 2>();
  std::vector<int64_t> ends;  // of the open branches
  for (int64_t i = 0; i < spans.size(0); ++i) {
    const int64_t start = spans[i][0], end = spans[i][1];
    const bool branches = end - start > 1;
    text += fmt::format("{}({}{}", i > 0 ? " " : "", branches ? 'N' : 'T', spans[i][2]);
    ends.push_back(end);
    if (branches) continue;
    text += " " + without_brackets(words[start]);
    for (; !ends.empty() && ends.back() == end; ends.pop_back()) text += ')';
  }
  return text + "\n";
}

std::string npy_header(int64_t rows, int64_t columns) {
  constexpr size_t kLength = 128;
  std::string header = std::string("\x93NUMPY\x01\x00\x76\x00", 10) +
                       fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows, columns);
  header.resize(kLength - 1, ' ');
  return header + "\n";
}

// A row for each example, or for each step of a chain, in the order of the input's records.
void write_npy(const Run& run, const EncodedDataset& examples, Observer& observer, const Sink& sink) {
  const LatentSpace& space = run.model->latent();
  const Dataset& data = examples.data();
  const bool chains = space.is_per_position();
  const int64_t columns = space.is_binary() ? space.units() : c10::multiply_integers(space.sizes);
  const Tensor all = torch::full({chains ? data.offsets.back() : data.size(), columns}, NAN, torch::kFloat);
  answer_each(run, examples, {.log_prob = false}, observer, [&](const Answer& answer) {
    if (!answer.latent.defined()) return;
    const int64_t example = answer.example;
    if (!chains) {
      all[example].copy_((space.is_continuous() ? answer.latent : answer.marginals).flatten());
      return;
    }
    const Tensor by_step = space.is_trajectory()
                               ? answer.latent
                               : answer.marginals.movedim(-2, 0).flatten(1).narrow(0, 0, data.length(example));
    all.narrow(0, data.offsets[example], data.length(example)).copy_(by_step);
  });
  const Tensor ordered =
      chains && !data.source.record_of.empty() ? all.index_copy(0, torch::tensor(data.source.record_of), all) : all;
  sink(npy_header(all.size(0), columns));
  sink({static_cast<const char*>(ordered.data_ptr()), ordered.nbytes()});
}

}  // namespace

void require_format_fits(AnswerFormat format, const Model& model) {
  if (format == AnswerFormat::Trees && !is_grammar(model)) throw InputError("--format trees needs a grammar");
  if (format == AnswerFormat::Conllu &&
      !(has_vocabulary(model.data().modality) && (is_grammar(model) || model.latent().is_chains())))
    throw InputError("--format conllu needs a model that tags words: an HMM of text, or a grammar");
  if (model.latent().is_tree() && (format == AnswerFormat::Csv || format == AnswerFormat::Npy))
    throw InputError("a tree is no row of a table; use --format trees, jsonl or conllu");
}

void write_answers_as(AnswerFormat format, const Run& run, const EncodedDataset& examples, const Question& question,
                      Observer& observer, const Sink& sink) {
  switch (format) {
    case AnswerFormat::JsonLines:
      answer_each(run, examples, question, observer, [&](const Answer& answer) {
        write_json_line(run.model->latent(), described(run, examples.data(), answer), sink);
      });
      break;
    case AnswerFormat::Csv:
      write_answers_as_csv(run, examples, observer, sink);
      break;
    case AnswerFormat::Conllu:
      answer_each(run, examples, {.log_prob = false, .marginals = false}, observer,
                  [&](const Answer& answer) { sink(conllu_sentence(run, examples.data(), answer)); });
      break;
    case AnswerFormat::Trees:
      answer_each(run, examples, {.log_prob = false, .marginals = false}, observer,
                  [&](const Answer& answer) { sink(bracketed(examples.data(), answer)); });
      break;
    case AnswerFormat::Npy:
      write_npy(run, examples, observer, sink);
      break;
  }
}

}  // namespace lvzoo
