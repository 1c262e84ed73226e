#pragma once

#include "kernels/cpu/strips.h"
#include "kernels/portable/norm.h"

namespace gyrus::cpu {

// The statistics that a call may attach to its output, gathered in parts as the results are written. Parts
// must depend on the shape alone, so that the number of threads cannot change them. False if none are
// attached.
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
#pragma omp for schedule(static) nowait
    for (int first = 0; first < moments_.shape.c; first += kWidestVector) {
      double counts[kWidestVector] = {}, totals[kWidestVector] = {}, squares[kWidestVector] = {};
      for (int part = 0; part < parts_; ++part) {
        for (int i = 0; i < std::min(kWidestVector, moments_.shape.c - first); ++i) {
          const auto sum = [&](Sum which) { return double{at(part, which)[first + i]}; };
          counts[i] += sum(kCount);
          totals[i] += sum(kCount) * sum(kOrigin) + sum(kDistance);
          squares[i] += (sum(kCount) * sum(kOrigin) + 2 * sum(kDistance)) * sum(kOrigin) + sum(kSquare);
        }
      }
      for (int i = 0; i < std::min(kWidestVector, moments_.shape.c - first); ++i) {
        const double mean = totals[i] / counts[i];
        portable::set_moments(moments_, first + i, static_cast<float>(mean),
                              static_cast<float>(squares[i] / counts[i] - mean * mean),
                              static_cast<float>(counts[i]), epsilon_);
      }
    }
  }

 private:
  // A part sums distances from its first value, which keeps a large mean from swamping the variance.
  enum Sum { kOrigin, kCount, kDistance, kSquare, kSumCount };

  GYRUS_HD float* at(int part, Sum sum) const {
    return sums_ + (std::int64_t{part} * kSumCount + sum) * pitch_;
  }

  portable::View<float> moments_;
  float epsilon_;
  float* sums_;
  int parts_, pitch_;
};

}  // namespace gyrus::cpu
