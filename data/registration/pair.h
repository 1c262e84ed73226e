#pragma once

#include <vector>

#include "data/registration/mutual_information.h"

// Two images, made ready to be compared. The source is read at its samples, and the target wherever they
// land.
namespace gyrus::rigid {

// Both at one resolution.
struct Level {
  double resolution = 0;  // mm
  Histograms histograms;
  Volume<float> source;
  Volume<float> target;
  std::vector<Sample> samples;
};

struct Pair {
  Extent source;
  Extent target;
  std::vector<Level> levels;  // fine, middle and coarse
};

struct Surveyed {
  const Volume<float>& image;
  Survey survey;
};

// The edge of a stripped brain is its strongest feature, and misleads if the other image has no such edge.
// Where it is ignored, samples keep clear of the source's padding. But the coarse level shows little else.
enum class Outline : std::uint8_t { kUsed, kCoarseOnly, kIgnored };

Pair prepare_pair(const Surveyed& source, const Surveyed& target, Outline outline);

}  // namespace gyrus::rigid
