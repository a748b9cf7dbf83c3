#pragma once

#include <lvzoo/train/data/formats/builders.h>

namespace lvzoo {

// Gathers rows of typed columns, as vectors or as the steps of sequences. ReadOptions::modality says which.
class ValuesBuilder {
 public:
  // `line` is where the width shows.
  ValuesBuilder(const std::string& name, int64_t line, int64_t width, const ReadOptions& options);

  // NaN is a missing value.
  void add_number(double value, int64_t line);
  void add_level(std::string_view level);
  // Rows with the same `sequence` form one, in the order in which they come.
  void end_row(int64_t line, std::string_view sequence = {});
  Dataset finish(Source source = {});

  LabelsBuilder labels;  // of the rows

 private:
  DataColumn& next_column();
  void gather_sequences();

  Dataset data_;
  bool allows_missing_;
  int64_t place_ = -1;  // of the last cell in its row
  std::vector<Interner> levels_;
  size_t held_for_levels_ = 0;
  Interner sequences_;
  std::vector<int32_t> sequence_of_row_;
};

}  // namespace lvzoo
