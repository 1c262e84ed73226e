#include "data/registration/samples.h"

#include <cmath>

#include "base/random.h"

namespace gyrus::rigid {

std::vector<Sample> draw_samples(const Volume<float>& image, const Volume<float>& outline, float threshold,
                                 int count) {
  const Grid& grid = outline.grid;
  const auto cells = std::ranges::count_if(outline.voxels, [&](float value) { return value > threshold; });
  if (cells == 0) return {};
  const double per_cell = count / static_cast<double>(cells);
  const Interpolator read(image, {});
  std::vector<Sample> samples;
  samples.reserve(count);
  Random random(0);
  double due = 0;
  for (int z = 0; z < grid.size[2]; ++z) {
    for (int y = 0; y < grid.size[1]; ++y) {
      for (int x = 0; x < grid.size[0]; ++x) {
        if (outline.at(x, y, z) <= threshold) continue;
        due += per_cell;
        while (due >= 1) {
          --due;
          const auto near = [&](double index) { return index + random.uniform(-0.5F, 0.5F); };
          const Vector3 world = grid.to_world({near(x), near(y), near(z)});
          const Point point{static_cast<float>(world[0]), static_cast<float>(world[1]),
                            static_cast<float>(world[2])};
          if (read.covers(point)) samples.push_back({point, read(point).value});
        }
      }
    }
  }
  return samples;
}

std::vector<Sample> samples_within(const std::vector<Sample>& samples, const Volume<float>& image,
                                   const Affine& to_image) {
  const Interpolator read(image, to_image);
  std::vector<Sample> within;
  within.reserve(samples.size());
  for (const Sample& sample : samples) {
    if (read.covers(sample.point)) within.push_back(sample);
  }
  return within;
}

}  // namespace gyrus::rigid
