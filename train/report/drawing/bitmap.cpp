#include <lvzoo/train/report/drawing/bitmap.h>

#include <png.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

namespace lvzoo::report {
namespace {

// The eye tells no more levels apart, and fewer compress better. The palette's last entry is the background.
constexpr int top_level = 64;
constexpr int background = top_level + 1;

std::vector<std::array<int, 3>> colour_stops(ColourScale scale) {
  if (scale == ColourScale::Grey) return {{0, 0, 0}, {255, 255, 255}};
  if (scale == ColourScale::Blues) return {{246, 249, 253}, {110, 172, 216}, {8, 44, 100}};
  return {{20, 84, 156}, {120, 176, 214}, {240, 240, 240}, {236, 148, 116}, {168, 22, 40}};
}

std::vector<uint8_t> palette(ColourScale scale) {
  const auto stops = colour_stops(scale);
  std::vector<uint8_t> colours(3 * (background + 1), 255);
  // White gaps would merge with the white pixels of a grey picture.
  if (scale == ColourScale::Grey) std::ranges::copy(std::array<uint8_t, 3>{122, 152, 190}, colours.end() - 3);
  for (int level = 0; level <= top_level; ++level) {
    const double position = static_cast<double>(level * (stops.size() - 1)) / top_level;
    const size_t below = std::min(static_cast<size_t>(position), stops.size() - 2);
    for (int channel = 0; channel < 3; ++channel) {
      colours[3 * level + channel] =
          std::lround(std::lerp(stops[below][channel], stops[below + 1][channel], position - below));
    }
  }
  return colours;
}

}  // namespace

Bitmap::Bitmap(int width, int height, ColourScale scale)
    : width_(width), height_(height), scale_(scale), pixels_(static_cast<size_t>(width) * height, background) {}

void Bitmap::fill(int left, int top, int width, int height, double level) {
  const auto index = static_cast<uint8_t>(std::lround(std::clamp(level, 0.0, 1.0) * top_level));
  for (int row = top; row < top + height; ++row) {
    std::fill_n(pixels_.data() + static_cast<size_t>(row) * width_ + left, width, index);
  }
}

std::string Bitmap::png() const {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = width_;
  image.height = height_;
  image.format = PNG_FORMAT_RGB_COLORMAP;
  image.flags = PNG_IMAGE_FLAG_FAST;
  image.colormap_entries = background + 1;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels_.data(), 0, palette(scale_).data()) == 0) {
    throw std::runtime_error(std::string("cannot encode a PNG picture: ") + image.message);
  }
  bytes.resize(size);
  return bytes;
}

std::string Bitmap::data_uri() const {
  static constexpr char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const std::string bytes = png();
  std::string uri = "data:image/png;base64,";
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const size_t count = std::min<size_t>(3, bytes.size() - at);
    uint32_t group = 0;
    for (size_t i = 0; i < count; ++i) group |= uint32_t{static_cast<uint8_t>(bytes[at + i])} << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) uri += i <= count ? digits[(group >> (18 - 6 * i)) & 63] : '=';
  }
  return uri;
}

}  // namespace lvzoo::report
