#pragma once

#include "kernels/cpu/conv/strips.h"
#include "kernels/portable/norm.h"

namespace gyrus::cpu {

// The statistics that a call may attach to its output, summed while the results are written. False if none
// are attached. See kernels/cpu/conv/sinks.h for what a "part" is.
class OutputMoments {
 public:
  OutputMoments(const Call& call, int parts)
      : moments_(call.fused.output_moments),
        epsilon_(call.fused.epsilon),
        sums_(static_cast<float*>(call.workspace)),
        parts_(call.fused.output_moments ? parts : 0),
        pitch_(round_up(moments_.shape.c, kWidestVector)) {}
  GYRUS_HD explicit operator bool() const { return parts_ > 0; }

  // The floats that it takes at the start of the workspace.
  std::int64_t size() const { return std::int64_t{parts_} * kSumCount * pitch_; }

  // value_at(0) to value_at(count - 1) are each one pixel's channels from `channel` on.
  template <int W, class ValueAt>
  GYRUS_HD void add(int part, bool starts_part, int channel, int count, const ValueAt& value_at) const {
    if (starts_part) portable::store(at(part, kOrigin) + channel, value_at(0));
    const Pack<W> origin = portable::load<W>(at(part, kOrigin) + channel);
    Pack<W> distances{}, squares{};
    for (int i = 0; i < count; ++i) {
      const Pack<W> distance = value_at(i) - origin;
      distances += distance;
      squares += distance * distance;
    }
    const auto add_to = [&] GYRUS_BODY(Sum sum, const Pack<W>& term) {
      float* const total = at(part, sum) + channel;
      portable::store(total, starts_part ? term : portable::load<W>(total) + term);
    };
    add_to(kCount, static_cast<float>(count));
    add_to(kDistance, distances);
    add_to(kSquare, squares);
  }

  // For every thread of a parallel region to call.
  void finish() const {
    if (parts_ == 0) return;
#pragma omp barrier
#pragma omp for collapse(2) schedule(static) nowait
    for (int group = 0; group < moments_.shape.n; ++group) {
      for (int first = 0; first < moments_.shape.c; first += kWidestVector) finish_channels(group, first);
    }
  }

 private:
  // A part sums the distances from its first value, so that a large mean does not round the variance away.
  enum Sum { kOrigin, kCount, kDistance, kSquare, kSumCount };

  void finish_channels(int group, int first) const {
    const int groups = moments_.shape.n, channels = std::min(kWidestVector, moments_.shape.c - first);
    double counts[kWidestVector] = {}, totals[kWidestVector] = {}, squares[kWidestVector] = {};
    for (int part = parts_ / groups * group; part < parts_ / groups * (group + 1); ++part) {
      for (int i = 0; i < channels; ++i) {
        const auto sum = [&](Sum which) { return double{at(part, which)[first + i]}; };
        counts[i] += sum(kCount);
        totals[i] += sum(kCount) * sum(kOrigin) + sum(kDistance);
        squares[i] += (sum(kCount) * sum(kOrigin) + 2 * sum(kDistance)) * sum(kOrigin) + sum(kSquare);
      }
    }
    for (int i = 0; i < channels; ++i) {
      const double mean = totals[i] / counts[i];
      portable::set_moments(moments_.group(group, groups), first + i, static_cast<float>(mean),
                            static_cast<float>(squares[i] / counts[i] - mean * mean),
                            static_cast<float>(counts[i]), epsilon_);
    }
  }

  GYRUS_HD float* at(int part, Sum sum) const {
    return sums_ + (std::int64_t{part} * kSumCount + sum) * pitch_;
  }

  portable::View<float> moments_;
  float epsilon_;
  float* sums_;
  int parts_, pitch_;
};

}  // namespace gyrus::cpu
