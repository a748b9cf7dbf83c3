#include <lvzoo/train/data/parsing/limits.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/train/data/reading.h"

namespace lvzoo::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;
using Strings = std::vector<std::string>;
using namespace std::string_literals;

std::string word_line(const std::string& id, const std::string& form, const std::string& tag) {
  return id + "\t" + form + "\t_\t" + tag + "\t_\t_\t_\t_\t_\t_\n";
}

TEST_CASE("Labelled sentences read the same however they are saved", "[data]") {
  const auto [name, contents] = GENERATE(table<std::string, std::string>({
      {"a.csv", "text,label\n\"café, \"\"ok\"\"\",x\nNA,y\n"},
      {"a.csv", "\xEF\xBB\xBFText , LABEL,\r\n\r\n\"cafe\u0301,\r\n\"\"ok\"\"\", x,\r\nNA,y,\r\n,,\r\n"},
      {"a.csv", "Requests, March\n\nlabel;text\nx;café,\u00A0\"ok\"\ny;NA"},
      {"a.csv", ",sentence,notes,label\n0,\"café, \"\"ok\"\"\",,x\n1,NA,fine,y\n"},
      {"a.tsv", "text\tlabel\ncafé,\u3000\"ok\"\tx\nNA\ty\n"},
      {"a.txt", "text\tlabel\ncafé, \"ok\"\tx\nNA\ty\n"},
      {"a", "text,label\n\"café, \"\"ok\"\"\",x\nNA,y\n"},
      {"a.jsonl", R"({"text": "caf\u00e9, \"ok\"", "label": "x"})"
                  "\n\n"
                  R"({"Label": "y", "TEXT": "NA", "id": [1]})"},
      {"a", R"({"text": "café, \"ok\"", "label": "x"})"
            "\r"
            R"({"text": "NA", "label": "y"})"},
  }));
  CAPTURE(name, contents);
  const Dataset data = read_saved(name, contents, GENERATE(ReadOptions{}, expecting(Modality::Text)));
  REQUIRE(data.modality == Modality::Text);
  CHECK(sentences_of(data) == Strings{"café,|\"ok\"", "NA"});
  CHECK(names_of(data.labels) == Strings{"x", "y"});
}

TEST_CASE("Each sentence keeps the line where it starts", "[data]") {
  CHECK(read_saved("a.txt", "\na\r\n \r\nb\rc").lines == std::vector<int64_t>{2, 4, 5});
  CHECK(read_saved("a.csv", "text,label\n\"a\n\nb\",x\nc,y\n").lines == std::vector<int64_t>{2, 5});
}

TEST_CASE("Plain lines are never split as a table", "[data]") {
  CHECK(sentences_of(read_saved("a.txt", "text,label\n\"yes, no\n# 1\n")) == Strings{"text,label", "\"yes,|no", "#|1"});
  CHECK(sentences_of(read_saved("a", "text, or call\nme, please\n")) == Strings{"text,|or|call", "me,|please"});
  CHECK(sentences_of(read_saved("a", "text\n{ }\n")) == Strings{"text", "{|}"});
}

TEST_CASE("Tables with tabs or one column need no quoting", "[data]") {
  CHECK(sentences_of(read_saved("a.tsv", "text\tlabel\n\"Hi\" I said\tx\n")) == Strings{"\"Hi\"|I|said"});
  CHECK(sentences_of(read_saved("a.csv", "text\nyes, no\n\"a, b\"\n")) == Strings{"yes,|no", "a,|b"});
}

TEST_CASE("Lines of 0s and 1s are sentences if the model or their lengths say so", "[data]") {
  CHECK(sentences_of(read_saved("a.txt", "0 1 0\n1 1 0\n", expecting(Modality::Text))) == Strings{"0|1|0", "1|1|0"});
  CHECK(read_saved("a.txt", "0 1 0\n1 1\n0\n").modality == Modality::Text);
  CHECK(read_saved("a.txt", "1 2 3 2\n2 4 5 2\n").modality == Modality::Text);
}

TEST_CASE("Options choose the columns and the tokens", "[data]") {
  ReadOptions options;
  options.text_column = "Body";
  options.label_column = "stars";
  options.lowercase = true;
  options.characters = true;
  const auto [name, contents] = GENERATE(table<std::string, std::string>({
      {"a.csv", "text,body,Stars\nno,É 你好,5\nno,B,\n"},
      {"a.jsonl", "{\"text\": \"no\", \"body\": \"É 你好\", \"Stars\": 5.0}\n{\"body\": \"B\"}\n"},
  }));
  const Dataset data = read_saved(name, contents, options);
  CHECK(sentences_of(data) == Strings{"é|你|好", "b"});
  CHECK(names_of(data.labels) == Strings{"5", "?"});
  options.label_column = "typo";
  CHECK_THAT(refusal_of(name, contents, options), StartsWith(name + ":1: --label-column \"typo\""));
}

TEST_CASE("CoNLL-U gives words and tags, without ranges or empty nodes", "[data]") {
  const std::string contents = "# text = du #\n" + word_line("1-2", "du", "_") + word_line("1", "de", "ADP") +
                               word_line("2", "le", "DET") + word_line("2.1", "x", "X") + word_line("3", "#", "_") +
                               "\n" + word_line("1", "New York", "PROPN");
  const Dataset data = read_saved(GENERATE("a.conllu", "a"), contents);
  CHECK(sentences_of(data) == Strings{"de|le|#", "New York"});
  CHECK(names_of(data.tags) == Strings{"ADP", "DET", "?", "PROPN"});
  CHECK(data.lines == std::vector<int64_t>{3, 8});
  CHECK(data.labels.ids.empty());
}

TEST_CASE("Wrong text is refused with line and cause", "[data]") {
  const auto [name, contents, message] = GENERATE(table<std::string, std::string, std::string>({
      {"a.txt", " \n\n", "1: the file is empty"},
      {"a.txt", "fine\ncaf\xE9\n", "2: the text is not UTF-8; save it as UTF-8, or convert it with `iconv"},
      {"a.txt", "\xFF\xFEx\0y\0"s, "1: the text is not UTF-8"},
      {"a.txt", "x\0y\0"s, "1: the line holds a NUL byte"},
      {"a.xlsx", "PK\x03\x04", "1: this is a zip archive"},
      {"a.csv", "text,label\n", "1: the file is empty"},
      {"a.csv", "body,label\na,x\n", "1: no text column named \"text\" among \"body\", \"label\""},
      {"a.csv", "a,image\nb,text\nc,image\n", "1: no text column"},
      {"a.csv", "text,label\na, b,x\n", "2: the row is ragged: it has 3 cells"},
      {"a.csv", "text,label\na,x\n ,y\n", "3: the cell in column \"text\" is empty"},
      {"a.csv", "text,label\n\"a,x\nb,y\n", "2: a quoted cell is never closed"},
      {"a.csv", "text,label\n\"a\" b,x\n", "2: text follows the closing quote"},
      {"a.jsonl", "{\"text\": \"a\"}\n{\"text\": }\n", "2: not valid JSON: syntax error"},
      {"a.jsonl", "{\"text\": \"a\", \"n\": 1e999}\n", "1: not valid JSON: a number is too large"},
      {"a.jsonl", "[{\"text\": \"a\"}]\n", "1: JSON Lines needs one whole object"},
      {"a.jsonl", "{\"text\": null}\n", "1: \"text\" must be a string"},
      {"a.jsonl", "{\"text\": \" \"}\n", "1: the text is empty"},
      {"a.jsonl", "{\"body\": \"a\"}\n", "1: the object has no key \"text\""},
      {"a.jsonl", "{\"text\": \"a\", \"label\": []}\n", "1: \"label\" must be a string or a number"},
      {"a.jsonl", "{\"text\": " + std::string(100000, '['), "1: JSON nesting is over the limit of 64"},
      {"a.conllu", "1 a _ X\n", "1: a CoNLL-U line has 10 fields"},
      {"a.conllu", word_line("1", "a", "X") + word_line("3", "b", "X"), "2: expected word number 2"},
      {"a.conllu", word_line("1", "", "X"), "1: the FORM field is empty"},
  }));
  CHECK_THAT(refusal_of(name, contents, expecting(Modality::Text)), StartsWith(name + ":" + message));
}

TEST_CASE("Text is refused by a model of bits", "[data]") {
  const ReadOptions bits = expecting(Modality::Bits);
  CHECK_THAT(refusal_of("a.jsonl", "{\"text\": \"0 1\"}\n", bits), StartsWith("a.jsonl:1: this is text"));
  CHECK_THAT(refusal_of("a.conllu", word_line("1", "a", "X"), bits), StartsWith("a.conllu:1: this is text"));
  CHECK_THAT(refusal_of("a.csv", "text,label\nhello there,1\n", bits), ContainsSubstring("needs a model of text"));
}

TEST_CASE("A line may be as long as the limit and no longer", "[data]") {
  const std::string padding(kMaxLineBytes - 1, ' ');
  CHECK(refusal_of("a.txt", "a\nb " + padding + "\n") == "a.txt:2: the line is over the limit of 16 MiB");
  CHECK(read_saved("a.jsonl", "{\"text\":\"a\"}" + padding.substr(11) + "\n").size() == 1);
}

}  // namespace
}  // namespace lvzoo::testing
