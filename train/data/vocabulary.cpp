#include <lvzoo/core/error.h>
#include <lvzoo/train/data/parsing/cells.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/vocabulary.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace lvzoo {
namespace {

std::vector<std::string> levels_in_use(const DataColumn& column) {
  std::vector<bool> used(column.levels.size());
  for (const double cell : column.cells) {
    if (column.kind == ValueKind::Class && !std::isnan(cell)) used[static_cast<size_t>(cell)] = true;
  }
  std::vector<std::string> levels;
  for (size_t level = 0; level < used.size(); ++level) {
    if (used[level]) levels.push_back(column.levels[level]);
  }
  sort_names(levels);
  return levels;
}

// The place among `known` of each of the column's levels.
std::vector<int32_t> encode_levels(const Dataset& data, const DataColumn& column, const std::vector<std::string>& known,
                                   int64_t& unknown_cells) {
  std::unordered_map<std::string, int32_t> places;
  for (const std::string& level : known) places.emplace(level, places.size());
  std::vector<int32_t> ids(column.levels.size());
  std::ranges::transform(column.levels, ids.begin(),
                         [&](const std::string& level) { return places.contains(level) ? places.at(level) : -1; });
  for (int64_t row = 0; row < std::ssize(column.cells) && !ids.empty(); ++row) {
    if (column.is_missing(row) || ids[static_cast<size_t>(column.cells[row])] >= 0) continue;
    ++unknown_cells;
    if (places.contains(Vocabulary::kUnknown)) continue;
    const int64_t example =
        is_sequence(data.modality) ? std::ranges::upper_bound(data.offsets, row) - data.offsets.begin() - 1 : row;
    refuse(data.name, data.lines[example],
           excerpt(column.text(row)) + " is no level of its column, and the model has no <unk> to stand for it");
  }
  std::ranges::replace(ids, -1, places[Vocabulary::kUnknown]);
  return ids;
}

}  // namespace

void sort_names(std::vector<std::string>& names) {
  std::ranges::sort(names, {}, [](const std::string& name) {
    const double number = parse_number(name).value_or(INFINITY);
    return std::pair(std::isnan(number) ? INFINITY : number, name);
  });
}

Names Names::of(const Dataset& training) {
  Names names{
      .columns = training.column_names, .inputs = training.inputs.names, .tensor_shapes = training.tensor_shapes};
  std::ranges::transform(training.inputs.columns, std::back_inserter(names.input_levels), levels_in_use);
  if (training.modality.values == ValueKind::Mixed)
    std::ranges::transform(training.columns, std::back_inserter(names.kinds), &DataColumn::kind);
  if (std::ranges::count(training.columns, ValueKind::Class, &DataColumn::kind) == 0) return names;
  for (const DataColumn& column : training.columns) {
    std::vector<std::string>& levels = names.levels.emplace_back(levels_in_use(column));
    std::erase(levels, Vocabulary::kUnknown);
    if (column.kind == ValueKind::Class) levels.insert(levels.begin(), Vocabulary::kUnknown);
  }
  return names;
}

int64_t Names::reals_in_a_row(Modality modality, int64_t width) const {
  const bool all_are = tensor_shapes ? tensor_shapes->are_reals : modality.values == ValueKind::Real;
  return all_are ? width : std::ranges::count(kinds, ValueKind::Real);
}

std::vector<std::string> Names::column_titles(int64_t width) const {
  std::vector<std::string> titles = columns;
  while (std::ssize(titles) < width) titles.push_back("x" + std::to_string(titles.size()));
  return titles;
}

std::vector<std::string> Names::input_titles() const {
  std::vector<std::string> titles;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (input_levels[i].empty()) titles.push_back(inputs[i]);
    for (size_t level = 1; level < input_levels[i].size(); ++level)
      titles.push_back(inputs[i] + "=" + input_levels[i][level]);
  }
  return titles;
}

std::string Names::title_of(int64_t index) const {
  return index >= 0 && index < std::ssize(labels) ? labels[index] : std::to_string(index);
}

Vocabulary::Vocabulary(std::vector<std::string> words, const std::optional<std::string>& end)
    : words_(std::move(words)) {
  for (const std::string& word : words_) {
    if (!ids_.try_emplace(word, static_cast<int32_t>(ids_.size())).second) {
      throw InputError("the vocabulary repeats the word " + excerpt(word));
    }
  }
  if (end && !ids_.contains(*end)) throw InputError("the end symbol " + excerpt(*end) + " is not in the vocabulary");
  if (end) end_ = ids_.at(*end);
  if (ids_.contains(kUnknown) && end != kUnknown) unknown_ = ids_.at(kUnknown);
}

Vocabulary Vocabulary::fit(const Dataset& training, int64_t min_count, int64_t max_size, bool with_end) {
  std::vector<std::string> words{kUnknown};
  if (with_end) words.emplace_back(kEnd);
  if (max_size > 0 && max_size <= std::ssize(words)) {
    throw InputError("--vocab-size must be at least " + std::to_string(words.size() + 1) +
                     ", since it counts the special words too");
  }

  std::vector<int64_t> counts(training.words.size());
  for (const int32_t token : training.tokens) ++counts[token];
  if (training.missing_word) counts[*training.missing_word] = 0;
  std::vector<size_t> kept;
  for (size_t i = 0; i < counts.size(); ++i) {
    const bool is_special = std::ranges::find(words, training.words[i]) != words.end();
    if (counts[i] >= std::max<int64_t>(min_count, 1) && !is_special) kept.push_back(i);
  }
  // Ties go by spelling, so that the order of the lines does not matter.
  std::ranges::sort(kept, [&](size_t a, size_t b) {
    return counts[a] != counts[b] ? counts[a] > counts[b] : training.words[a] < training.words[b];
  });
  if (max_size > 0) kept.resize(std::min(kept.size(), static_cast<size_t>(max_size) - words.size()));
  for (const size_t i : kept) words.push_back(training.words[i]);
  return {std::move(words), with_end ? std::optional<std::string>(kEnd) : std::nullopt};
}

Vocabulary::Encoding Vocabulary::encode(const Dataset& data) const {
  Encoding encoding;
  for (size_t i = 0; i < names.levels.size(); ++i)
    encoding.levels.push_back(encode_levels(data, data.columns.at(i), names.levels[i], encoding.unknown_tokens));
  for (size_t i = 0; i < names.inputs.size(); ++i) {
    encoding.input_levels.push_back(
        encode_levels(data, data.inputs.columns.at(i), names.input_levels[i], encoding.unknown_tokens));
  }
  std::vector<bool> known;
  for (const std::string& word : data.words) {
    const auto entry = ids_.find(word);
    known.push_back(entry != ids_.end() && entry->second != end_);
    encoding.ids.push_back(known.back() ? entry->second : static_cast<int32_t>(unknown_.value_or(0)));
  }
  if (data.missing_word) {
    known[*data.missing_word] = true;
    encoding.ids[*data.missing_word] = 0;
  }
  for (int64_t position = 0; position < std::ssize(data.tokens); ++position) {
    if (known[data.tokens[position]]) continue;
    ++encoding.unknown_tokens;
    if (unknown_) continue;
    const std::string& word = data.words[data.tokens[position]];
    const int64_t example = std::ranges::upper_bound(data.offsets, position) - data.offsets.begin() - 1;
    refuse(data.name, data.lines[example],
           excerpt(word) + (ids_.contains(word) ? " is the end symbol" : " is not in the model's vocabulary") +
               ", and the model has no <unk> to stand for it");
  }
  return encoding;
}

}  // namespace lvzoo
