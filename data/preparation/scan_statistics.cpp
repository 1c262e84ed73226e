#include "data/preparation/scan_statistics.h"

#include <algorithm>
#include <cmath>

#include "data/parallel.h"

namespace gyrus {
namespace {

using ByClass = std::array<double, 256>;

// How far each class's centre lies to the right of the foreground's, as a share of the scan's width. NaN for
// a class that it lacks.
ByClass offsets_of(const Scan& scan) {
  ByClass sums{}, counts{};
  double sum = 0, count = 0;
  for (std::size_t first = 0; first < scan.labels.size(); first += scan.size[0]) {
    const LabelView row = scan.labels.subspan(first, scan.size[0]);
    if (is_background(row)) continue;
    for (int x = 0; x < scan.size[0]; ++x) {
      if (!is_foreground(row[x])) continue;
      sums[class_of(row[x])] += x;
      ++counts[class_of(row[x])];
      sum += x;
      ++count;
    }
  }
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = (sums[i] / counts[i] - sum / count) / scan.size[0];
  return sums;
}

}  // namespace

Index3 median_size(std::span<const Scan> scans) {
  Index3 median{};
  for (int a = 0; a < 3; ++a) {
    std::vector<int> sides;
    for (const Scan& scan : scans) sides.push_back(scan.size[a]);
    std::ranges::sort(sides);
    median[a] = sides.at(sides.size() / 2);
  }
  return median;
}

bool has_sided_class(std::span<const Scan> scans, const CaseIndices& chosen) {
  constexpr double kLeastOffset = 0.05, kNearlyAll = 0.9;
  std::vector<ByClass> offsets(chosen.size());
  parallel_for(chosen.size(), [&](int i) { offsets[i] = offsets_of(scans[chosen[i]]); });
  return std::ranges::any_of(foreground().classes(), [&](std::uint8_t label) {
    int left = 0, right = 0, present = 0;
    for (const ByClass& own : offsets) {
      present += std::isnan(own[label]) ? 0 : 1;
      left += own[label] < -kLeastOffset ? 1 : 0;
      right += own[label] > kLeastOffset ? 1 : 0;
    }
    return present > 0 && std::max(left, right) >= kNearlyAll * present;
  });
}

}  // namespace gyrus
