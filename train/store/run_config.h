// config.json.
#pragma once

#include <lvzoo/core/options.h>
#include <lvzoo/train/data/vocabulary.h>

namespace lvzoo {

struct RunConfig {
  std::string model;
  std::string inference;
  Options options;
  Modality modality = Modality::Bits;
  int64_t size = 0;
  int64_t image_width = 0;
  std::string data_hash;
  std::string command;
  std::string code;          // see code_identity.h
  std::string outside_code;  // of its Setup
  Names names;

  bool was_imported() const { return data_hash.empty(); }
};

}  // namespace lvzoo
