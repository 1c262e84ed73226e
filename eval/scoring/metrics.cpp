#include "eval/scoring/metrics.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/error.h"
#include "eval/scoring/components.h"
#include "eval/scoring/distance.h"
#include "eval/scoring/statistics.h"

namespace gyrus {
namespace {

double ratio(std::int64_t part, std::int64_t total) {
  return static_cast<double>(part) / static_cast<double>(total);
}

double millilitres(std::int64_t voxels, const Grid& grid) {
  return static_cast<double>(voxels) * grid.voxel_mm3() / 1000;
}

double diagonal(const Grid& grid) {
  const Index3& size = grid.size;
  const Vector3 spacing = grid.spacing();
  return std::hypot(size[0] * spacing[0], size[1] * spacing[1], size[2] * spacing[2]);
}

double hd95(const RunMask& truth, const RunMask& prediction, const Grid& grid) {
  if (truth.empty() || prediction.empty()) return truth.empty() == prediction.empty() ? 0 : diagonal(grid);
  const RunMask a = truth.boundary();
  const RunMask b = prediction.boundary();
  return std::max(quantile(nearest_distances(a, b, grid.spacing()), 0.95),
                  quantile(nearest_distances(b, a, grid.spacing()), 0.95));
}

// Sets the lesion-wise scores. It needs the plain HD95.
void score_lesions(const RunMask& truth, const RunMask& prediction, const Grid& grid,
                   const LesionRules& rules, Scores& scores) {
  RunMask reach = truth;
  for (int i = 0; i < rules.dilations; ++i) reach = reach.dilated();
  const Components lesions = label_components(reach);
  const Components found = label_components(prediction);

  std::vector<Overlap> overlaps(lesions.voxels.size());
  std::vector<int> lesion_of_run(truth.run_count());
  std::vector<std::pair<int, int>> matches;  // lesion, predicted component
  reach.for_each_row([&](int y, int z, std::span<const VoxelRun> zones) {
    for_each_meeting(zones, truth.row(y, z), 0, [&](const VoxelRun& zone, const VoxelRun& run) {
      Overlap& overlap = overlaps[lesions.of_run[reach.index(zone)]];
      lesion_of_run[truth.index(run)] = lesions.of_run[reach.index(zone)];
      overlap.truth += run.length();
      for_each_meeting({&run, 1}, prediction.row(y, z), 0,
                       [&](VoxelRun a, VoxelRun b) { overlap.both += intersection(a, b).length(); });
    });
    for_each_meeting(zones, prediction.row(y, z), 0, [&](const VoxelRun& zone, const VoxelRun& run) {
      const std::pair match(lesions.of_run[reach.index(zone)], found.of_run[prediction.index(run)]);
      if (matches.empty() || matches.back() != match) matches.push_back(match);
    });
  });
  std::sort(matches.begin(), matches.end());
  matches.erase(std::unique(matches.begin(), matches.end()), matches.end());

  std::vector<bool> is_false(found.voxels.size(), true);
  for (const auto& [lesion, component] : matches) {
    overlaps[lesion].predicted += found.voxels[component];
    is_false[component] = false;
  }
  const auto false_count = std::count(is_false.begin(), is_false.end(), true);
  const auto distance_of = [&](int lesion) {
    if (overlaps.size() == 1 && false_count == 0) return scores.hd95;
    const auto is_matched = [&](std::size_t run) {
      return std::ranges::binary_search(matches, std::pair(lesion, found.of_run[run]));
    };
    return hd95(truth.filtered([&](std::size_t run) { return lesion_of_run[run] == lesion; }),
                prediction.filtered(is_matched), grid);
  };
  std::vector<double> dice(false_count, 0.0), distances(false_count, diagonal(grid));
  for (int lesion = 0; lesion < std::ssize(overlaps); ++lesion) {
    if (static_cast<double>(overlaps[lesion].truth) * grid.voxel_mm3() <= rules.negligible_mm3) continue;
    dice.push_back(overlaps[lesion].dice());
    distances.push_back(distance_of(lesion));
  }
  scores.lesion_dice = dice.empty() ? 1 : mean(dice);
  scores.lesion_hd95 = dice.empty() ? 0 : mean(distances);
}

}  // namespace

Overlap& Overlap::operator+=(const Overlap& other) {
  truth += other.truth;
  predicted += other.predicted;
  both += other.both;
  voxels += other.voxels;
  return *this;
}

double Overlap::dice() const { return truth + predicted == 0 ? 1 : ratio(2 * both, truth + predicted); }

double Overlap::sensitivity() const { return truth == 0 ? dice() : ratio(both, truth); }

double Overlap::specificity() const {
  return voxels == truth ? 1 : 1 - ratio(predicted - both, voxels - truth);
}

Overlap count_overlap(LabelView truth, LabelView prediction, const Region& region) {
  if (truth.size() != prediction.size()) {
    throw Error("masks of {} and {} voxels cannot be compared", truth.size(), prediction.size());
  }
  Overlap total{.voxels = std::ssize(truth)};
  for (std::size_t first = 0; first < truth.size(); first += kLabelBlock) {
    const std::size_t count = std::min(kLabelBlock, truth.size() - first);
    if (is_background(truth.subspan(first, count)) && is_background(prediction.subspan(first, count)))
      continue;
    for (std::size_t i = first; i < first + count; ++i) {
      const bool is_true = region.has(truth[i]), is_predicted = region.has(prediction[i]);
      total += is_unlabelled(truth[i])
                   ? Overlap{.voxels = -1}
                   : Overlap{is_true ? 1 : 0, is_predicted ? 1 : 0, is_true && is_predicted ? 1 : 0};
    }
  }
  return total;
}

double volume_ml(LabelView labels, const Grid& grid, const Region& region) {
  return millilitres(region.count(labels), grid);
}

Scores score_region(LabelView truth, LabelView prediction, const Grid& grid, const Region& region,
                    const LesionRules& rules) {
  const Overlap overlap = count_overlap(truth, prediction, region);
  std::vector<std::uint8_t> where_known;
  if (overlap.voxels < std::ssize(truth)) {
    where_known.resize(truth.size());
    for (std::size_t i = 0; i < truth.size(); ++i)
      where_known[i] = is_unlabelled(truth[i]) ? 0 : prediction[i];
    prediction = where_known;
  }
  const RunMask true_runs(truth, grid.size, region);
  const RunMask predicted_runs(prediction, grid.size, region);
  Scores scores{.dice = overlap.dice(),
                .hd95 = hd95(true_runs, predicted_runs, grid),
                .sensitivity = overlap.sensitivity(),
                .specificity = overlap.specificity(),
                .truth_ml = millilitres(overlap.truth, grid),
                .predicted_ml = millilitres(overlap.predicted, grid)};
  score_lesions(true_runs, predicted_runs, grid, rules, scores);
  return scores;
}

Scores score_missing(LabelView truth, const Grid& grid, const Region& region) {
  return {.hd95 = diagonal(grid), .truth_ml = volume_ml(truth, grid, region), .lesion_hd95 = diagonal(grid)};
}

}  // namespace gyrus
