#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "data/sampling/resident.h"

// Chooses the places from which samples are cut.
namespace gyrus {

inline constexpr int kAxial = 2;

// The size of a network's images, and how a scan is fitted into them.
struct Framing : CropSize {
  // If set, each slice is resized into this many pixels at the top left. Otherwise a pixel is a voxel.
  int box_height = 0, box_width = 0;
};

// The axes across which a scan is sliced: a thick one alone, else the axial one or all three.
std::vector<int> planes_of(const Scan& scan, bool all_three);

// A whole slice of scan number `volume`.
op::Anchor slice_anchor(const Scan& scan, int volume, int normal, int slice, const Framing& framing);

// The 3D patch whose first voxel is `corner`.
op::Anchor patch_anchor(int volume, const Index3& corner, const CropSize& patch);

// Anchors that together fill `share` places of each batch.
struct Pool {
  std::vector<op::Anchor> anchors;
  int share = 0;
};

// Two pools with no shares yet: on the labelled regions, and anywhere.
struct PoolPair {
  Pool foreground, other;
};

// Whole slices whose voxels are known, with foreground and without.
PoolPair drawn_slices(std::span<const Example> examples, const Framing& framing);
// Axial slices by their labels alone. Tumour slices ask for `top_k` cells.
PoolPair labelled_slices(std::span<const Example> examples, const Framing& framing, int top_k);
// Crops in every plane, centred on known foreground and on any known voxel inside. Each example has as many,
// and a pool has about `most` in all.
inline constexpr int kMostCrops = 1 << 17;
PoolPair random_crops(std::span<const Example> examples, std::uint64_t seed, int most = kMostCrops);

// 3D patches of that size, likewise. They are moved at random, and then to where they overhang the scan
// little, since prediction's windows do not.
PoolPair random_patches(std::span<const Example> examples, const CropSize& patch, std::uint64_t seed);

// Gives each pool half of the batch, or one all of it if the other is empty. With `mix_grades` each is split
// by grade, so that every batch of four or more holds both.
std::vector<Pool> share_batch(PoolPair pools, int batch, std::span<const Example> examples, bool mix_grades);

// Pools on the device.
class Sampler {
 public:
  Sampler(Device& device, std::span<const Pool> pools, const op::Augmentation& augmentation,
          std::uint64_t seed);

  DrawnCrops draw(Tensor step_state, op::BatchPart part = {}) const;
  // The steps after which the first pool has been through once.
  int steps_per_pass() const { return divide_up(settings_.pools[0].count, settings_.pools[0].share); }

 private:
  op::DrawCrops settings_;
  std::size_t bytes_ = 0;
  Memory anchors_;
};

}  // namespace gyrus
