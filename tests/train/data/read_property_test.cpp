#include "tests/train/data/property.h"
#include "tests/train/data/reading.h"

namespace lvzoo::testing {
namespace {

using Strings = std::vector<std::string>;

std::string any_of(const Strings& choices) { return *rc::gen::elementOf(choices); }

std::string in_quotes(const std::string& cell) {
  std::string result = "\"";
  for (const char c : cell) result += c == '"' ? std::string("\"\"") : std::string(1, c);
  return result + "\"";
}

// Writes rows under a header, in a style drawn at random.
std::string save_table(const std::vector<Strings>& rows) {
  const std::string separator = any_of({",", ";", "\t", ", "});
  const std::string line_end = any_of({"\n", "\r\n", "\r", " \n", separator + "\n", "\n\n"});
  const bool quote_all = *rc::gen::arbitrary<bool>();
  const bool with_index = *rc::gen::arbitrary<bool>();
  std::string contents = any_of({"", "\xEF\xBB\xBF"}) + any_of({"", "My data" + line_end});
  for (size_t i = 0; i < rows.size(); ++i) {
    if (with_index) contents += (i == 0 ? "" : std::to_string(i - 1)) + separator;
    for (size_t column = 0; column < rows[i].size(); ++column) {
      const std::string& cell = rows[i][column];
      const bool needs_quotes = quote_all || cell.find_first_of(",;\t\"\n") != std::string::npos;
      contents += (column > 0 ? separator : "") + (needs_quotes ? in_quotes(cell) : cell);
    }
    contents += line_end;
  }
  return contents;
}

TEST_CASE("Any table of bits reads back in any style", "[data]") {
  check_property([] {
    const int width = *rc::gen::inRange(2, 12);
    std::vector<Strings> rows(*rc::gen::inRange(2, 40));
    std::vector<uint8_t> levels;
    for (int column = 0; column < width; ++column) rows[0].push_back("x" + std::to_string(column));
    for (size_t i = 1; i < rows.size(); ++i) {
      for (int column = 0; column < width; ++column) {
        const bool on = *rc::gen::arbitrary<bool>();
        levels.push_back(on ? 255 : 0);
        rows[i].push_back(on ? any_of({"1", "1.0", "1,0", "TRUE"}) : any_of({"0", "0.0", "0,0", "False"}));
      }
    }
    const Dataset data = read_saved("a.csv", save_table(rows), {.quotes = Quotes::On});
    RC_ASSERT(data.width == width);
    RC_ASSERT(data.levels == levels);
  });
}

TEST_CASE("Any table of sentences reads back in any style", "[data]") {
  const Strings words{"a", "é", "好", "\"", "\"\"", ",", "a;b", "#", "0", "NA", "null", "text", "<unk>", "=1+1", "\\"};
  check_property([&] {
    std::vector<Strings> rows{{"Text", "label"}};
    Strings sentences(*rc::gen::inRange(1, 20));
    Strings labels;
    for (std::string& sentence : sentences) {
      std::string text;
      for (int length = *rc::gen::inRange(1, 6); length > 0; --length) {
        const std::string word = any_of(words);
        sentence += (sentence.empty() ? "" : "|") + word;
        text += word + any_of({" ", "  ", "\t", "\n", "\u00A0"});
      }
      labels.push_back(any_of(words));
      rows.push_back({text, labels.back()});
    }
    const Dataset data = read_saved("a.csv", save_table(rows), {.quotes = Quotes::On});
    RC_ASSERT(sentences_of(data) == sentences);
    RC_ASSERT(names_of(data.labels) == labels);
  });
}

TEST_CASE("Any jumble is read, or refused with file and line", "[data]") {
  const Strings pieces{"0",  "1",  "0.5",  "200",   ",", ";", "\t", " ", "\n",
                       "\r", "\"", "text", "label", "{", "}", ":",  "é"};
  check_property([&] {
    std::string contents;
    for (int length = *rc::gen::inRange(0, 60); length > 0; --length) contents += any_of(pieces);
    const std::string name = any_of({"a", "a.csv", "a.amat", "a.jsonl", "a.conllu"});
    const std::string outcome = refusal_of(name, contents);
    RC_ASSERT(outcome == "accepted" ||
              (outcome.starts_with(name + ":") && std::stoi(outcome.substr(name.size() + 1)) > 0));
  });
}

}  // namespace
}  // namespace lvzoo::testing
