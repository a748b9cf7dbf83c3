// Tables as spreadsheets, surveys, R and NumPy save them.
#include <lvzoo/train/data/read.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/format.h>

#include "tests/train/data/scratch.h"

using namespace lvzoo;
using Catch::Matchers::ContainsSubstring;

namespace {

using Cells = std::vector<double>;
using Titles = std::vector<std::string>;

// As a mixture reads it, unless the options say otherwise.
Dataset table_at(const std::string& path, ReadOptions options = {}) {
  if (!options.modality && !options.table_modality) options.table_modality = Modality{ValueKind::Mixed};
  options.allows_missing = true;
  return read_dataset(path, options);
}

Dataset saved_table(const std::string& name, const ReadOptions& options = {}) {
  return table_at(LVZOO_SOURCE "/tests/fixtures/tables/" + name, options);
}

Dataset table_of(const std::string& contents, const ReadOptions& options = {}) {
  const testing::Scratch folder;
  return table_at(folder.write("table.csv", contents), options);
}

}  // namespace

TEST_CASE("a column's number format is decided from all its cells") {
  const Cells sales = saved_table("de.csv").columns[0].cells;
  CHECK(Cells(sales.begin(), sales.begin() + 3) == Cells{617, 621, 2565});
  const Dataset weights = saved_table("gewicht.csv");
  CHECK(weights.width == 1);
  CHECK(weights.columns[0].cells[0] == 88.4);
  const std::string saved =
      GENERATE("a\tb\n1,757.64\t1\n2.5\t2\n", "a;b\n1 757,64;1\n2,5;2\n", "a;b\n1.757,64;1\n2,5;2\n");
  CHECK(table_of(saved).columns[0].cells == Cells{1757.64, 2.5});
}

TEST_CASE("a number with two readings is refused, until an option settles it") {
  const std::string either = "a\tb\n1,234\t5\n617\t7\n";
  CHECK_THROWS_WITH(table_of(either), ContainsSubstring(":2: \"1,234\"") && ContainsSubstring("--decimal"));
  CHECK(table_of(either, {.decimal = Decimal::Point}).columns[0].cells == Cells{1234, 617});
  CHECK(table_of(either, {.decimal = Decimal::Comma}).columns[0].cells == Cells{1.234, 617});
}

TEST_CASE("each column has the type of its cells, and dates, ids and free text are left out") {
  std::string text = "rownames,when,who,remark,height,code,town\n";
  for (int i = 1; i <= 24; ++i)
    text += fmt::format("{0},2024-01-{0:02},u{0}x,remark number {0},{1}.5,{2},{3}\n", i, i * i % 17, 1 + i % 2,
                        i % 3 == 0 ? "Ulm" : "Gent");
  const Dataset data = table_of(text);
  CHECK(data.column_names == Titles{"height", "code", "town"});
  CHECK(data.columns[0].kind == ValueKind::Real);
  CHECK(data.columns[1].kind == ValueKind::Class);
  CHECK(data.columns[2].kind == ValueKind::Class);
  CHECK(data.notes.size() == 4);
  CHECK(table_of(text, {.column_types = "code=poisson"}).columns[1].kind == ValueKind::Count);
  CHECK_THROWS_WITH(table_of(text, {.column_types = "height=poisson"}), ContainsSubstring(":2: \"1.5\""));
}

TEST_CASE("headers, titles and totals are no examples, and no example is lost") {
  const ReadOptions classes{.table_modality = Modality::Classes};
  CHECK(saved_table("votes.data", classes).width == 12);
  CHECK(saved_table("hash_rows.csv", classes).size() == 90);
  CHECK(saved_table("survey_export.csv", {.columns = "Q1:Q5", .table_modality = Modality::Classes}).size() == 120);
  CHECK(saved_table("later_hash.csv", {.known = {.columns = {"inlet", "outlet"}}}).hash() ==
        saved_table("train_hash.csv").hash());
  const std::string saved = GENERATE("A survey\na,b\nx,u\ny,u\nx,v\n", "A survey,\n,\na,b\nx,u\ny,u\nx,v\n",
                                     "\"a\" \"b\"\n\"1\" \"x\" \"u\"\n\"2\" \"y\" \"u\"\n\"3\" \"x\" \"v\"\n",
                                     "a,b\nx,u\ny,u\nx,v\nTotal,3\n");
  CAPTURE(saved);
  CHECK(table_of(saved, classes).hash() == table_of("a,b\nx,u\ny,u\nx,v\n", classes).hash());
  CHECK(table_of("a,b\n1.5,2.5\n3.5,1\n,\n").size() == 3);
}

TEST_CASE("spellings of one level are joined, and a quoted NA can be a level") {
  const ReadOptions classes{.table_modality = Modality::Classes};
  CHECK(table_of("a,b\nYes,x\nyes,x\nYES,y\nNo,y\n", classes).columns[0].levels.size() == 2);
  CHECK_THROWS_WITH(table_of("gene,b\nAA,x\nAa,x\naa,y\n", classes),
                    ContainsSubstring(":3:") && ContainsSubstring("--level-case"));
  CHECK(table_of("gene,b\nAA,x\nAa,x\naa,y\n", {.table_modality = Modality::Classes, .level_case = LevelCase::Keep})
            .columns[0]
            .levels.size() == 3);
  CHECK(saved_table("na_level.csv", {.missing = "?"}).missing_values() == 0);
  CHECK_THROWS_WITH(saved_table("na_level.csv"), ContainsSubstring("--missing"));
}

TEST_CASE("a gap in a regular series is named, but no end of a month and no weekend is") {
  const auto gaps_in = [](int days, const auto& is_kept) {
    std::string text = "day,x\n";
    for (int i = 0; i < days; ++i) {
      const std::chrono::year_month_day day(std::chrono::sys_days(std::chrono::January / 1 / 2023) +
                                            std::chrono::days(i));
      if (is_kept(i)) text += fmt::format("2023-{}-{},{}.5\n", unsigned(day.month()), unsigned(day.day()), i);
    }
    std::vector<std::string> notes = table_of(text, {.modality = sequences_of(ValueKind::Real), .columns = "x"}).notes;
    std::erase_if(notes, [](const std::string& note) { return note.find("gap") == std::string::npos; });
    return notes;
  };
  CHECK(gaps_in(200, [](int /*day*/) { return true; }).empty());
  CHECK(gaps_in(200, [](int day) { return day % 7 < 5; }).empty());
  CHECK_THAT(gaps_in(200, [](int day) { return day != 10 && day != 90; }).at(0),
             ContainsSubstring("2 gaps, the first before line 12"));
}

TEST_CASE("steps that go back in time are refused, or put in order") {
  ReadOptions series{.modality = sequences_of(ValueKind::Real), .columns = "x"};
  const std::string text = "day,x\n2024-02-01,3.5\n2024-01-02,1.5\n2024-01-31,2.5\n";
  CHECK_THROWS_WITH(table_of(text, series), ContainsSubstring(":3:") && ContainsSubstring("--time-column \"day\""));
  series.time_column = "day";
  CHECK(table_of(text, series).columns[0].cells == Cells{1.5, 2.5, 3.5});
  series.time_column = "none";
  CHECK(table_of(text, series).columns[0].cells == Cells{3.5, 1.5, 2.5});
}
