#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "base/random.h"
#include "data/images/nifti.h"

// Synthetic cases that are not brains: a ball with a darker core, and a bright box above it.
namespace gyrus::testing {

struct Organs {
  enum Value : std::uint8_t { kBall = 1, kCentre = 2, kBox = 5 };

  Volume<float> image;  // tissue is 100, the ball 200, its centre 20 and the box 300, plus noise
  Volume<std::uint8_t> mask;

  explicit Organs(std::uint64_t seed, const Grid& grid = {{18, 20, 22}, Affine::scaling({1.5, 1.5, 1.5})})
      : image(grid), mask(grid) {
    Random random(seed);
    const float across = random.uniform(0.4F, 0.6F), box_across = random.uniform(0.3F, 0.7F);
    for (std::int64_t i = 0; i < grid.voxel_count(); ++i) {
      // Each from 0 to 1.
      const auto place = [&](std::int64_t index, int axis) {
        return (static_cast<float>(index % grid.size[axis]) + 0.5F) / grid.size[axis];
      };
      const float x = place(i, 0), y = place(i / grid.size[0], 1), z = place(i / grid.offset(0, 0, 1), 2);
      const float radius = std::hypot(x - across, y - 0.5F, z - 0.35F);
      const bool is_in_box =
          std::abs(x - box_across) < 0.2F && std::abs(y - 0.5F) < 0.2F && z > 0.72F && z < 0.92F;
      mask.voxels[i] = is_in_box ? kBox : radius < 0.17F ? kCentre : radius < 0.3F ? kBall : 0;
      constexpr float kIntensities[] = {100, 200, 20, 0, 0, 300};
      image.voxels[i] = kIntensities[mask.voxels[i]] + random.uniform(-10, 10);
    }
  }
};

template <class T>
void save(const Path& file, const Volume<T>& volume) {
  write_nifti(file, volume, NiftiHeader::for_grid(volume.grid));
}

inline constexpr const char* kExclusiveLabels = R"({"background": 0, "Ball": 1, "Centre": 2, "box/lid": 5})";

// An nnU-Net data set of organs_0, organs_1 and so on. Channel c is the image times c + 1, plus `offset`.
inline void write_organs(const Path& folder, int cases, const std::vector<std::string>& channels,
                         const std::string& labels = kExclusiveLabels, float offset = 0) {
  std::string names;
  for (std::size_t c = 0; c < channels.size(); ++c)
    names += fmt::format(R"({}"{}": "{}")", c == 0 ? "" : ", ", c, channels[c]);
  write_file(folder / "dataset.json",
             fmt::format(R"({{"channel_names": {{{}}}, "labels": {}}})", names, labels));
  for (int i = 0; i < cases; ++i) {
    const Organs organs(i);
    save(folder / fmt::format("labelsTr/organs_{}.nii.gz", i), organs.mask);
    for (std::size_t c = 0; c < channels.size(); ++c) {
      Volume<float> image = organs.image;
      for (float& value : image.voxels) value = value * static_cast<float>(c + 1) + offset;
      save(folder / fmt::format("imagesTr/organs_{}_{:04}.nii", i, c), image);
    }
  }
}

}  // namespace gyrus::testing
