// The answers of `infer` as they are written. docs/commands.md describes each format.
#pragma once

#include <lvzoo/train/queries/answers.h>
#include <lvzoo/train/store/files.h>

namespace lvzoo {

enum class AnswerFormat { JsonLines, Csv, Conllu, Trees, Npy };

// Throws an InputError if this model's latent has no form in that format.
void require_format_fits(AnswerFormat format, const Model& model);

// `question` applies to JSON. The other formats never wait for log p(x).
void write_answers_as(AnswerFormat format, const Run& run, const EncodedDataset& examples, const Question& question,
                      Observer& observer, const Sink& sink);

// The input's table with the latent added to each record.
void write_answers_as_csv(const Run& run, const EncodedDataset& examples, Observer& observer, const Sink& sink);

}  // namespace lvzoo
