#include "data/registration/search.h"

#include <cmath>
#include <ranges>
#include <utility>

#include "base/random.h"
#include "data/parallel.h"
#include "data/registration/ascent.h"
#include "data/registration/edge_agreement.h"

namespace gyrus::rigid {
namespace {

constexpr std::size_t kFewestSamples = 100;
constexpr int kRandomStarts = 40;
constexpr double kStartShift = 0.3;  // of the anatomy's radius
constexpr double kStartTurn = 0.25;  // radians

// The headers' position and the one that joins the centres of mass, and others around them.
std::vector<Affine> starts(const Pair& pair, Effort effort) {
  Step joining{};
  for (int a = 0; a < 3; ++a) joining[a] = pair.target.centre[a] - pair.source.centre[a];
  std::vector<Affine> poses{Affine{}, motion_of(joining, pair.source)};
  for (int a = 0; a < 3; ++a) {
    for (const double reach : {-pair.source.radius, pair.source.radius}) {
      Step shifted{}, turned = joining;
      shifted[a] = kStartShift * reach;
      turned[3 + a] = kStartTurn * reach;
      poses.push_back(motion_of(shifted, pair.source));
      poses.push_back(motion_of(turned, pair.source));
    }
  }
  Random random(0);
  for (int i = 0; effort == Effort::kThorough && i < kRandomStarts; ++i) {
    Step step{};
    for (int p = 0; p < 6; ++p)
      step[p] = random.uniform(-1, 1) * (p < 3 ? kStartShift : kStartTurn) * pair.source.radius;
    poses.push_back(poses[i % 2] * motion_of(step, pair.source));
  }
  return poses;
}

// A climb keeps the samples that were inside the target at its start: if they came and went, the information
// would jump. So a climb that went far is repeated with the samples that are inside then.
Match refine(const Level& level, const Extent& anatomy, Affine pose, double tolerance) {
  for (int round = 1;; ++round) {
    std::vector<Sample> samples = samples_within(level.samples, level.target, pose);
    if (samples.size() < kFewestSamples) return {.to_target = pose};
    const double overlap = static_cast<double>(samples.size()) / static_cast<double>(level.samples.size());
    MutualInformation information(std::move(samples), level.target, level.histograms, anatomy);
    const Affine start = pose;
    pose = ascend(information, start, anatomy, level.resolution, tolerance * level.resolution);
    if (round < 3 && distance(start, pose, anatomy) > level.resolution) continue;
    return {.to_target = pose, .overlap = overlap, .similarity = information.normalised()};
  }
}

// A small overlap can look similar by chance, so it counts for less.
double merit(const Match& match) { return (match.similarity - 1) * std::sqrt(match.overlap); }

// Where the poses lead, best first, with each peak once.
std::vector<Match> refine_all(const Level& level, const Extent& anatomy, const std::vector<Affine>& poses) {
  std::vector<Match> matches(poses.size());
  parallel_for(poses.size(), [&](int i) { matches[i] = refine(level, anatomy, poses[i], 0.03); });
  std::ranges::stable_sort(matches, std::greater(), merit);
  std::vector<Match> peaks;
  for (const Match& match : matches) {
    const auto is_same = [&](const Match& peak) {
      return distance(peak.to_target, match.to_target, anatomy) < level.resolution;
    };
    if (std::ranges::none_of(peaks, is_same)) peaks.push_back(match);
  }
  return peaks;
}

}  // namespace

Match search(const Pair& pair, Effort effort) {
  const std::vector<Affine> poses = starts(pair, effort);
  // The first two starts are usually nearly right, so they stay in the race whatever the coarse images say.
  std::vector<Affine> finalists{poses[0], poses[1]};
  // One histogram reaches further, but a coil's shading can lead it astray. Those by octant get a say too.
  Level by_octant = pair.levels[2];
  by_octant.histograms = {.bins = 12, .by_octant = true};
  for (const Level* coarse : {&pair.levels[2], &std::as_const(by_octant)}) {
    const std::vector<Match> peaks = refine_all(*coarse, pair.source, poses);
    for (const Match& peak : peaks | std::views::take(effort == Effort::kQuick ? 2 : 6))
      finalists.push_back(peak.to_target);
  }
  // Where the contrasts share little, a false peak can be the higher one. The edges tell them apart.
  const std::vector<Match> refined = refine_all(pair.levels[1], pair.source, finalists);
  std::vector<double> agreements(refined.size());
  parallel_for(refined.size(), [&](int i) { agreements[i] = edge_agreement(pair, refined[i].to_target); });
  const Match& best = refined[std::ranges::max_element(agreements) - agreements.begin()];
  return refine(pair.levels[0], pair.source, best.to_target, 0.01);
}

}  // namespace gyrus::rigid
