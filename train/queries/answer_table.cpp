// Answers as CSV. A table comes back as it was, with columns added. Any other input gets a row for each example, or for
// each position of a chain.
#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/train/data/parsing/cells.h>
#include <lvzoo/train/queries/answer_formats.h>
#include <lvzoo/train/run/generate.h>

#include <fmt/ranges.h>

namespace lvzoo {
namespace {

using CsvCells = std::vector<std::string>;

std::string csv_row(CsvCells cells) {
  for (std::string& cell : cells) cell = csv_cell(cell);
  return fmt::to_string(fmt::join(cells, ","));
}

class AnswerTable {
 public:
  AnswerTable(const Run& run, const Dataset& data, const Sink& sink)
      : space_(run.model->latent()),
        names_(run.vocabulary.names),
        data_(data),
        source_(data.source),
        sink_(sink),
        is_table_(source_.format == Source::Format::Table),
        has_words_(has_vocabulary(data.modality)),
        added_(added_columns()) {}

  void write_header() const {
    CsvCells header = source_.header;
    if (!is_table_) {
      header = {source_.ids.empty() ? "row" : "id"};
      if (space_.is_per_position()) header.emplace_back("position");
      if (has_words_) header.emplace_back(space_.is_per_position() ? "word" : "text");
    }
    for (std::string name : added_) {
      while (std::ranges::count(header, name) > 0) name += "_";
      header.push_back(name);
    }
    sink_(csv_row(header) + "\n");
  }

  void add(const Answer& answer) {
    const int64_t example = answer.example;
    const Inferred each = by_position(answer);
    if (!source_.record_of.empty()) {
      for (int64_t t = 0; t < data_.length(example); ++t)
        add_record(source_.record_of[data_.offsets[example] + t], cells_at(each, space_.is_per_position() ? t : 0));
    } else if (is_table_) {
      add_record(example, space_.is_per_position() ? joined_positions(each, data_.length(example)) : cells_at(each, 0));
    } else {
      add_plain(example, each);
    }
  }

 private:
  bool names_classes() const { return space_.is_one_category() || space_.is_chains(); }

  // Those that get a column each. The words of a sentence share a row, or have too many states.
  int64_t listed_classes() const {
    const bool is_one_chain = space_.is_chains() && space_.sizes[0] == 1 && !has_words_;
    return space_.is_one_category() || is_one_chain ? space_.sizes.back() : 0;
  }

  CsvCells added_columns() const {
    CsvCells names;
    if (space_.is_one_category()) names = {"cluster", "probability"};
    for (int64_t i = 0; !space_.is_one_category() &&
                        i < (space_.sizes.size() == 2 && !space_.is_binary() ? space_.sizes[0] : space_.units());
         ++i) {
      const std::string number = space_.sizes[0] > 1 ? std::to_string(i) : "";
      if (names_classes()) names.insert(names.end(), {"state" + number, "probability" + number});
      if (!names_classes()) names.push_back(fmt::format("{}{}", space_.is_proportions() ? "topic" : "z", i));
    }
    for (int64_t i = 0; space_.is_trajectory() && i < space_.units(); ++i) names.push_back(fmt::format("scale{}", i));
    for (int64_t k = 0; k < listed_classes(); ++k) names.push_back("probability_" + names_.title_of(k));
    return names;
  }

  // The latent as [positions, values] in float64, and for classes the probability of each in the same shape, followed
  // by that of every listed class.
  Inferred by_position(const Answer& answer) const {
    if (!answer.latent.defined()) return {};
    if (space_.is_trajectory()) return {torch::cat({answer.latent, answer.marginals}, 1).to(torch::kDouble)};
    const auto arranged = [&](const Tensor& values) {
      return (space_.is_per_position() ? values.reshape({space_.sizes[0], -1}).t() : values.reshape({1, -1}))
          .to(torch::kDouble);
    };
    if (!names_classes()) return {arranged(answer.latent)};
    const Tensor chosen = arranged(answer.marginals.gather(-1, answer.latent.unsqueeze(-1)));
    return {arranged(answer.latent),
            listed_classes() > 0 ? torch::cat({chosen, answer.marginals.reshape({chosen.size(0), -1})}, 1) : chosen};
  }

  CsvCells cells_at(const Inferred& each, int64_t position) const {
    if (!each.latent.defined()) return CsvCells(added_.size());
    const auto chance = [&](int64_t i) {
      return fmt::format("{:.6g}", std::min(1.0, each.marginals.accessor<double, 2>()[position][i]));
    };
    CsvCells cells;
    for (int64_t i = 0; i < each.latent.size(1); ++i) {
      const double value = each.latent.accessor<double, 2>()[position][i];
      cells.push_back(names_classes() ? names_.title_of(static_cast<int64_t>(value)) : fmt::format("{:.7g}", value));
      if (names_classes()) cells.push_back(chance(i));
    }
    for (int64_t k = 0; k < listed_classes(); ++k) cells.push_back(chance(1 + k));
    return cells;
  }

  // A sentence keeps its one row, with a value for each word in each cell.
  CsvCells joined_positions(const Inferred& each, int64_t length) const {
    CsvCells all = cells_at(each, 0);
    for (int64_t t = 1; t < length && each.latent.defined(); ++t) {
      const CsvCells cells = cells_at(each, t);
      for (size_t i = 0; i < all.size(); ++i) all[i] += " " + cells[i];
    }
    return all;
  }

  // Sequences may be interleaved, so a record waits for those above it.
  void add_record(int64_t record, const CsvCells& cells) {
    waiting_[record] = csv_row(cells);
    for (; !waiting_.empty() && waiting_.begin()->first == written_; ++written_) {
      sink_(source_.records[written_] + "," + waiting_.begin()->second + "\n");
      waiting_.erase(waiting_.begin());
    }
  }

  void add_plain(int64_t example, const Inferred& each) const {
    const CsvCells words = has_words_ ? words_of(data_, example) : CsvCells();
    for (int64_t t = 0; t < (space_.is_per_position() ? data_.length(example) : 1); ++t) {
      CsvCells row{source_.ids.empty() ? std::to_string(example) : source_.ids[example]};
      if (space_.is_per_position()) row.push_back(std::to_string(t));
      if (has_words_)
        row.push_back(space_.is_per_position() && !words.empty() ? words[t]
                      : example < std::ssize(source_.texts)      ? source_.texts[example]
                                                                 : fmt::to_string(fmt::join(words, " ")));
      std::ranges::move(cells_at(each, t), std::back_inserter(row));
      sink_(csv_row(std::move(row)) + "\n");
    }
  }

  const LatentSpace& space_;
  const Names& names_;
  const Dataset& data_;
  const Source& source_;
  const Sink& sink_;
  bool is_table_, has_words_;
  CsvCells added_;
  std::map<int64_t, std::string> waiting_;
  int64_t written_ = 0;
};

}  // namespace

void write_answers_as_csv(const Run& run, const EncodedDataset& examples, Observer& observer, const Sink& sink) {
  AnswerTable table(run, examples.data(), sink);
  table.write_header();
  answer_each(run, examples, {.log_prob = false}, observer, [&](const Answer& answer) { table.add(answer); });
}

}  // namespace lvzoo
