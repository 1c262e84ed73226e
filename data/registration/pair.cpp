#include "data/registration/pair.h"

#include <limits>

#include "data/registration/pyramid.h"

namespace gyrus::rigid {
namespace {

struct LevelSettings {
  double resolution = 0;  // as a share of the anatomy's radius, which is about 65 mm for a head
  int samples = 0;
  Histograms histograms;
};

constexpr std::array<LevelSettings, 3> kLevels{
    {{.resolution = 1 / 48.0, .samples = 100'000, .histograms = {.bins = 48, .by_octant = false}},
     {.resolution = 1 / 22.0, .samples = 12'000, .histograms = {.bins = 20, .by_octant = true}},
     {.resolution = 1 / 11.0, .samples = 3'000, .histograms = {.bins = 20, .by_octant = false}}}};

constexpr float kLeastUnpadded = 0.9F;

// `unpadded` is the share of each blurred voxel that did not come from padding. Dividing by it undoes the
// darkening near the edge.
void keep_clear_of_padding(std::vector<Sample>& samples, const Volume<float>& unpadded) {
  const Interpolator read(unpadded, {});
  std::vector<Sample> clear;
  for (const auto& [point, value] : samples) {
    if (const float share = read(point).value; share >= kLeastUnpadded)
      clear.push_back({point, std::min(value / share, 1.0F)});
  }
  samples = std::move(clear);
}

}  // namespace

Pair prepare_pair(const Surveyed& source, const Surveyed& target, Outline outline) {
  Pair pair{.source = source.survey.anatomy, .target = target.survey.anatomy};
  std::array<double, kLevels.size()> resolutions{};
  for (std::size_t i = 0; i < kLevels.size(); ++i)
    resolutions[i] = kLevels[i].resolution * pair.source.radius;
  std::vector<Volume<float>> sources = build_pyramid(source.image, source.survey.window, resolutions);
  std::vector<Volume<float>> targets = build_pyramid(target.image, target.survey.window, resolutions);
  std::vector<Volume<float>> unpadded;
  if (outline != Outline::kUsed) {
    const Window all_but_padding{.low = std::numeric_limits<float>::lowest(),
                                 .fill = source.survey.window.fill};
    unpadded = build_pyramid(source.image, all_but_padding, resolutions);
  }
  for (std::size_t i = 0; i < kLevels.size(); ++i) {
    std::vector<Sample> samples =
        draw_samples(sources[i], sources.back(), source.survey.threshold, kLevels[i].samples);
    const bool is_coarse = i + 1 == kLevels.size();
    if (outline == Outline::kIgnored || (outline == Outline::kCoarseOnly && !is_coarse))
      keep_clear_of_padding(samples, unpadded[i]);
    pair.levels.push_back({.resolution = resolutions[i],
                           .histograms = kLevels[i].histograms,
                           .source = std::move(sources[i]),
                           .target = std::move(targets[i]),
                           .samples = std::move(samples)});
  }
  return pair;
}

}  // namespace gyrus::rigid
