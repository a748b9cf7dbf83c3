// Ordinary files that a careless reader would take for something else.
#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/store/folder.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/format.h>

#include "tests/support/library.h"
#include "tests/train/data/reading.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::ContainsSubstring;
using Words = std::vector<std::string>;

namespace {

constexpr const char* kStrayQuotes = "text\tlabel\none\ta\n\"play it\tb\nthree\ta\nfour\tb\na 12\"\ta\nsix\tb\n";
constexpr const char* kVietnamese =
    "1\tHà Nội\t_\tPROPN\tNp\t_\t_\t_\t_\t_\n2\trất\t_\tADV\tR\t_\t_\t_\t_\t_\n3\tđẹp\t_\tADJ\tA\t_\t_\t_\t_\t_\n";
constexpr const char* kFasta = ">one first\nACGTACGTACGTACGTACGTA\nacgt\n\n>two\nGG\n";

std::string survey(int rows) {
  std::string text = "q1,q2,case_id\n";
  for (int i = 1; i <= rows; ++i) text += fmt::format("{},{},{}\n", i % 2, i / 2 % 2, i);
  return text;
}

}  // namespace

TEST_CASE("columns are found by name, and go by position with a warning if they are named otherwise") {
  Library lvzoo;
  lvzoo.train("run", "--model mixture --components 1 --inference em --holdout 0 --data " +
                         lvzoo.write("a.csv", "a,b,c\n1,0,0\n1,0,1\n1,0,0\n"));
  CHECK_THAT(lvzoo.notes(), ContainsSubstring("a table of bits, with 3 examples in 3 columns: \"a\", \"b\", \"c\"") &&
                                ContainsSubstring("from line 2: 1 0 0"));
  const auto nll = [&](const char* contents) {
    return lvzoo.eval("run", "--data " + lvzoo.write("b.csv", contents))["nll"];
  };
  const Json clean = nll("a,b,c\n1,0,1\n");
  CHECK(nll("B,c,a\n0,1,1\n") == clean);
  CHECK_THAT(lvzoo.notes(), !ContainsSubstring("by position"));
  CHECK(nll("a,bee,c\n1,0,1\n") == clean);
  CHECK_THAT(lvzoo.notes(), ContainsSubstring("by position, so \"bee\" stands for the model's \"b\""));
  CHECK_THROWS_WITH(nll("c,bee,a\n1,0,1\n"), ContainsSubstring("the model's column \"b\""));
}

TEST_CASE("stray quotes never join rows in silence") {
  CHECK_THAT(refusal_of("a.tsv", kStrayQuotes), ContainsSubstring("a.tsv:3:") && ContainsSubstring("--quotes off"));
  CHECK(sentences_of(read_saved("a.tsv", kStrayQuotes, {.quotes = Quotes::Off})) ==
        Words{"one", "\"play|it", "three", "four", "a|12\"", "six"});
  CHECK(read_saved("a.tsv", kStrayQuotes, {.quotes = Quotes::On}).size() == 3);
  const Dataset meant = read_saved("a.tsv", "text\tlabel\n\"two\nlines\"\ta\n");
  CHECK(sentences_of(meant) == Words{"two|lines"});
  CHECK_THAT(meant.notes.at(0), ContainsSubstring("line 2"));
}

TEST_CASE("a column of ids beside bits is refused by name") {
  const int rows = GENERATE(50, 200, 300);
  CHECK_THAT(refusal_of("a.csv", survey(rows)), ContainsSubstring("\"case_id\"") && ContainsSubstring("--id-column"));
  CHECK(read_saved("a.csv", survey(rows), {.id_column = "case_id"}).width == 2);
}

TEST_CASE("sequences of one token each are refused, and the advice reads them as one series") {
  Library lvzoo;
  const std::string flags = "--model hmm --states 2 --inference em --data " + lvzoo.write("a.txt", "3\n0\n1\n3\n");
  CHECK_THROWS_WITH(lvzoo.train("run", flags), ContainsSubstring("a.txt: every sequence has one step"));
  CHECK(lvzoo.train("run", flags + " --emission poisson")["train"]["examples"] == 1);
}

TEST_CASE("a CoNLL-U word may hold spaces, and any field may be its label") {
  CHECK(sentences_of(read_saved("a.conllu", kVietnamese)) == Words{"Hà Nội|rất|đẹp"});
  CHECK(names_of(read_saved("a.conllu", kVietnamese, {.label_column = "XPOS"}).tags) == Words{"Np", "R", "A"});
  CHECK_THAT(refusal_of("a.conllu", kVietnamese, {.label_column = "nonsense"}),
             ContainsSubstring("no field of CoNLL-U"));
}

TEST_CASE("answers line up with an input that has an empty text") {
  const auto [name, contents] = GENERATE(table<std::string, std::string>({
      {"a.csv", "text\n0 1\n\"\"\n1\n"},
      {"a.csv", "text\n0 1\n\n1\n\n"},
      {"a.csv", "id,text\n7,0 1\n8,\n9,1\n,\n"},
      {"a.jsonl", "{\"text\": \"0 1\"}\n{\"text\": \" \"}\n{\"text\": \"1\"}\n"},
  }));
  CAPTURE(contents);
  Library lvzoo;
  lvzoo.import("run", known_hmm());
  const std::string data = lvzoo.write(name, contents);
  const std::vector<Json> lines = lvzoo.infer("run", "", "--data " + data);
  REQUIRE(lines.size() == 3);
  CHECK((lines[1]["latent"].is_null() && lines[1]["log_prob"].is_null() && lines[1]["words"].empty()));
  CHECK(lines[2]["row"] == 2);
  CHECK(lines[2]["log_prob"] == lvzoo.infer("run", "1").at(0)["log_prob"]);
  CHECK_THAT(lvzoo.notes(), ContainsSubstring("1 texts are empty"));
  Observer silent;
  write_answers(lvzoo.known, lvzoo / "run", {{"data", data}, {"out", lvzoo / "out.csv"}}, silent, nullptr);
  CHECK(std::ranges::count(lvzoo.read("out.csv"), '\n') == (name == "a.csv" ? 4 : 5));
}

TEST_CASE("FASTA records are sequences of upper-case letters") {
  const Dataset data = read_saved(GENERATE("a.fa", "a.fasta", "a"), kFasta, {.keeps_source = true});
  CHECK(data.offsets == std::vector<int64_t>{0, 25, 27});
  CHECK(data.words == Words{"A", "C", "G", "T"});
  CHECK(data.source.ids == Words{"one", "two"});
  CHECK_THAT(refusal_of("a.fa", ">one\nAC\n61 GT\n"), ContainsSubstring("a.fa:3: a sequence holds only letters"));
  CHECK_THAT(refusal_of("a.fa", ">one\n>two\nAC\n"), ContainsSubstring("a.fa:1: the text is empty"));
}

TEST_CASE("a last row of totals is left out, and labels that are spelled almost alike are pointed out") {
  Library lvzoo;
  lvzoo.train("run", "--model mixture --emission poisson --inference em --columns n --data " +
                         lvzoo.write("a.csv", "who,n,label\na,1,Yes\nb,2,yes.\nTOTAL,3,\n"));
  CHECK_THAT(lvzoo.notes(),
             ContainsSubstring("line 4 is left out") && ContainsSubstring("\"Yes\" and \"yes.\" count as two"));
}

TEST_CASE("a header's cell may hold a line break") {
  CHECK(read_saved("a.csv", "\"first\nquestion\",b,\"the\r\nthird\"\n1,0,1\n").column_names ==
        Words{"first question", "b", "the third"});
  CHECK(sentences_of(read_saved("a.csv", "\"a\nnote\",text\nx,a b\n")) == Words{"a|b"});
}

TEST_CASE("a run resumes from a file whose name is Latin-1") {
  Library lvzoo;
  lvzoo.train("run", "--model hmm --inference exact --epochs 1 --data " + lvzoo.write("caf\xE9.txt", "a b\nb a\n"));
  CHECK(lvzoo.resume("run", "--epochs 2")["epochs"] == 2);
}

TEST_CASE("a run begun in format 1 keeps its reading of a file") {
  const auto [name, contents, examples, tokens] = GENERATE_COPY(table<std::string, std::string, int, int>({
      {"a.tsv", kStrayQuotes, 3, 14},
      {"a.conllu", kVietnamese, 1, 5},
      {"a.fa", kFasta, 5, 11},
      {"a.mrg", "(S (A a)\n(B b))\n", 2, 7},
      {"a.csv", survey(200), 200, 0},
  }));
  CAPTURE(name);
  Library lvzoo;
  const std::string data = lvzoo.write(name, contents);
  const std::string reading = " --quotes on --split-words --allow-grey --plain-lines " + name.substr(1);
  const Json trained =
      lvzoo.train("run", "--model mixture --inference exact --epochs 1 --holdout 0 --data " + data + reading)["train"];
  CHECK(trained["examples"] == examples);
  CHECK(trained.value("tokens", 0) == tokens);
  Json config = read_json(lvzoo / "run/config.json");
  config["format_version"] = GENERATE(1, 2);
  for (const char* option : {"split-words", "allow-grey", "plain-lines"}) config["options"].erase(option);
  config["options"]["quotes"] = "auto";
  if (config["format_version"] == 2) config["options"]["reader"] = "1";
  write_json(lvzoo / "run/config.json", config);
  CHECK(lvzoo.eval("run", "--data " + data)["nll"] == trained["nll"]);
  CHECK(lvzoo.resume("run", "--epochs 2")["epochs"] == 2);
  CHECK(lvzoo.eval("run", "--data " + data)["examples"] == examples);
  if (tokens > 0) CHECK(lvzoo.eval("run", "--data " + lvzoo.write("new.trees", "(S (A a)\n(B b))\n"))["examples"] == 1);
}
