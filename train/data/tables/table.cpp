#include <lvzoo/core/error.h>
#include <lvzoo/train/data/formats/builders.h>
#include <lvzoo/train/data/formats/source.h>
#include <lvzoo/train/data/parsing/cells.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/tables/column_types.h>
#include <lvzoo/train/data/tables/columns.h>
#include <lvzoo/train/data/tables/levels.h>
#include <lvzoo/train/data/tables/table.h>
#include <lvzoo/train/data/tables/times.h>

#include <fmt/format.h>

#include <numeric>

namespace lvzoo {
namespace {

constexpr const char* kFileOrder = "none";

template <typename Item>
std::vector<Item> picked(const std::vector<Item>& items, const std::vector<int64_t>& places) {
  std::vector<Item> chosen(items.empty() ? 0 : places.size());
  for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = items[places[i]];
  return chosen;
}

class TableReader {
 public:
  TableReader(const RawTable& table, const ReadOptions& options)
      : table_(table),
        options_(options),
        known_(options.known),
        header_(header_of(table)),
        types_(table, options),
        order_(table.rows()),
        data_{.name = table.name, .modality = options.modality.value(), .notes = table.notes} {
    std::iota(order_.begin(), order_.end(), 0);
  }

  Dataset read() {
    choose_roles();
    read_sequences();
    leave_out_columns();
    options_.only_inputs ? fill_values() : read_values();
    read_inputs();
    if (is_sequence(data_.modality)) order_steps();
    keep_source();
    arrange();
    return data_.modality == Modality::Bits ? packed() : std::move(data_);
  }

 private:
  const std::string& title(size_t column) const { return table_.columns[column].name; }
  bool reads_grey() const {
    return options_.modality == Modality::Bits && (options_.column_types.empty() || options_.width);
  }
  bool is_trained() const { return options_.width || !known_.columns.empty(); }

  void choose_roles() {
    ReadOptions choosing = options_;
    const bool has_only_the_models = table_.columns.size() == known_.columns.size() && known_.inputs.empty();
    if (options_.only_inputs || (table_.header_line == 0 && has_only_the_models)) choosing.known.columns.clear();
    if (table_.origin == RawTable::Origin::Array) choosing.label_column = choosing.id_column = "";
    if (table_.header_line == 0 && header_.find(options_.sequence_column).empty() && is_trained())
      choosing.sequence_column = "";
    columns_ = choose_columns(header_, /*is_header=*/true, choosing, table_.name);
    if (options_.time_column != kFileOrder && !(is_trained() && header_.find(options_.time_column).empty()))
      time_ = find_chosen_column(header_, "--time-column", options_.time_column, table_.name);
    if (time_ && !is_sequence(data_.modality))
      throw InputError("--time-column orders the steps of sequences, and this model reads rows");
    inputs_ = known_.inputs.empty() ? asked_columns(header_, "--inputs", options_.inputs, table_.name)
                                    : std::vector<size_t>();
    for (const std::string& name : known_.inputs)
      inputs_.push_back(find_chosen_column(header_, "the model's input", name, table_.name).value());
    std::erase_if(columns_.values, [&](size_t column) {
      return std::ranges::count(inputs_, column) > 0 || (column == time_ && options_.columns.empty() && !is_trained());
    });
  }

  void read_sequences() {
    if (!is_sequence(data_.modality)) return;
    sequences_.resize(table_.rows());
    if (!columns_.sequence) return;
    const DataColumn keys = distinct_cells(table_.columns[*columns_.sequence], table_.rows());
    Interner names;
    std::vector<int32_t> ids(keys.levels.size());
    std::ranges::transform(keys.levels, ids.begin(),
                           [&](const std::string& key) { return names.id(normal_label(key)); });
    for (int64_t row = 0; row < table_.rows(); ++row) {
      if (keys.is_missing(row)) refuse(table_.name, table_.lines[row], "the cell in the sequence column is empty");
      sequences_[row] = ids[static_cast<size_t>(keys.cells[row])];
    }
    if (table_.origin != RawTable::Origin::Array) sequence_names_ = names.finish();
  }

  void leave_out_columns() {
    if (is_trained() || !options_.columns.empty() || columns_.values.size() < 2) return;
    std::erase_if(columns_.values, [&](size_t column) {
      const std::optional<std::string> reason = types_.why_left_out(column, sequences_);
      if (reason) data_.notes.push_back(fmt::format("the column {} is left out: {}", excerpt(title(column)), *reason));
      return reason.has_value();
    });
  }

  ValueKind kind_of(size_t place, bool all_are_bits) const {
    const size_t column = columns_.values[place];
    if (!known_.kinds.empty()) return known_.kinds[place];
    if (const auto asked = types_.asked_kind(column)) return *asked;
    if (data_.modality.values != ValueKind::Mixed) return data_.modality.values;
    if (!known_.levels.empty()) return ValueKind::Class;
    return all_are_bits ? ValueKind::Bit : types_.likely_kind(column, /*numbers_are_real=*/is_trained());
  }

  void read_values() {
    const std::vector<size_t>& values = columns_.values;
    data_.width = std::ssize(values);
    if (values.empty())
      refuse(table_.name, header_.line(),
             known_.inputs.empty() ? "no column is left to model; choose some with --columns"
                                   : "the table has only the model's inputs, which only `predict` takes alone");
    const int64_t wanted = options_.width.value_or(known_.columns.empty() ? data_.width : std::ssize(known_.columns));
    if (wanted != data_.width) refuse_width(table_.name, table_.lines.front(), data_.width, wanted);
    const bool all_are_bits =
        data_.modality.values == ValueKind::Mixed &&
        std::ranges::all_of(values, [&](size_t column) { return types_.holds_only_bits(column); });
    const std::vector<std::string> none;
    for (size_t i = 0; i < values.size(); ++i) {
      // Where bits are asked for, they may be grey levels.
      const ValueKind kind = reads_grey() ? ValueKind::Real : kind_of(i, all_are_bits);
      const DataColumn& column =
          data_.columns.emplace_back(types_.read(values[i], kind, i < known_.levels.size() ? known_.levels[i] : none));
      for (int64_t row = 0; row < table_.rows() && !options_.allows_missing; ++row) {
        if (column.is_missing(row))
          refuse(table_.name, table_.lines[row],
                 fmt::format("the cell in the column {} is missing{}", excerpt(title(values[i])), kCannotSumOut));
      }
    }
    const ValueKind first = data_.columns.front().kind;
    if (!reads_grey())
      data_.modality.values =
          std::ranges::count(data_.columns, first, &DataColumn::kind) == data_.width ? first : ValueKind::Mixed;
    const bool has_others = values.size() + (columns_.sequence ? 1 : 0) < table_.columns.size();
    if (table_.header_line > 0 || has_others) data_.column_names = distinct_names(header_, values);
  }

  void fill_values() {
    data_.width = options_.width.value();
    for (int64_t i = 0; i < data_.width; ++i) {
      DataColumn& column = data_.columns.emplace_back();
      column.kind = known_.kinds.empty() ? data_.modality.values : known_.kinds[i];
      column.cells.resize(table_.rows());
      if (known_.holds_classes(i)) column.levels = {known_.levels[i].front()};
    }
  }

  // An example that lacks an input has no likelihood, so it is left out, or only keeps its place among the answers.
  void read_inputs() {
    std::vector<bool> lacks(table_.rows());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const std::vector<std::string> levels =
          known_.inputs.empty() ? std::vector<std::string>() : known_.input_levels[i];
      const bool is_class =
          known_.inputs.empty()
              ? types_.asked_kind(inputs_[i]).value_or(types_.likely_kind(inputs_[i], true)) == ValueKind::Class
              : !levels.empty();
      data_.inputs.names.push_back(title(inputs_[i]));
      DataColumn& input = data_.inputs.columns.emplace_back(
          types_.read(inputs_[i], is_class ? ValueKind::Class : ValueKind::Real, levels));
      for (int64_t row = 0; row < table_.rows(); ++row) {
        if (!input.is_missing(row)) continue;
        if (is_sequence(data_.modality))
          refuse(table_.name, table_.lines[row],
                 fmt::format("the input {} is missing, and a sequence needs it at every step",
                             excerpt(title(inputs_[i]))));
        lacks[row] = true;
        input.cells[row] = 0;
      }
      if (is_class && input.levels.empty() && !levels.empty()) input.levels = {levels.front()};
    }
    std::vector<int64_t> incomplete;
    std::ranges::copy_if(order_, std::back_inserter(incomplete), [&](int64_t row) { return lacks[row]; });
    if (incomplete.empty()) return;
    data_.notes.push_back(fmt::format("{} rows lack an input, the first on line {}, and {}", incomplete.size(),
                                      table_.lines[incomplete.front()],
                                      options_.keeps_source ? "get empty answers" : "are left out"));
    if (options_.keeps_source) unanswered_ = incomplete;
    if (!options_.keeps_source) std::erase_if(order_, [&](int64_t row) { return lacks[row]; });
    if (order_.empty()) refuse(table_.name, table_.lines.front(), "every row lacks an input");
  }

  // The first row that comes before its sequence's last in time, or with `strictly`, at the same time.
  std::optional<int64_t> first_step_back(const std::vector<double>& times, bool strictly = false) const {
    const auto found = std::ranges::adjacent_find(order_, [&](int64_t a, int64_t b) {
      return sequences_[a] == sequences_[b] && (times[b] < times[a] || (strictly && times[b] == times[a]));
    });
    return found == order_.end() ? std::nullopt : std::optional(found[1]);
  }

  // Whether steps were missed, or never took place, only the user knows.
  void note_gaps(size_t column, const std::vector<double>& times) {
    std::vector<double> intervals(order_.size(), NAN);
    for (size_t i = 1; i < order_.size(); ++i) {
      if (sequences_[order_[i]] == sequences_[order_[i - 1]]) intervals[i] = times[order_[i]] - times[order_[i - 1]];
    }
    const std::vector<size_t> gaps = gaps_among(intervals);
    if (gaps.empty()) return;
    data_.notes.push_back(fmt::format(
        "the column {} has {} gap{}, the first before line {}. Each row is one step, so add a row of missing values "
        "for every step that was not observed",
        excerpt(title(column)), gaps.size(), gaps.size() == 1 ? "" : "s", table_.lines[order_[gaps.front()]]));
  }

  void require_order_of_time() {
    std::optional<std::pair<size_t, int64_t>> fault;
    for (size_t column = 0; column < table_.columns.size(); ++column) {
      if (column == columns_.sequence || std::ranges::count(columns_.values, column) > 0) continue;
      const bool is_named = is_name_of_time(title(column));
      for (const std::vector<double>& times :
           is_named ? types_.times(column) : date_readings(table_, table_.columns[column], options_)) {
        const std::optional<int64_t> back = first_step_back(times);
        if (!back) return note_gaps(column, times);
        if (!fault) fault = {column, *back};
      }
    }
    if (!fault) return;
    refuse(table_.name, table_.lines[fault->second],
           fmt::format("the column {0} goes back in time here; give --time-column {0} to order the rows by it, "
                       "--sequence-column if another series begins, or --time-column none to keep the file's order",
                       excerpt(title(fault->first))));
  }

  void sort_by(const std::vector<double>& times) {
    for (int64_t row = 0; row < table_.rows(); ++row) {
      if (std::isnan(times[row])) refuse(table_.name, table_.lines[row], "the cell in the time column is empty");
    }
    std::ranges::stable_sort(order_, {}, [&](int64_t row) { return std::pair(sequences_[row], times[row]); });
  }

  void order_steps() {
    if (columns_.sequence) std::ranges::stable_sort(order_, {}, [&](int64_t row) { return sequences_[row]; });
    if (!time_) {
      if (options_.time_column != kFileOrder) require_order_of_time();
      return;
    }
    const std::vector<std::vector<double>> readings = types_.times(*time_);
    if (readings.empty())
      refuse(table_.name, header_.line(),
             fmt::format("--time-column {} must hold numbers, or dates such as 2024-12-31", excerpt(title(*time_))));
    sort_by(readings.front());
    if (const auto row = first_step_back(readings.back())) {
      refuse(table_.name, table_.lines[*row],
             fmt::format(
                 "the order of {} depends on whether the day or the month comes first; write the dates as 2024-12-31",
                 excerpt(table_.columns[*time_].text(*row))));
    }
    if (const auto row = first_step_back(readings.front(), /*strictly=*/true)) {
      refuse(
          table_.name, table_.lines[*row],
          fmt::format(
              "the time {} comes twice in one sequence; if these are several, name their column with --sequence-column",
              excerpt(table_.columns[*time_].text(*row))));
    }
    note_gaps(*time_, readings.front());
  }

  void keep_source() {
    if (!options_.keeps_source || table_.origin == RawTable::Origin::Array) return;
    Source& source = data_.source = table_source(header_, /*is_header=*/true, options_);
    source.unanswered = unanswered_;
    std::vector<std::string> cells(table_.columns.size());
    for (int64_t row = 0; row < table_.rows(); ++row) {
      std::ranges::transform(table_.columns, cells.begin(), [&](const RawColumn& column) { return column.text(row); });
      keep_record(Row(table_.lines[row], cells), columns_.id, source);
    }
    if (is_sequence(data_.modality)) source.record_of = order_;
    source.sequences = sequence_names_;
  }

  Labels labels_of_rows() const {
    LabelsBuilder labels;
    for (size_t i = 0; i < order_.size() && columns_.label; ++i) {
      const std::string cell = table_.columns[*columns_.label].text(order_[i]);
      labels.add(is_missing_number(table_, cell, options_) ? "" : cell);
    }
    return labels.finish();
  }

  // A sequence takes the first label among its rows.
  void arrange() {
    for (auto* columns : {&data_.columns, &data_.inputs.columns}) {
      for (DataColumn& column : *columns) {
        if (std::ssize(order_) < table_.rows() || !std::ranges::is_sorted(order_))
          column.cells = picked(column.cells, order_);
      }
    }
    if (!is_sequence(data_.modality)) {
      data_.lines = picked(table_.lines, order_);
      data_.labels = labels_of_rows();
      return;
    }
    data_.tags = labels_of_rows();
    data_.labels.names = data_.tags.names;
    for (size_t i = 0; i < order_.size(); ++i) {
      if (i == 0 || sequences_[order_[i]] != sequences_[order_[i - 1]]) {
        data_.lines.push_back(table_.lines[order_[i]]);
        data_.offsets.push_back(data_.offsets.back());
        if (!data_.tags.ids.empty()) data_.labels.ids.push_back(-1);
      }
      ++data_.offsets.back();
      if (!data_.tags.ids.empty() && data_.labels.ids.back() < 0) data_.labels.ids.back() = data_.tags.ids[i];
    }
  }

  Dataset packed() {
    BitsBuilder builder(table_.name, header_.line(), data_.width, options_, data_.column_names);
    for (int64_t row = 0; row < data_.size(); ++row) {
      for (const DataColumn& column : data_.columns) builder.add_value(column.cells[row], data_.lines[row]);
      builder.end_example(data_.lines[row]);
    }
    Dataset bits = builder.finish();
    std::tie(bits.labels, bits.inputs, bits.source, bits.notes) =
        std::tie(data_.labels, data_.inputs, data_.source, data_.notes);
    return bits;
  }

  const RawTable& table_;
  const ReadOptions& options_;
  const Names& known_;
  Row header_;
  ColumnTypes types_;
  std::vector<int64_t> order_;  // the rows that are kept, example by example
  Dataset data_;
  TableColumns columns_;
  std::vector<size_t> inputs_;
  std::optional<size_t> time_;
  std::vector<int32_t> sequences_;  // of each row
  std::vector<std::string> sequence_names_;
  std::vector<int64_t> unanswered_;
};

}  // namespace

Dataset dataset_of_table(const RawTable& table, const ReadOptions& options) {
  if (table.rows() == 0 || table.columns.empty()) refuse(table.name, 1, kNoExamples);
  Dataset data = TableReader(table, options).read();
  check_memory(data, 0, table.lines.back());
  return data;
}

}  // namespace lvzoo
