// Pictures in one colour scale, written as PNG.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lvzoo::report {

enum class ColourScale { Grey, Blues, BlueToRed };

class Bitmap {
 public:
  // Starts in a background colour that is not on the scale.
  Bitmap(int width, int height, ColourScale scale);

  // Paints a rectangle, which must lie inside, at a `level` of the scale from 0 to 1.
  void fill(int left, int top, int width, int height, double level);

  [[nodiscard]] int width() const { return width_; }
  [[nodiscard]] int height() const { return height_; }
  [[nodiscard]] std::string png() const;
  [[nodiscard]] std::string data_uri() const;

 private:
  int width_;
  int height_;
  ColourScale scale_;
  std::vector<uint8_t> pixels_;  // indices into the palette
};

}  // namespace lvzoo::report
