#include "data/registration/mutual_information.h"

#include <cmath>
#include <ranges>

#include "data/parallel.h"

namespace gyrus::rigid {
namespace {

// Threads take whole chunks, whose sums are added in order, so their number does not change a bit.
constexpr std::size_t kChunk = 12'500;
constexpr float kEmptyBin = 1e-3F;  // samples, so that every logarithm is finite

// The three bins of the histogram that a pair of values falls in.
struct Bins {
  int first = 0;
  float past = 0;  // how far b lies past the start of the middle bin, from 0 to 1
};

Bins bins_of(int row, float b, int bins) {
  const float along = b * static_cast<float>(bins - 3) + 0.5F;
  const int column = static_cast<int>(along);
  return {row + column, along - static_cast<float>(column)};
}

// Each is multiplied by the number of samples.
struct Entropies {
  double separate = 0;  // H(a) + H(b)
  double joint = 0;     // H(a, b)
};

// Of one region's histogram. For counts c that add up to n, n H = n log n - sum of c log c.
Entropies entropies(const float* counts, int bins, float* log_ratios) {
  static const float log_of_empty = std::log(kEmptyBin);
  std::vector<double> of_a(bins), of_b(bins);
  double total = 0;
  Entropies sums;
  for (int a = 0; a < bins; ++a) {
    for (int b = 0; b < bins; ++b) {
      const int i = a * bins + b;
      const float count = counts[i] + kEmptyBin;
      log_ratios[i] = counts[i] == 0 ? log_of_empty : std::log(count);
      sums.joint -= static_cast<double>(count) * log_ratios[i];
      of_a[a] += count;
      of_b[b] += count;
    }
    total += of_a[a];
  }
  for (int b = 0; b < bins; ++b) {
    const double log_of_b = std::log(of_b[b]);
    sums.separate -= of_a[b] * std::log(of_a[b]) + of_b[b] * log_of_b;
    for (int a = 0; a < bins; ++a) log_ratios[a * bins + b] -= static_cast<float>(log_of_b);
  }
  sums.separate += 2 * total * std::log(total);
  sums.joint += total * std::log(total);
  return sums;
}

}  // namespace

MutualInformation::MutualInformation(std::vector<Sample> samples, const Volume<float>& image,
                                     Histograms histograms, const Extent& anatomy)
    : samples_(std::move(samples)),
      image_(image),
      bins_(histograms.bins),
      anatomy_(anatomy),
      readings_(samples_.size()),
      counts_((samples_.size() + kChunk - 1) / kChunk),
      log_ratios_(std::size_t{histograms.by_octant ? 8U : 1U} * bins_ * bins_) {
  rows_.reserve(samples_.size());
  for (const auto& [point, a] : samples_) {
    int region = 0;
    for (int axis = 0; histograms.by_octant && axis < 3; ++axis)
      region += point[axis] > anatomy.centre[axis] ? 1 << axis : 0;
    rows_.push_back(
        (region * bins_ + static_cast<int>(std::floor(a * static_cast<float>(bins_ - 1) + 0.5F))) * bins_);
  }
}

void MutualInformation::count(int chunk, const Interpolator& read) {
  std::vector<float>& counts = counts_[chunk];
  counts.assign(log_ratios_.size(), 0);
  const std::size_t begin = chunk * kChunk, end = std::min(begin + kChunk, samples_.size());
  for (std::size_t i = begin; i < end; ++i) readings_[i] = read(samples_[i].point);
  for (std::size_t i = begin; i < end; ++i) {
    const auto [first, t] = bins_of(rows_[i], readings_[i].value, bins_);
    // The quadratic B-spline's weights.
    const float low = (1 - t) * (1 - t) / 2, high = t * t / 2;
    counts[first] += low;
    counts[first + 1] += 1 - low - high;
    counts[first + 2] += high;
  }
}

double MutualInformation::measure(const Affine& to_image) {
  const Interpolator read(image_, to_image);
  parallel_for(counts_.size(), [&](int chunk) { count(chunk, read); });

  std::vector<float>& joint = counts_.front();
  for (const std::vector<float>& counts : counts_ | std::views::drop(1)) {
    for (std::size_t i = 0; i < joint.size(); ++i) joint[i] += counts[i];
  }
  Entropies sum;
  for (int first = 0; first < std::ssize(joint); first += bins_ * bins_) {
    const Entropies own = entropies(&joint[first], bins_, &log_ratios_[first]);
    sum.separate += own.separate;
    sum.joint += own.joint;
  }
  normalised_ = sum.separate / sum.joint;
  return (sum.separate - sum.joint) / static_cast<double>(samples_.size());
}

// By the chain rule: the step moves the point, which changes b, which moves weight between three bins.
[[gnu::always_inline]] inline std::array<float, 6> MutualInformation::gradient_of(std::size_t sample) const {
  const Point& point = samples_[sample].point;
  const auto& [b, slope] = readings_[sample];
  const auto [first, t] = bins_of(rows_[sample], b, bins_);
  const float* const logs = &log_ratios_[first];
  const float by_b =
      ((1 - t) * (logs[1] - logs[0]) + t * (logs[2] - logs[1])) * static_cast<float>(bins_ - 3);
  const float x = by_b * slope[0], y = by_b * slope[1], z = by_b * slope[2];
  const auto arm = [&](int axis) {
    return static_cast<float>((point[axis] - anatomy_.centre[axis]) * (1 / anatomy_.radius));
  };
  // A turn w moves the point by w x arm, so its gradient is arm x (x, y, z), as a torque is.
  return {x, y, z, arm(1) * z - arm(2) * y, arm(2) * x - arm(0) * z, arm(0) * y - arm(1) * x};
}

Step MutualInformation::gradient() const {
  std::vector<std::array<float, 6>> sums(counts_.size());
  parallel_for(sums.size(), [&](int chunk) {
    std::array<float, 6> sum{};
    const std::size_t begin = chunk * kChunk, end = std::min(begin + kChunk, samples_.size());
    for (std::size_t i = begin; i < end; ++i) {
      const std::array<float, 6> own = gradient_of(i);
#pragma GCC unroll 6
      for (int p = 0; p < 6; ++p) sum[p] += own[p];
    }
    sums[chunk] = sum;
  });
  Step mean{};
  for (const auto& sum : sums) {
    for (int p = 0; p < 6; ++p) mean[p] += sum[p] / static_cast<double>(samples_.size());
  }
  return mean;
}

StepMatrix MutualInformation::curvature() const {
  // A rough estimate will do, so a chunk's worth of samples is enough.
  const std::size_t stride = counts_.size();
  const double share = static_cast<double>(stride) / static_cast<double>(samples_.size());
  StepMatrix mean{};
  for (std::size_t i = 0; i < samples_.size(); i += stride) {
    const std::array<float, 6> own = gradient_of(i);
    for (int p = 0; p < 6; ++p) {
      for (int q = 0; q < 6; ++q) mean[p][q] += share * own[p] * own[q];
    }
  }
  return mean;
}

}  // namespace gyrus::rigid
