#pragma once

#include <cstdint>

#include "base/host_device.h"

// How prepared volumes are stored, for both the code that writes them and the kernels that crop them.
namespace gyrus {

// Intensities are 16-bit fixed point: z-scores up to 16 in steps of 0.0005.
inline constexpr float kVoxelUnit = 1.0F / 2048;

// A voxel's label is one byte: the number of its class, plus kInside where the image shows something. Class 0
// is the background. A task gives the other classes their meanings, except for these two.
inline constexpr std::uint8_t kInside = 16;
inline constexpr std::uint8_t kUnlabelled = 32;     // nobody labelled this voxel
inline constexpr std::uint8_t kAnyForeground = 65;  // it is not background, and no more is known

GYRUS_HD constexpr std::uint8_t class_of(std::uint8_t label) { return label & ~kInside; }
GYRUS_HD constexpr bool is_inside(std::uint8_t label) { return (label & kInside) != 0; }
GYRUS_HD constexpr bool is_unlabelled(std::uint8_t label) { return class_of(label) == kUnlabelled; }
GYRUS_HD constexpr bool is_foreground(std::uint8_t label) { return (class_of(label) & ~kUnlabelled) != 0; }

}  // namespace gyrus
