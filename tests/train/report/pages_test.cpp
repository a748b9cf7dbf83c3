#include <lvzoo/train/report/pages.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <png.h>

#include <cmath>
#include <vector>

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::EndsWith;
using lvzoo::Json;

namespace {

// Every "TEXT" stands where a user's words can appear.
constexpr const char* curve_text = R"([
  {"restart": 0, "epoch": 1, "seconds": 0.5, "train_objective": 40, "valid_nll": 41, "guide_variance": 0},
  {"restart": 0, "epoch": 2, "seconds": 1.0, "train_objective": 20, "valid_nll": 21, "guide_variance": 30}])";

constexpr const char* figures_text = R"([
  {"kind": "images", "title": "TEXT", "caption": "TEXT", "width": 2, "height": 2, "values": [[0, 1, 1, 0]]},
  {"kind": "words", "title": "words", "groups": [{"name": "TEXT", "share": 0.25, "words": ["TEXT"]}]},
  {"kind": "heatmap", "title": "heatmap", "rows": "TEXT", "columns": "TEXT", "values": [[0.9, 0.1], [0, 1]]},
  {"kind": "sentences", "title": "sentences", "groups": [{"name": "TEXT", "lines": ["TEXT"]}]},
  {"kind": "parses", "title": "parses", "trees": [{"words": ["TEXT", "b"], "spans": [[0, 2, "TEXT"], [1, 9, 3]]}]},
  {"kind": "scatter", "title": "scatter", "points": [[0, 1], [2, 3]], "labels": ["TEXT", "b"]},
  {"kind": "bars", "title": "bars", "x": "TEXT", "y": "TEXT", "values": [1, 0]}])";

Json run_document() {
  Json run = Json::parse(R"({"command": "TEXT", "data": "TEXT", "warnings": ["TEXT"], "true_nll": 19.25,
    "result": {"model": "sbn", "inference": "TEXT", "seed": 1, "status": "ok", "stopped": "TEXT", "epochs": 2,
      "valid": null, "test": {"nll": 20.5, "nll_kind": "importance", "samples": 1000, "kl_by_dimension": [1, 0]}}})");
  run["curve"] = Json::parse(curve_text);
  run["figures"] = Json::parse(figures_text);
  return run;
}

Json comparison_document() {
  Json comparison = Json::parse(R"({"command": "TEXT", "data": "TEXT", "model": "sbn", "true_nll": 19.25,
    "summary": [
      {"inference": "TEXT", "split": "test", "nll_mean": 20.5, "nll_ci95": 0.1, "nll_kind": "exact", "seeds": 2},
      {"inference": "nvil", "split": "test", "nll_mean": null, "seeds": 0, "failed": 1}],
    "runs": [{"inference": "nvil", "seed": 1, "status": "failed", "stopped": "TEXT"}],
    "entries": [{"inference": "TEXT"}]})");
  comparison["entries"][0]["curves"] = Json::array({Json::parse(curve_text), Json::parse(curve_text)});
  comparison["entries"][0]["figures"] = Json::parse(figures_text);
  return comparison;
}

Json audit_document() {
  return Json::parse(R"({"command": "TEXT", "data": "TEXT", "model": "sbn", "false_alarm_rate": 0.01, "estimators": [
    {"inference": "exact", "target": "log-likelihood", "guide": null,
     "model": {"variance": 0, "variance_seconds": 0, "bias": 0, "relative_bias": 0, "biased": false}},
    {"inference": "TEXT", "target": "TEXT", "guide": {"variance": 1e6, "variance_seconds": 2},
     "model": {"variance": 3, "variance_seconds": 1, "bias": 1, "relative_bias": 0.5, "biased": true}}]})");
}

Json with_text(const Json& document, const std::string& text) {
  Json leaves = document.flatten();
  for (auto& leaf : leaves) {
    if (leaf == "TEXT") leaf = text;
  }
  return leaves.unflatten();
}

std::vector<std::string> all_pages(const std::string& text) {
  return {lvzoo::run_page(with_text(run_document(), text)),
          lvzoo::comparison_page(with_text(comparison_document(), text)),
          lvzoo::audit_page(with_text(audit_document(), text))};
}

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

Picture decoded(const char* figure) {
  const std::string bytes = lvzoo::images_png(Json::parse(figure));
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
  for (const auto& page : all_pages("</script>\"\"\"{{ x }}é東")) {
    CHECK_THAT(page, ContainsSubstring("&lt;/script&gt;&quot;&quot;&quot;{{ x }}é東"));
    for (const char* markup : {"script>", "\"\"\"", "http", "url(", "src="})
      CHECK(page.find(markup) == std::string::npos);
    check_coordinates_are_finite(page);
  }
}

TEST_CASE("a run's page shows its score, its failure and every kind of figure", "[report]") {
  Json run = run_document();
  run["result"]["status"] = "failed";
  run["result"]["stopped"] = "diverged at step 7";
  const std::string page = lvzoo::run_page(run);
  for (const char* part :
       {"test nll (importance, 1,000 samples)", "This run failed: diverged at step 7", "true model",
        "data:image/png;base64,iVBORw0KGgo", "<figure class=\"wide\">", "<h3>words<", "25.0%", "<h3>heatmap<",
        "<h3>sentences<", "<h3>parses<", "<h3>scatter<", "<h3>bars<", "KL by dimension"}) {
    CHECK_THAT(page, ContainsSubstring(part));
  }
}

TEST_CASE("a comparison's page has both curves, the variance, the failures and the command", "[report]") {
  Json comparison = comparison_document();
  comparison["command"] = "lvzoo compare --seeds 2";
  const std::string page = lvzoo::comparison_page(comparison);
  for (const char* part : {"20.50 ± 0.10", "(exact)", ">epoch<", ">seconds of training<", ">true model<",
                           "Gradient variance", "Failed: nvil (seed 1): TEXT", "<pre>lvzoo compare --seeds 2</pre>"}) {
    CHECK_THAT(page, ContainsSubstring(part));
  }
}

TEST_CASE("an audit's page names the targets and the false-alarm rate", "[report]") {
  const std::string page = lvzoo::audit_page(audit_document());
  for (const char* part : {"log-likelihood", "false-alarm rate is 1%", "Bias and variance", ">biased<"}) {
    CHECK_THAT(page, ContainsSubstring(part));
  }
}

TEST_CASE("pages come out whole when figures are missing or astronomical", "[report]") {
  const std::pair<Json, std::string (*)(const Json&)> cases[] = {{run_document(), lvzoo::run_page},
                                                                 {comparison_document(), lvzoo::comparison_page},
                                                                 {audit_document(), lvzoo::audit_page}};
  for (const auto& [document, page_of] : cases) {
    CHECK_THAT(page_of(Json::object()), EndsWith("</html>\n"));
    for (const Json& figure : {Json(), Json(0), Json(1e300), Json(HUGE_VAL)}) {
      Json leaves = document.flatten();
      for (const auto& [path, leaf] : leaves.items()) {
        if (leaf.is_number() && !path.ends_with("width") && !path.ends_with("height")) leaf = figure;
      }
      const std::string page = page_of(leaves.unflatten());
      CHECK_THAT(page, EndsWith("</html>\n"));
      check_coordinates_are_finite(page);
    }
  }
}

TEST_CASE("images are laid out in a grid, row by row", "[report]") {
  const Picture grid =
      decoded(R"({"width": 2, "height": 2, "columns": 2, "values": [[1,0,0,0], [0,1,0,0], [0,0,1,0]]})");
  REQUIRE(grid.width == grid.height);
  CHECK(grid.red(0, 0) == 255);
  CHECK(grid.red(grid.width / 3, 0) == 0);
  CHECK(grid.red(grid.width - 1, 0) == 255);
  CHECK(grid.red(0, grid.height - 1) == 255);
}

TEST_CASE("positive weights are red and negative ones blue", "[report]") {
  const Picture row = decoded(R"({"width": 2, "height": 1, "signed": true, "values": [[3, -3]]})");
  CHECK(row.red(0, 0) > row.blue(0, 0));
  CHECK(row.red(row.width - 1, 0) < row.blue(row.width - 1, 0));
}
