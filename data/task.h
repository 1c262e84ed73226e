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

// Each is a z-score, (x - mean) / deviation. They differ in the voxels that give the mean and deviation.
enum class Normalisation : std::uint8_t {
  kInterior,  // the brain without its outer 4 mm, which interpolation mixes with the background
  kWithRim,   // the brain with no more of a dark rim than a clean scan has, for models of format 1
  kNonZero,   // all that are not zero: the brain is not looked for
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

using Spacing = std::array<float, 3>;  // mm along x, y, z in RAS order

struct Preprocessing {
  std::vector<Modality> modalities;  // the channels, in order
  std::optional<Spacing> spacing;    // nothing keeps each case's own
  Normalisation normalisation = Normalisation::kInterior;
  Anatomy anatomy = Anatomy::kBrain;

  bool operator==(const Preprocessing&) const = default;
};

// A task in names and values alone, as a model file stores it.
struct Task {
  struct Channel {
    std::string name;
    Normalisation normalisation = Normalisation::kInterior;
  };

  std::vector<Channel> channels;
  Anatomy anatomy = Anatomy::kBrain;
  std::vector<NamedValues> labels;   // what each value in a mask means
  std::vector<NamedValues> targets;  // what the network marks; they may overlap
};

Task make_task(const Preprocessing& preprocessing, const LabelScheme& scheme,
               const std::vector<Region>& regions);

// The parts of a task. They refuse one that is not of the four modalities and the three nested regions.
Preprocessing preprocessing_of(const Task& task, const Spacing& spacing);
LabelScheme scheme_of(const Task& task);
std::vector<Region> regions_of(const Task& task);

// How the lesion-wise scores tell one lesion from another.
struct LesionRules {
  int dilations = 3;           // parts of the truth that meet after so many are one lesion
  double negligible_mm3 = 50;  // lesions of this size or less are not scored
};

// The preset of one BraTS challenge.
struct Edition {
  std::string_view name;
  std::string_view labels;  // as LabelScheme::parse reads them
  LesionRules lesions;

  LabelScheme scheme() const { return LabelScheme::parse(labels); }
};

// By a name such as "glioma-2023". Refuses an unknown one, and lists the others.
const Edition& find_edition(std::string_view name);

}  // namespace gyrus
