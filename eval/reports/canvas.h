#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "eval/reports/palette.h"

namespace gyrus {

// A colour picture that starts black. What falls outside it is not drawn.
class Canvas {
 public:
  Canvas(int width, int height) : width_(width), height_(height), pixels_(std::size_t{3} * width * height) {}

  int width() const { return width_; }
  int height() const { return height_; }

  // Sets `count` pixels of a row, which must lie inside.
  void set_grey(int x, int y, const float* grey, int count);
  // `opacity` is from 0 to 1.
  void blend(int x, int y, const Colour& colour, float opacity);
  void fill(int left, int top, int right, int bottom, const Colour& colour);
  // Smooth letters, `size` pixels to the em, with their baseline at y. The font has only ASCII.
  void write(int x, int y, std::string_view text, int size, const Colour& colour);
  static int text_width(std::string_view text, int size);

  std::string png() const;

 private:
  std::uint8_t* pixel(int x, int y) { return &pixels_[3 * (static_cast<std::size_t>(y) * width_ + x)]; }

  int width_, height_;
  std::vector<std::uint8_t> pixels_;  // (y, x, channel)
};

}  // namespace gyrus
