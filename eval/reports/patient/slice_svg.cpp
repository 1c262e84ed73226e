#include "eval/reports/patient/slice_svg.h"

#include <fmt/format.h>

#include <algorithm>

#include "eval/reports/markup.h"
#include "eval/reports/png.h"
#include "eval/scoring/outlines.h"

namespace gyrus {
namespace {

constexpr double kSide = 400;   // of a figure, in its own units
constexpr double kMargin = 24;  // for the side marks

// The longest round length that is under a third of the picture.
double scale_bar_mm(double extent_mm) {
  double length = 1;
  for (const double candidate : {2, 5, 10, 20, 50, 100}) {
    if (candidate < extent_mm / 3) length = candidate;
  }
  return length;
}

}  // namespace

std::string slice_address(const Backdrop& image, int z) {
  const Index3& size = image.grid.size;
  std::vector<std::uint8_t> pixels(static_cast<std::size_t>(size[0]) * size[1]);
  // Both axes run against the picture's, so the slice is simply reversed.
  if (!image.grey.empty()) {
    const std::uint8_t* const first = &image.grey[image.grid.offset(0, 0, z)];
    std::reverse_copy(first, first + pixels.size(), pixels.begin());
  }
  return png_address(encode_png(pixels, size[0], 1));
}

std::string outline_path(const RunMask& mask, int z) {
  std::string path;
  for (const Outline& outline : trace_outlines(mask, z)) {
    std::array<int, 2> last = outline.corners.back();
    path += fmt::format("M{} {}l", 2 * mask.size()[0] - last[0], 2 * mask.size()[1] - last[1]);
    for (const auto& corner : outline.corners) {
      for (int axis = 0; axis < 2; ++axis)
        path.append(fmt::format_int(last[axis] - corner[axis]).c_str()) += ' ';
      last = corner;
    }
    path.back() = 'z';
  }
  return path;
}

std::string diameters_path(const Lesion& lesion, const Grid& grid) {
  const auto point = [&](const std::array<double, 2>& mm) {
    return fmt::format("{:.1f} {:.1f}", 2 * (grid.size[0] - mm[0] / grid.spacing()[0]),
                       2 * (grid.size[1] - mm[1] / grid.spacing()[1]));
  };
  return fmt::format("M{}L{}M{}L{}", point(lesion.longest.from), point(lesion.longest.to),
                     point(lesion.perpendicular.from), point(lesion.perpendicular.to));
}

std::string slice_figure(const Grid& grid, std::string_view address, std::string_view paths,
                         std::string_view caption) {
  const Vector3 mm = grid.spacing();
  const double extent = std::max(grid.size[0] * mm[0], grid.size[1] * mm[1]);
  const double per_mm = (kSide - 2 * kMargin) / extent, bar_mm = scale_bar_mm(extent);
  std::string svg =
      fmt::format(R"svg(<figure class="slice"><svg viewBox="0 0 {0} {0}" role="img" aria-label="{1}">)svg"
                  R"svg(<g transform="translate({2} {2}) scale({3:.5f} {4:.5f}) translate(-{5} -{6})">)svg"
                  R"svg(<image width="{7}" height="{8}" preserveAspectRatio="none" href="{9}"/>{10}</g>)svg",
                  kSide, escape_markup(caption), kSide / 2, per_mm * mm[0] / 2, per_mm * mm[1] / 2,
                  grid.size[0], grid.size[1], 2 * grid.size[0], 2 * grid.size[1], address, paths);
  svg += R"(<text x="12" y="205">R</text><text x="388" y="205">L</text>)"
         R"(<text x="200" y="17">A</text><text x="200" y="394">P</text>)";
  return svg +
         fmt::format(R"(<path class="scale" d="M12 386v5h{:.2f}v-5"/><text x="{:.1f}" y="383">{} mm</text>)"
                     "</svg><figcaption>{}</figcaption></figure>",
                     bar_mm * per_mm, 12 + bar_mm * per_mm / 2, bar_mm, escape_markup(caption));
}

}  // namespace gyrus
