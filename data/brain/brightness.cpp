#include "data/brain/brightness.h"

#include <algorithm>
#include <cmath>

#include "data/preparation/image_survey.h"
#include "data/wide_vectors.h"

namespace gyrus {
namespace {

constexpr double kSampleSize = 20000;

// Sorted values other than zero. A brain is about the ellipsoid that fits its box, so it seldom reaches the
// corners.
struct Sample {
  std::vector<float> all, corners;
};

// On a lattice that starts from the same corner of the head in any axis order.
Sample take_sample(const Image& image, int frame, const Box& box) {
  const Grid grid = image.header().grid.cropped(box);
  const int stride = std::max(1, static_cast<int>(std::lround(std::cbrt(grid.voxel_count() / kSampleSize))));
  const std::string codes = grid.axis_codes();
  const auto first = [&](int a) {
    return !std::string_view("RAS").contains(codes[a]) ? (grid.size[a] - 1) % stride : 0;
  };
  const auto squared_radius = [&](int a, int i) {
    return std::pow((2.0 * i + 1 - grid.size[a]) / grid.size[a], 2);
  };
  const float zero = image.header().zero_tolerance;
  Sample sample;
  std::vector<float> row(image.header().grid.size[0]);
  for (int z = first(2); z < grid.size[2]; z += stride) {
    for (int y = first(1); y < grid.size[1]; y += stride) {
      image.read_row(box.begin[1] + y, box.begin[2] + z, frame, row.data());
      for (int x = first(0); x < grid.size[0]; x += stride) {
        const float value = row[box.begin[0] + x];
        if (!holds_value(value, zero)) continue;
        sample.all.push_back(value);
        if (squared_radius(0, x) + squared_radius(1, y) + squared_radius(2, z) > 1.21)
          sample.corners.push_back(value);
      }
    }
  }
  std::ranges::sort(sample.all);
  std::ranges::sort(sample.corners);
  return sample;
}

float percentile(const std::vector<float>& sorted, double percent) {
  return sorted[static_cast<std::size_t>(percent / 100 * static_cast<double>(sorted.size() - 1))];
}

}  // namespace

Levels measure_levels(const Image& image, int frame, const Box& box) {
  auto [values, corners] = take_sample(image, frame, box);
  Levels levels{.tissue = 1, .is_signed = true};
  if (values.empty()) return levels;

  // Corners that are alike, and far darker than the brightest voxels, are a background. Otherwise they are
  // parts of the brain, and the background is zero.
  if (corners.size() > values.size() / 10) {
    const float middle = percentile(corners, 50);
    const float spread = percentile(corners, 75) - percentile(corners, 25);
    if (spread < 0.06F * (percentile(values, 99) - middle)) {
      levels.background = middle;
      levels.noise = 4.5F * spread;  // six deviations of normal noise
    }
  }
  for (float& value : values) value -= levels.background;
  const std::vector<float> with_background = values;
  const float brightest = std::max(percentile(values, 99), -percentile(values, 1));
  std::erase_if(values,
                [&](float value) { return std::abs(value) <= std::max(levels.noise, brightest / 20); });
  if (values.empty()) return levels;

  // Interpolation also rings below the background, but by a tenth of the tissue's level.
  levels.is_signed = percentile(values, 15) < -0.15F * percentile(values, 85);
  levels.tissue = levels.is_signed ? brightest : percentile(values, 50);
  const auto faint = std::ranges::count_if(with_background, [&](float value) {
    return std::abs(value) < std::max(levels.noise, 0.03F * levels.tissue);
  });
  levels.faint_share = static_cast<double>(faint) / static_cast<double>(with_background.size());
  return levels;
}

GYRUS_WIDE_VECTORS Brightness measure_brightness(const Image& image, int frame, const Box& box,
                                                 const Levels& levels) {
  Brightness brightness(image.header().grid.cropped(box));
  const float zero = image.header().zero_tolerance, background = levels.background, noise = levels.noise;
  // Signed tissue is not darker near the background, so all of it counts as ordinary.
  const float scale = levels.is_signed ? 0 : 100 / levels.tissue, least = levels.is_signed ? 100 : 1;
  const int width = brightness.grid.size[0];
  std::vector<float> row(image.header().grid.size[0]);
  for (int z = box.begin[2]; z < box.end[2]; ++z) {
    for (int y = box.begin[1]; y < box.end[1]; ++y) {
      if (image.row_is_zero(y, z, frame)) continue;
      image.read_row(y, z, frame, row.data());
      const float* const values = &row[box.begin[0]];
      std::uint8_t* const target = &brightness.at(0, y - box.begin[1], z - box.begin[2]);
#pragma omp simd
      for (int x = 0; x < width; ++x) {
        const float above = values[x] - background;
        float percent = above * scale;
        percent = percent > least ? percent : least;
        percent = percent < 255 ? percent : 255;
        percent = std::abs(above) > noise ? percent : 0;
        percent = holds_value(values[x], zero) ? percent : 0;
        target[x] = static_cast<std::uint8_t>(static_cast<int>(percent));
      }
    }
  }
  return brightness;
}

}  // namespace gyrus
