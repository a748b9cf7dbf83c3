#include <lvzoo/train/data/built_in/built_in.h>
#include <lvzoo/train/data/formats/builders.h>

#include <array>
#include <bit>
#include <cmath>

namespace lvzoo {
namespace {

constexpr int kSide = 5;
constexpr int kPixels = kSide * kSide;
constexpr int kBars = 2 * kSide;
constexpr double kBarProbability = 0.2;
constexpr double kPixelBias = -4;
constexpr double kBarWeight = 8;
constexpr uint64_t kSeed = 1995;
constexpr std::array kSplitSizes{2000, 500, 500};

// Sets of bars and of pixels are bit masks; the rows' bars come first.
int bars_over(uint32_t bars, int pixel) {
  return static_cast<int>((bars >> (pixel / kSide) & 1) + (bars >> (kSide + pixel % kSide) & 1));
}

double on_probability(int bars_over_pixel) { return 1 / (1 + std::exp(-kPixelBias - kBarWeight * bars_over_pixel)); }

uint32_t draw_picture(std::mt19937_64& random) {
  uint32_t bars = 0;
  for (int bar = 0; bar < kBars; ++bar) bars |= uint32_t{draw_uniform(random) < kBarProbability} << bar;
  uint32_t picture = 0;
  for (int pixel = 0; pixel < kPixels; ++pixel) {
    picture |= uint32_t{draw_uniform(random) < on_probability(bars_over(bars, pixel))} << pixel;
  }
  return picture;
}

double mean_nll(const std::vector<uint32_t>& pictures) {
  std::vector<double> marginals(pictures.size());
  for (uint32_t bars = 0; bars < 1U << kBars; ++bars) {
    const int on = std::popcount(bars);
    double log_blank = on * std::log(kBarProbability) + (kBars - on) * std::log1p(-kBarProbability);
    std::array<double, kPixels> logits{};
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      logits[pixel] = kPixelBias + kBarWeight * bars_over(bars, pixel);
      log_blank -= std::log1p(std::exp(logits[pixel]));
    }
    for (size_t i = 0; i < pictures.size(); ++i) {
      double log_joint = log_blank;
      for (uint32_t lit = pictures[i]; lit != 0; lit &= lit - 1) log_joint += logits[std::countr_zero(lit)];
      marginals[i] += std::exp(log_joint);
    }
  }
  double total = 0;
  for (const double marginal : marginals) total -= std::log(marginal);
  return total / static_cast<double>(pictures.size());
}

}  // namespace

Dataset make_bars(Split split, const ReadOptions& options) {
  const auto index = static_cast<size_t>(split);
  std::mt19937_64 random(kSeed + index);
  BitsBuilder builder("bars", 1, kPixels, options);
  std::vector<uint32_t> pictures;
  for (int line = 1; line <= kSplitSizes[index]; ++line) {
    pictures.push_back(draw_picture(random));
    for (int pixel = 0; pixel < kPixels; ++pixel) builder.add_value(pictures.back() >> pixel & 1, line);
    builder.end_example(line);
  }
  Dataset data = builder.finish();
  data.true_nll = mean_nll(pictures);
  return data;
}

}  // namespace lvzoo
