#include <lvzoo/train/report/pages.h>
#include <lvzoo/train/report/tracks.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <png.h>

#include <cmath>
#include <vector>

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::EndsWith;
using namespace lvzoo;

namespace {

// Every kind of page, with `text` wherever a user's words can appear, and with `extreme` in place of every number.
struct Documents {
  std::string text = "TEXT";
  std::optional<double> extreme;

  double n(double usual) const { return extreme.value_or(usual); }

  Curve curve() const {
    return {{.epoch = 1, .seconds = n(0.5), .train_objective = n(40), .guide_variance = n(0), .valid_nll = n(41)},
            {.epoch = 2,
             .seconds = n(1),
             .train_objective = n(20),
             .guide_variance = n(30),
             .valid_nll = n(21),
             .valid_nll_kind = NllKind::Importance,
             .valid_samples = 20}};
  }
  std::vector<Figure> figures() const {
    return {{text, text, Figure::Images{{{n(0), n(1), n(1), n(0)}}, 2, 2}},
            {"words", "", Figure::Words{{{text, {text}}}}},
            {"heatmap", "", Figure::Heatmap{{{n(0.9), n(0.1)}, {n(0), n(1)}}, text, text}},
            {"sentences", "", Figure::Sentences{{{text, {text}}}}},
            {"parses", "", Figure::Parses{{{{text, "b"}, {{0, 2, 1}, {1, 9, 3}}}}}},
            {"scatter", "", Figure::Scatter{{{n(0), n(1)}, {n(2), n(3)}}, {text, "b"}}},
            {"bars", "", Figure::Bars{{n(1), n(0)}, text, text}}};
  }
  RunReport run() const {
    const Score test{
        .nll = n(20.5), .nll_kind = NllKind::Importance, .samples = 1000, .kl_by_dimension = std::vector{n(1), n(0)}};
    return {{.model = "sbn",
             .inference = text,
             .stopped = text,
             .test = test,
             .true_nll = n(19.25),
             .warnings = std::vector<Warning>{{.message = text}}},
            text,
            text,
            curve(),
            figures()};
  }
  ComparisonResult comparison() const {
    return {.model = "sbn",
            .data = text,
            .command = text,
            .summary = {{.inference = text,
                         .split = SplitName::Test,
                         .nll_mean = n(20.5),
                         .nll_ci95 = n(0.1),
                         .nll_kind = NllKind::Exact,
                         .seeds = 2},
                        {.inference = "nvil", .split = SplitName::Test, .failed = 1}},
            .runs = {{.inference = "nvil", .seed = 1, .ok = false, .stopped = text}},
            .true_nll = n(19.25)};
  }
  std::vector<EntryReport> entries() const { return {{{curve(), curve()}, figures()}, {}}; }
  AuditResult audit() const {
    return {.model = "sbn",
            .data = text,
            .command = text,
            .false_alarm_rate = 0.01,
            .estimators = {{.inference = "exact",
                            .model = GradientAudit{"log-likelihood", n(0), n(0), n(0), n(0), n(0), n(0), n(1), false}},
                           {.inference = text,
                            .model = GradientAudit{text, n(3), n(1), n(1), n(1), n(0), n(0.5), n(1), true},
                            .guide = GradientAudit{text, n(1e6), n(1), n(2)}}}};
  }
  std::vector<std::string> pages() const {
    return {run_page(run()), comparison_page(comparison(), entries()).html, audit_page(audit()).html};
  }
};

void check_coordinates_are_finite(const std::string& page) {
  for (const char* bad : {"nan ", "nan\"", "nan)", "inf ", "inf\"", "inf)"}) CHECK(page.find(bad) == std::string::npos);
}

struct Picture {
  size_t width = 0;
  size_t height = 0;
  std::vector<uint8_t> rgb;

  [[nodiscard]] int red(size_t x, size_t y) const { return rgb[3 * (y * width + x)]; }
  [[nodiscard]] int blue(size_t x, size_t y) const { return rgb[3 * (y * width + x) + 2]; }
};

Picture decoded(const Figure::Images& images) {
  const std::string bytes = images_png(images);
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  REQUIRE(png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()) != 0);
  image.format = PNG_FORMAT_RGB;
  Picture picture{image.width, image.height, std::vector<uint8_t>(3 * image.width * image.height)};
  REQUIRE(png_image_finish_read(&image, nullptr, picture.rgb.data(), 0, nullptr) != 0);
  return picture;
}

}  // namespace

TEST_CASE("pages keep users' text as text and need nothing else", "[report]") {
  for (const auto& page : Documents{"</script>\"\"\"{{ x }}é東"}.pages()) {
    CHECK_THAT(page, ContainsSubstring("&lt;/script&gt;&quot;&quot;&quot;{{ x }}é東"));
    for (const char* markup : {"script>", "\"\"\"", "http", "url(", "src="})
      CHECK(page.find(markup) == std::string::npos);
    check_coordinates_are_finite(page);
  }
}

TEST_CASE("a run's page shows its score, its failure and every kind of figure", "[report]") {
  RunReport run = Documents().run();
  run.result.ok = false;
  run.result.stopped = "diverged at step 7";
  const std::string page = lvzoo::run_page(run);
  for (const char* part : {"test nll (importance, 1,000 samples)", "This run failed: diverged at step 7", "true model",
                           "data:image/png;base64,iVBORw0KGgo", "<figure class=\"wide\">", "<h3>words<", "<h3>heatmap<",
                           "<h3>sentences<", "<h3>parses<", "<h3>scatter<", "<h3>bars<", "KL by dimension"}) {
    CHECK_THAT(page, ContainsSubstring(part));
  }
}

TEST_CASE("a comparison's page has both curves, the variance, the failures and the command", "[report]") {
  ComparisonResult comparison = Documents().comparison();
  comparison.command = "lvzoo compare --seeds 2";
  const std::string page = comparison_page(comparison, Documents().entries()).html;
  for (const char* part :
       {"20.50 ± 0.10", "(exact)", ">epoch<", ">seconds of training<", ">true model<", "Gradient variance",
        ">validation nll (nats; importance)<", "Failed: nvil (seed 1): TEXT", "<pre>lvzoo compare --seeds 2</pre>"}) {
    CHECK_THAT(page, ContainsSubstring(part));
  }
}

TEST_CASE("a plot never sets annealed scores beside those of importance sampling", "[report]") {
  // Four epochs, at 110 nats by importance sampling and 100 by annealing.
  const auto annealed_from = [](int64_t first) {
    Curve curve;
    for (int64_t epoch = 1; epoch <= 4; ++epoch) {
      curve.push_back(
          epoch < first
              ? EpochRecord{.epoch = epoch, .valid_nll = 110, .valid_nll_kind = NllKind::Importance}
              : EpochRecord{
                    .epoch = epoch, .valid_nll = 100, .valid_nll_kind = NllKind::Ais, .valid_importance_nll = 110});
    }
    return curve;
  };
  const auto plot = [&](int64_t first, int64_t second) {
    const auto tracks =
        report::validated_alike({{.curves = {annealed_from(first)}}, {.curves = {annealed_from(second)}}});
    std::vector<double> drawn;
    for (const report::Track& track : tracks) {
      for (const auto& point :
           report::mean_curve(track.curves, report::TimeAxis::Epochs, &EpochRecord::valid_nll).points)
        drawn.push_back(point.y);
    }
    return std::pair(report::validation_title(tracks), drawn);
  };
  CHECK(plot(1, 2) == std::pair(std::string("validation nll (nats; ais)"), std::vector<double>(7, 100)));
  for (const int64_t late : {4, 5})
    CHECK(plot(1, late) == std::pair(std::string("validation nll (nats; importance)"), std::vector<double>(8, 110)));
}

TEST_CASE("a stored curve with no estimates from before annealing is drawn whole, and the axis says so", "[report]") {
  const Curve curve{{.epoch = 1, .valid_nll = 112, .valid_nll_kind = NllKind::Importance},
                    {.epoch = 2, .valid_nll = 110, .valid_nll_kind = NllKind::Importance},
                    {.epoch = 3, .valid_nll = 100, .valid_nll_kind = NllKind::Ais}};
  const auto tracks = report::validated_alike({{.curves = {curve}}});
  const auto points = report::mean_curve(tracks[0].curves, report::TimeAxis::Epochs, &EpochRecord::valid_nll).points;
  REQUIRE(points.size() == 3);
  CHECK(points.back().y == 100);
  CHECK(report::validation_title(tracks) == "validation nll (nats; ais or importance)");
}

TEST_CASE("each plot stands alone, with its legend as text and a band over the seeds", "[report]") {
  const Documents documents{"<b>&\x01"};
  const auto plots = comparison_page(documents.comparison(), documents.entries()).plots;
  for (const char* name : {"valid-nll-by-epoch.svg", "train-objective-by-seconds.svg", "guide-variance-by-epoch.svg"}) {
    CHECK_THAT(plots.at(name), Catch::Matchers::StartsWith("<svg xmlns=") &&
                                   ContainsSubstring(">&lt;b&gt;&amp; </text>") &&
                                   ContainsSubstring("opacity=\"0.16\""));
  }
}

TEST_CASE("an audit's page names the targets and the false-alarm rate", "[report]") {
  const std::string page = lvzoo::audit_page(Documents().audit()).html;
  for (const char* part : {"log-likelihood", "false-alarm rate is 1%", "Bias and variance", ">biased<"}) {
    CHECK_THAT(page, ContainsSubstring(part));
  }
}

TEST_CASE("pages come out whole when numbers are missing or astronomical", "[report]") {
  for (const std::string& page : {run_page({}), comparison_page({}, {}).html, audit_page({}).html})
    CHECK_THAT(page, EndsWith("</html>\n"));
  for (const double extreme : {std::nan(""), 0.0, 1e300, HUGE_VAL}) {
    for (const std::string& page : Documents{.extreme = extreme}.pages()) {
      CHECK_THAT(page, EndsWith("</html>\n"));
      check_coordinates_are_finite(page);
    }
  }
}

TEST_CASE("images are laid out in a grid, row by row", "[report]") {
  const Picture grid =
      decoded({.values = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}, .width = 2, .height = 2, .columns = 2});
  REQUIRE(grid.width == grid.height);
  CHECK(grid.red(0, 0) == 255);
  CHECK(grid.red(grid.width / 3, 0) == 0);
  CHECK(grid.red(grid.width - 1, 0) == 255);
  CHECK(grid.red(0, grid.height - 1) == 255);
}

TEST_CASE("positive weights are red and negative ones blue", "[report]") {
  const Picture row = decoded({.values = {{3, -3}}, .width = 2, .is_signed = true});
  CHECK(row.red(0, 0) > row.blue(0, 0));
  CHECK(row.red(row.width - 1, 0) < row.blue(row.width - 1, 0));
}
