// Examples that the caller holds, for any option that takes a file.
#pragma once

#include <lvzoo/train/data/read.h>

#include <functional>

namespace lvzoo {

// While one of these lives, its name stands for its examples:
//   const InMemory images(dataset);
//   train(registry, {{"model", "sbn"}, {"inference", "rws"}, {"data", images.name()}, {"out", "run"}}, observer);
// The run records a hash of the examples, so it resumes with the same ones from a file or from memory.
class InMemory {
 public:
  // The examples as they are: options such as --lowercase do not apply to them.
  explicit InMemory(Dataset data, const std::string& label = "data");
  // Examples that are made when they are read, under this name and by these options.
  using Reader = std::function<Dataset(const std::string& name, const ReadOptions&)>;
  InMemory(Reader read, const std::string& label);
  InMemory(const InMemory&) = delete;
  InMemory& operator=(const InMemory&) = delete;
  ~InMemory();

  // Such as "<data>".
  const std::string& name() const { return name_; }

  static bool is_name(const std::string& source);
  // Throws an InputError if no InMemory has this name now.
  static Dataset read(const std::string& source, const ReadOptions& options);

 private:
  Reader read_;
  std::string name_;
};

}  // namespace lvzoo
