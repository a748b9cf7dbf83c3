#include <lvzoo/train/data/formats/builders.h>
#include <lvzoo/train/data/formats/text/treebank.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/parsing/unicode.h>

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace lvzoo {
namespace {

// NN for NN-HLN or NN=2, but not for -LRB-.
std::string without_function_tags(const std::string& label) {
  return label.starts_with('-') ? label : label.substr(0, label.find_first_of("-=", 1));
}

class Treebank {
 public:
  Treebank(const std::string& file, const ReadOptions& options)
      : file_(file), no_punctuation_(options.no_punctuation), builder_(file, options) {}

  void read(const Line& line) {
    if (open_.empty() && line.text.starts_with('#')) return;
    line_ = line.number;
    for (std::string_view rest = line.text; !rest.empty();) {
      const size_t length = std::max<size_t>(1, std::min(rest.find_first_of("() \t"), rest.size()));
      if (rest.front() == '(') {
        open_bracket();
      } else if (rest.front() == ')') {
        close_bracket();
      } else if (rest.front() != ' ' && rest.front() != '\t') {
        add_atom(rest.substr(0, length));
      }
      rest.remove_prefix(length);
    }
  }

  Dataset finish() {
    if (!open_.empty()) refuse(file_, first_line_, "the tree that begins here is never closed");
    Dataset data = builder_.finish();
    data.brackets = std::move(brackets_);
    note_emptied_sentences(emptied_, data);
    return data;
  }

 private:
  struct Bracket {
    int32_t start;
    std::string label;
    bool has_word = false, has_brackets = false;
  };

  void open_bracket() {
    constexpr size_t kDeepest = 10'000;
    if (open_.empty()) first_line_ = line_;
    if (open_.size() == kDeepest) refuse(file_, line_, fmt::format("brackets nest more than {} deep", kDeepest));
    if (!open_.empty()) {
      if (open_.back().has_word)
        refuse(file_, line_, "a bracket holds a word and then more brackets; each word needs its own, as in (NN dog)");
      // An outer bracket has no label, so one inside a tree shows that the tree before it lacks a ')'.
      if (open_.size() > 1 && open_.back().label.empty() && tokens_ > 0)
        refuse(file_, first_line_,
               fmt::format("the tree that begins here is not closed before the one on line {}", line_));
      open_.back().has_brackets = true;
    }
    open_.push_back({tokens_});
  }

  void add_atom(std::string_view atom) {
    if (open_.empty()) refuse(file_, line_, excerpt(atom) + " is outside any tree");
    Bracket& bracket = open_.back();
    if (bracket.has_brackets)
      refuse(file_, line_,
             fmt::format("the word {} needs a bracket of its own with a tag, as in (NN dog)", excerpt(atom)));
    if (bracket.label.empty()) {
      bracket.label = atom;
      return;
    }
    bracket.has_word = true;  // or several, since treebanks of scientific text keep spaces in some
    const std::string tag = without_function_tags(bracket.label);
    if (tag == "-NONE-" || (no_punctuation_ && is_punctuation_tag(tag))) return;
    for (size_t count = builder_.add_words(atom, line_); count > 0; --count, ++tokens_) builder_.tags.add(tag);
  }

  void close_bracket() {
    if (open_.empty()) refuse(file_, line_, "a ')' closes no bracket");
    const Bracket bracket = std::move(open_.back());
    open_.pop_back();
    if (!bracket.has_word && !bracket.has_brackets && !bracket.label.empty())
      refuse(file_, line_,
             fmt::format("the bracket {} needs both a tag and a word, as in (NN dog)", excerpt(bracket.label)));
    const std::pair span(bracket.start, tokens_);
    if (bracket.has_brackets && tokens_ - bracket.start > 1 && (spans_.empty() || spans_.back() != span))
      spans_.push_back(span);
    if (!open_.empty()) return;
    if (std::exchange(tokens_, 0) == 0) {
      ++emptied_;
      return;
    }
    builder_.end_sentence(first_line_);
    brackets_.push_back(std::exchange(spans_, {}));
  }

  const std::string& file_;
  bool no_punctuation_;
  TextBuilder builder_;
  int64_t line_ = 0, first_line_ = 0, emptied_ = 0;
  int32_t tokens_ = 0;  // of the open tree
  std::vector<Bracket> open_;
  std::vector<std::pair<int32_t, int32_t>> spans_;
  decltype(Dataset::brackets) brackets_;
};

}  // namespace

bool looks_like_treebank(Lines& lines) {
  constexpr size_t kBytes = 400;
  std::string start;
  for (size_t i = 0; start.size() < kBytes && lines.peek(i) != nullptr; ++i)
    start += std::string(trim(lines.peek(i)->text).substr(0, kBytes)) + " ";
  const size_t close = start.find(')');
  if (!start.starts_with('(') || close == std::string::npos) return false;
  const size_t open = start.rfind('(', close);
  const std::string_view leaf = std::string_view(start).substr(open + 1, close - open - 1);
  return open > 0 && trim(leaf) == leaf && std::ranges::count(leaf, ' ') == 1;
}

Dataset read_treebank(Lines& lines, const ReadOptions& options) {
  Treebank treebank(lines.name(), options);
  while (const std::optional<Line> line = lines.next()) treebank.read(*line);
  return treebank.finish();
}

}  // namespace lvzoo
