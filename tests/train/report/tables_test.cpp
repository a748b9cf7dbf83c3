#include <lvzoo/train/report/drawing/table.h>
#include <lvzoo/train/report/pages.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;
using namespace lvzoo;

namespace {

ComparisonResult three_entries() {
  return {.summary = {{.inference = "rws",
                       .split = SplitName::Test,
                       .nll_mean = 19.123456789012344,
                       .nll_ci95 = 0.25,
                       .nll_kind = NllKind::Exact,
                       .seeds = 3,
                       .lr = 0.003},
                      {.inference = "vimco",
                       .split = SplitName::Test,
                       .nll_mean = 19.25,
                       .nll_ci95 = 0.5,
                       .nll_kind = NllKind::Exact,
                       .seeds = 3,
                       .elbo_mean = -20.5,
                       .difference = 0.13,
                       .difference_ci95 = 0.3,
                       .verdict = Verdict::Unresolved,
                       .verdict_ci = 0.45,
                       .seeds_needed = 9,
                       .train_samples = 5,
                       .settings = {{"free-bits", "0"}},
                       .unconverged = 2},
                      {.inference = "nvil", .split = SplitName::Test, .failed = 2}},
          .runs = {{.inference = "nvil", .seed = 1, .ok = false, .stopped = "diverged"},
                   {.inference = "nvil", .seed = 2, .ok = false, .stopped = "diverged"}},
          .reference = "rws",
          .margin = 0.1};
}

std::string table_with_entry(const std::string& name, TableFormat format) {
  ComparisonResult comparison = three_entries();
  comparison.summary[0].inference = name;
  return comparison_table(comparison, format);
}

}  // namespace

TEST_CASE("a difference that no seeds would settle asks for none", "[report]") {
  ComparisonResult comparison = three_entries();
  CHECK_THAT(comparison_table(comparison, TableFormat::Terminal),
             ContainsSubstring("too few seeds") && !ContainsSubstring("close to call"));
  comparison.summary[1].seeds_needed.reset();
  CHECK_THAT(comparison_table(comparison, TableFormat::Terminal),
             ContainsSubstring("unresolved (too close to call)") && !ContainsSubstring("too few seeds"));
}

TEST_CASE("the ranking names verdicts, failures and how nll was obtained", "[report]") {
  ComparisonResult comparison = three_entries();
  const std::string table = comparison_table(comparison, TableFormat::Terminal);
  for (const char* part : {"19.12 ± 0.25", "+0.13 ± 0.45", "(exact)", "0 of 2", "unresolved (about 9 seeds)",
                           "within ±0.1 nats", "still improving", "Failed: nvil (seeds 1, 2): diverged"}) {
    CHECK_THAT(table, ContainsSubstring(part));
  }
  comparison.summary[1].nll_kind = NllKind::Importance;
  comparison.summary[1].samples = 5000;
  CHECK_THAT(comparison_table(comparison, TableFormat::Terminal),
             ContainsSubstring("nll from") && ContainsSubstring("importance, 5,000 samples"));
}

TEST_CASE("a column appears only if it has something to say", "[report]") {
  ComparisonResult comparison = three_entries();
  CHECK_THAT(comparison_table(comparison, TableFormat::Terminal),
             ContainsSubstring("ELBO") && !ContainsSubstring("perplexity") && !ContainsSubstring("0.003"));
  comparison.summary[0].rates = {{0.003}};
  CHECK_THAT(comparison_table(comparison, TableFormat::Terminal), ContainsSubstring("0.003"));
}

TEST_CASE("every format but TeX gives the training samples and the settings that differ", "[report]") {
  ComparisonResult comparison = three_entries();
  comparison.summary[0].settings["free-bits"] = "0.25";
  for (const std::string& text :
       {comparison_table(comparison, TableFormat::Terminal), comparison_table(comparison, TableFormat::Markdown),
        comparison_page(comparison, {}).html}) {
    CHECK_THAT(text,
               ContainsSubstring("free-bits=0.25") && ContainsSubstring("samples") && ContainsSubstring("improving"));
  }
  CHECK_THAT(comparison_table(comparison, TableFormat::Csv), ContainsSubstring(",train_samples,unconverged,") &&
                                                                 ContainsSubstring(",settings_free-bits\n") &&
                                                                 ContainsSubstring(",5,2,0,"));
}

TEST_CASE("CSV keeps full precision and leaves negative numbers as numbers", "[report]") {
  CHECK_THAT(comparison_table(three_entries(), TableFormat::Csv),
             StartsWith("inference,split,nll_mean,nll_ci95,") &&
                 ContainsSubstring("\nrws,test,19.123456789012344,0.25,exact,") && ContainsSubstring(",-20.5,") &&
                 ContainsSubstring("\nnvil,test,,,"));
}

TEST_CASE("users' text stays text in every table format", "[report]") {
  CHECK_THAT(table_with_entry("=1+1", TableFormat::Csv), ContainsSubstring("\n'=1+1,"));
  CHECK_THAT(table_with_entry("a,\"\"\"", TableFormat::Csv), ContainsSubstring("\n\"a,\"\"\"\"\"\"\","));
  CHECK_THAT(table_with_entry("a|b\n</script>{{ x }}", TableFormat::Markdown),
             ContainsSubstring(R"(| a\|b \</script\>\{\{ x \}\} |)"));
  CHECK_THAT(table_with_entry("[\\input{x}_&%é", TableFormat::Latex),
             ContainsSubstring(R"({[}\textbackslash{}input\{x\}\_\&\%é)") && !ContainsSubstring("\\input") &&
                 ContainsSubstring("19.12 $\\pm$ 0.25"));
  CHECK_THAT(table_with_entry("a\x1b[2Jb", TableFormat::Terminal),
             ContainsSubstring("a [2Jb") && !ContainsSubstring("\x1b"));
}

TEST_CASE("TeX has real minus signs, and the best in bold", "[report]") {
  ComparisonResult comparison = three_entries();
  comparison.summary[1].difference = -0.5;
  comparison.summary[1].inference = "double-cv";
  CHECK_THAT(comparison_table(comparison, TableFormat::Latex),
             ContainsSubstring(R"({\bfseries\boldmath 19.12 $\pm$ 0.25})") && ContainsSubstring("$-$0.50") &&
                 ContainsSubstring("double-cv"));
}

TEST_CASE("terminal columns line up under wide and combining characters", "[report]") {
  const lvzoo::report::Table table{{{"name", false, {"東京", "e\u0301"}}, {"nll", true, {"1", "22"}}}, {}};
  CHECK(terminal_text(table) == "name  nll\n----  ---\n東京    1\ne\u0301      22\n");
  CHECK(lvzoo::report::shortened("東京都", 5) == "東京…");
}

TEST_CASE("the audit table has a row for each gradient and says when bias is unknown", "[report]") {
  const AuditResult audit{
      .estimators = {
          {.inference = "exact", .model = GradientAudit{"likelihood", 0}},
          {.inference = "rws", .samples = 5, .model = GradientAudit{"bound", 2.5}, .guide = GradientAudit{"KL", 1e6}}}};
  CHECK_THAT(lvzoo::audit_table(audit, TableFormat::Terminal),
             ContainsSubstring("rws        guide     KL                5  1.00e+06\n"
                               "exact      model     likelihood        0         0\n"
                               "rws        model     bound             5      2.50\n") &&
                 ContainsSubstring("bias was not measured"));
  CHECK_THAT(lvzoo::audit_table(audit, TableFormat::Csv),
             ContainsSubstring(",guide_variance,") && ContainsSubstring(",KL,1000000.0,"));
}
