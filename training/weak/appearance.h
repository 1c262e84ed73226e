#pragma once

#include <cstdint>
#include <vector>

#include "data/preparation/scan.h"

namespace gyrus {

// What tumour and healthy tissue look like in one scan: a joint histogram of the channels for each.
class Appearance {
 public:
  explicit Appearance(const Scan& scan);

  void add(std::int64_t voxel, bool is_tumour) { ++(is_tumour ? tumour_ : healthy_)[bin_of(voxel)]; }

  // For each voxel, log(p(intensities | tumour) / p(intensities | healthy)), a little smoothed.
  std::vector<float> evidence() &&;

 private:
  std::size_t bin_of(std::int64_t voxel) const;

  const Scan& scan_;
  std::vector<float> tumour_, healthy_;
};

}  // namespace gyrus
