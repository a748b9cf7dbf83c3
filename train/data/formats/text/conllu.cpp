#include <lvzoo/train/data/formats/builders.h>
#include <lvzoo/train/data/formats/text/conllu.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/parsing/unicode.h>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace lvzoo {
namespace {

constexpr size_t kFieldCount = 10;
constexpr size_t kMostComments = 100;
enum Field { Id = 0, Form = 1, Upos = 3 };

size_t label_field(Lines& lines, const ReadOptions& options) {
  if (options.label_column.empty() || options.split_words) return Upos;
  constexpr std::array<std::string_view, kFieldCount> kNames{"id",    "form", "lemma",  "upos", "xpos",
                                                             "feats", "head", "deprel", "deps", "misc"};
  const auto field = static_cast<size_t>(std::ranges::find(kNames, to_lower(options.label_column)) - kNames.begin());
  if (field < kFieldCount) return field;
  refuse(lines.name(), lines.peek(0)->number,
         fmt::format("--label-column {} is no field of CoNLL-U; choose one such as upos, xpos or deprel",
                     excerpt(options.label_column)));
}

bool is_comment(const Line& line) { return trim(line.text).starts_with('#'); }

// The format has no quoting.
std::vector<std::string_view> split_fields(const Line& line) {
  std::vector<std::string_view> fields;
  for (std::string_view rest = trim(line.text); !rest.empty();) {
    const size_t length = std::min(rest.find('\t'), rest.size());
    fields.push_back(trim(rest.substr(0, length)));
    rest.remove_prefix(std::min(length + 1, rest.size()));
  }
  return fields;
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

// A multiword range such as 3-4, or an empty node such as 5.1.
bool is_range_or_empty_node(std::string_view id) {
  const size_t mark = id.find_first_of("-.");
  return mark != std::string_view::npos && is_digits(id.substr(0, mark)) && is_digits(id.substr(mark + 1));
}

}  // namespace

bool looks_like_conllu(Lines& lines) {
  for (size_t i = 0; i < kMostComments && lines.peek(i) != nullptr; ++i) {
    if (is_comment(*lines.peek(i))) continue;
    const std::vector<std::string_view> fields = split_fields(*lines.peek(i));
    if (fields.size() != kFieldCount || (fields[Id] != "1" && !fields[Id].starts_with("1-"))) return false;
    // Ten columns of numbers are a table.
    return std::ranges::count(fields, "_") > 0;
  }
  return false;
}

Dataset read_conllu(Lines& lines, const ReadOptions& options) {
  TextBuilder builder(lines.name(), options);
  const size_t label = label_field(lines, options);
  // Word numbers mark off the sentences, so a lost or extra blank line changes nothing.
  int64_t words = 0;
  int64_t first_line = 0;
  int64_t emptied = 0;
  bool has_tokens = false;
  Source& source = builder.source();
  if (options.keeps_source) source.format = Source::Format::Conllu;
  std::string waiting;  // lines that belong to the sentence of the next word
  const auto end_sentence = [&] {
    if (std::exchange(has_tokens, false)) {
      builder.end_sentence(first_line);
    } else if (words > 0) {
      ++emptied;
      if (options.keeps_source) source.records.pop_back();
    }
  };
  while (const std::optional<Line> line = lines.next()) {
    if (options.keeps_source) waiting += std::string(trim(line->text)) + '\n';
    if (is_comment(*line)) continue;
    const std::vector<std::string_view> fields = split_fields(*line);
    if (fields.size() != kFieldCount) {
      refuse(lines.name(), line->number,
             fmt::format("a CoNLL-U line has {} fields between tabs, but this has {}", kFieldCount, fields.size()));
    }
    const bool opens_sentence = fields[Id].starts_with("1-") || fields[Id].starts_with("0.");
    if (fields[Id] == "1") {
      end_sentence();
      if (options.keeps_source) source.records.emplace_back();
      words = 0;
      first_line = line->number;
    }
    if (!source.records.empty() && !opens_sentence) source.records.back() += std::exchange(waiting, "");
    if (is_range_or_empty_node(fields[Id])) continue;
    if (fields[Id] != std::to_string(++words)) {
      refuse(lines.name(), line->number, fmt::format("expected word number {}, not {}", words, excerpt(fields[Id])));
    }
    if (options.no_punctuation && is_punctuation_tag(fields[Upos])) continue;
    has_tokens = true;
    const size_t tokens = options.split_words ? builder.add_words(fields[Form], line->number)
                                              : builder.add_word(fields[Form], line->number);
    if (tokens == 0) refuse(lines.name(), line->number, "the FORM field is empty");
    for (size_t i = 0; i < tokens; ++i) builder.tags.add(fields[label] == "_" ? "" : fields[label]);
  }
  end_sentence();
  Dataset data = builder.finish();
  note_emptied_sentences(emptied, data);
  return data;
}

}  // namespace lvzoo
