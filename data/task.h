#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/label_scheme.h"

// What a model is asked to do: which images it takes, and what it marks in them.
namespace gyrus {

// Each is a z-score, (x - mean) / deviation. They differ in where the mean and deviation come from.
enum class Normalisation : std::uint8_t {
  // These three are for brains. The background becomes zero, and nothing is predicted there.
  kInterior,  // the brain without its outer 4 mm, which interpolation mixes with the background
  kWithRim,   // the brain with no more of a dark rim than a clean scan has, for models of format 1
  kNonZero,   // all voxels that are not zero: the brain is not looked for

  kPerImage,  // the image's own voxels, less its darkest, which are air or padding
  kFixed,     // the training set's, for CT and other images whose values mean the same in every case
};

// What the images must show.
enum class Anatomy : std::uint8_t {
  kBrain,  // without its skull
  kHead,   // a brain, with or without its skull
  kAny,    // nothing is checked
};

std::string_view name(Normalisation normalisation);
std::string_view name(Anatomy anatomy);
Normalisation parse_normalisation(std::string_view text);
Anatomy parse_anatomy(std::string_view text);

// z = (clamp(x, low, high) - mean) / deviation
struct IntensityWindow {
  float low = 0, high = 0, mean = 0, deviation = 1;

  bool operator==(const IntensityWindow&) const = default;
};

struct Channel {
  std::string name;
  Normalisation normalisation = Normalisation::kInterior;
  IntensityWindow window{};  // for kFixed

  bool operator==(const Channel&) const = default;
};

std::vector<Channel> channels_named(const std::vector<std::string>& names,
                                    Normalisation normalisation = Normalisation::kInterior);

using Spacing = std::array<float, 3>;  // mm along x, y, z in RAS order

// How a case's files become a network's input.
struct Preprocessing {
  std::vector<Channel> channels;   // a brain's are all normalised alike
  std::optional<Spacing> spacing;  // nothing keeps each case's own
  Anatomy anatomy = Anatomy::kBrain;
  bool upsamples_thick_slices = false;  // as a 3D network needs; a 2D one takes them in their own plane

  // The model has learnt to do without channels, so a case needs only FLAIR or T2. The others become zeros.
  bool takes_subsets = false;

  std::vector<std::string> channel_names() const;
  bool is_of_brains() const {
    const Normalisation kind = channels.at(0).normalisation;
    return kind != Normalisation::kPerImage && kind != Normalisation::kFixed;
  }
  void set_normalisation(Normalisation normalisation) {
    channels = channels_named(channel_names(), normalisation);
  }

  bool operator==(const Preprocessing&) const = default;
};

// Whether a channel shows a whole tumour by itself, as FLAIR and T2 do.
inline bool shows_oedema(std::string_view channel) { return channel == "flair" || channel == "t2"; }

struct Task {
  Preprocessing preprocessing;
  LabelScheme scheme;           // of the masks that the model learns from
  std::vector<Region> targets;  // those of the scheme's regions that it marks

  // Several targets of which no two overlap. They share one softmax; otherwise each has a sigmoid.
  bool is_exclusive() const;
  // The targets, less enhancing tumour in a brain without T1ce: only the contrast agent shows that.
  std::vector<Region> visible_targets() const;
};

}  // namespace gyrus
