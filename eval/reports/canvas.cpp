#include "eval/reports/canvas.h"

#include <stb_truetype.h>

#include <cmath>

#include "eval/reports/png.h"

namespace gyrus {
namespace {

constexpr unsigned char kFontFile[] = {
#embed "font/dejavu-sans-ascii.ttf"
};

const stbtt_fontinfo* font() {
  static const stbtt_fontinfo parsed = [] {
    stbtt_fontinfo info{};
    stbtt_InitFont(&info, kFontFile, 0);
    return info;
  }();
  return &parsed;
}

float scale_for(int size) { return stbtt_ScaleForMappingEmToPixels(font(), static_cast<float>(size)); }
int printable(char letter) { return letter < ' ' || letter > '~' ? '?' : letter; }

float advance(char letter, int size) {
  int width = 0, bearing = 0;
  stbtt_GetCodepointHMetrics(font(), printable(letter), &width, &bearing);
  return static_cast<float>(width) * scale_for(size);
}

}  // namespace

void Canvas::set_grey(int x, int y, const float* grey, int count) {
  std::uint8_t* to = pixel(x, y);
  for (int i = 0; i < count; ++i, to += 3) to[0] = to[1] = to[2] = static_cast<std::uint8_t>(grey[i]);
}

void Canvas::blend(int x, int y, const Colour& colour, float opacity) {
  if (x < 0 || y < 0 || x >= width_ || y >= height_) return;
  std::uint8_t* const to = pixel(x, y);
  for (int i = 0; i < 3; ++i) to[i] += static_cast<int>(opacity * static_cast<float>(colour[i] - to[i]));
}

void Canvas::fill(int left, int top, int right, int bottom, const Colour& colour) {
  for (int y = top; y < bottom; ++y) {
    for (int x = left; x < right; ++x) blend(x, y, colour, 1);
  }
}

void Canvas::write(int x, int y, std::string_view text, int size, const Colour& colour) {
  const float scale = scale_for(size);
  float pen = 0;
  for (const char letter : text) {
    int width = 0, height = 0, left = 0, top = 0;
    unsigned char* const cover = stbtt_GetCodepointBitmapSubpixel(
        font(), scale, scale, pen - std::floor(pen), 0, printable(letter), &width, &height, &left, &top);
    for (int i = 0; cover != nullptr && i < width * height; ++i) {
      blend(x + static_cast<int>(pen) + left + i % width, y + top + i / width, colour,
            static_cast<float>(cover[i]) / 255);
    }
    stbtt_FreeBitmap(cover, nullptr);
    pen += advance(letter, size);
  }
}

int Canvas::text_width(std::string_view text, int size) {
  float width = 0;
  for (const char letter : text) width += advance(letter, size);
  return static_cast<int>(std::ceil(width));
}

std::string Canvas::png() const { return encode_png(pixels_, width_, 3); }

}  // namespace gyrus
