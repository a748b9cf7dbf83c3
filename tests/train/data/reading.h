// Shorthand for the tests of the readers.
#pragma once

#include <lvzoo/core/error.h>
#include <lvzoo/train/data/read.h>

#include <string>
#include <vector>

#include "tests/train/data/scratch.h"

namespace lvzoo::testing {

inline ReadOptions expecting(Modality modality) {
  ReadOptions options;
  options.modality = modality;
  return options;
}

inline Dataset read_saved(const std::string& name, std::string_view contents, const ReadOptions& options = {}) {
  return read_dataset(Scratch().write(name, contents), options);
}

// The InputError's message from the file's name on, or "accepted".
inline std::string refusal_of(const std::string& name, std::string_view contents, const ReadOptions& options = {}) {
  const Scratch scratch;
  try {
    read_dataset(scratch.write(name, contents), options);
  } catch (const InputError& error) {
    return std::string(error.what()).substr(scratch.path().string().size() + 1);
  }
  return "accepted";
}

// Each sentence with bars between its tokens.
inline std::vector<std::string> sentences_of(const Dataset& data) {
  std::vector<std::string> sentences(data.size());
  for (int64_t i = 0; i < data.size(); ++i) {
    for (int64_t at = data.offsets[i]; at < data.offsets[i + 1]; ++at) {
      sentences[i] += (at > data.offsets[i] ? "|" : "") + data.words[data.tokens[at]];
    }
  }
  return sentences;
}

// "?" stands for a missing label.
inline std::vector<std::string> names_of(const Labels& labels) {
  std::vector<std::string> names;
  names.reserve(labels.ids.size());
  for (const int32_t id : labels.ids) names.push_back(id < 0 ? "?" : labels.names[id]);
  return names;
}

}  // namespace lvzoo::testing
