#pragma once

#include <cstdint>
#include <string_view>

#include "base/host_device.h"

// The ops that assemble a batch from volumes. Arrays of these structs travel as bytes.
namespace gyrus::op {

inline constexpr int kMostChannels = 32;
inline constexpr int kMostOverlappingTargets = 32;
inline constexpr int kMaxPools = 4;

// Where one volume lies. Its x runs fastest.
struct VolumeEntry {
  const std::int16_t* voxels;  // (z, y, x, channel), starting on 8 bytes
  const std::uint8_t* labels;  // (z, y, x), as in base/voxel_encoding.h
  std::int32_t size[3];
  std::int32_t channels;
  float tag;  // the value of the optional constant channel
};

// The volume's axes along an image's columns and rows, for slices across the axis `normal`.
GYRUS_HD int column_axis(int normal) { return normal == 0 ? 1 : 0; }
GYRUS_HD int row_axis(int normal) { return normal == 2 ? 1 : 2; }

// A place where a sample may be cut. Pairs are (column, row).
struct Anchor {
  std::int32_t volume = 0;
  std::int32_t normal = 2;
  std::int32_t slice = 0;    // of a 3D patch with depth D, its slice number D / 2
  float centre[2] = {};      // the voxel under the pivot
  float pivot[2] = {};       // pixels from the middle of the image; flips and turns leave it in place
  float scale[2] = {1, 1};   // voxels per pixel
  std::int32_t top_k = -1;   // the slice's weak label: 0 is negative, K > 0 is positive, -1 is none
  std::uint32_t absent = 0;  // bits of the channels that its volume lacks
};

// An anchor with its augmentation. A channel's value x becomes gain * x + shift, so both are 0 for one that
// is dropped.
struct Crop {
  Anchor anchor;
  // Applied to a pixel's offset from the pivot, as (column, row, depth). 2D crops use the first two.
  float turn[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
  float gain[kMostChannels], shift[kMostChannels] = {};

  GYRUS_HD Crop(const Anchor& place = {}) : anchor(place) {  // NOLINT(google-explicit-constructor)
    for (float& factor : gain) factor = 1;
  }
};

// Each number is the largest change, drawn uniformly in both directions.
struct Augmentation {
  bool mirrors[3] = {};  // along the volume's x, y and z
  float warp_share = 0;  // of samples that turn and zoom; the others stay as sharp as in prediction
  float rotation = 0;    // radians, in the plane of the slices
  float zoom = 0;        // share of the size
  float jitter = 0;      // whole pixels
  float gain = 0, shift = 0;
  float tilt = 0;  // radians, out of that plane: for 3D patches whose voxels are about cubic
  // That share of the samples keeps only a random subset of the first `channels`, with at least one of those
  // that have a bit in `keeps_one_of`.
  float drop_share = 0;
  int channels = 0;
  std::uint32_t keeps_one_of = 0;
};

// A run of anchors that gives `share` samples to every batch, in a new order on each pass.
struct AnchorPool {
  std::int32_t first = 0, count = 0, share = 0;
};

// Processes that train together each draw one of `count` parts of a step's batch.
struct BatchPart {
  std::int32_t index = 0, count = 1;
};

// anchors, StepState -> crops, each one's K (int32), each one's slice label (1, 0, or -1 for none)
struct DrawCrops {
  static constexpr std::string_view kName = "batch.draw";
  std::uint64_t seed = 0;
  AnchorPool pools[kMaxPools];
  Augmentation augmentation;
  BatchPart part;
};

// crops, volumes -> images (n, d, h, w, slices * (channels + tagged))
// With d = 1 these are 2D images, interpolated bilinearly. Otherwise they are 3D patches, and trilinear.
struct CropImages {
  static constexpr std::string_view kName = "batch.images";
  int slices = 1;           // adjacent ones that a 2D image holds as channels, centred on the anchor's
  int stored_channels = 1;  // of the volumes
  int channels = 1;         // per slice; the stored ones repeat to fill them
  bool tagged = false;      // each slice ends with the volume's tag
  float scale = 1;
  bool on_host = false;  // the volumes and their entries are in the host's memory
};

// crops, volumes -> targets (n, d, h / cell, w / cell, c): the share of each cell that belongs to each
// channel, or -1 where that is unknown
struct CropTargets {
  static constexpr std::string_view kName = "batch.targets";
  int cell = 1;
  // If set, channels_of[label] is the number of the label's one channel, and channel 0 is the background.
  // Otherwise it has a bit for each of its channels.
  bool is_exclusive = false;
  std::uint32_t channels_of[256] = {};
  std::uint32_t never_known = 0;  // bits of the channels that the labels say nothing about
  std::uint32_t needs_class = 0;  // and of those that kAnyForeground leaves open
  std::uint32_t needs_input =
      0;  // and of those that are unknown in a crop that drops the input channel `input`
  int input = 0;
  bool is_inside_only = false;  // cells that are not kInside are unknown
  bool on_host = false;         // as above
};

}  // namespace gyrus::op
