#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/vector_access.h"

namespace gyrus::cpu {

inline bool writes_plain_weights(const Call& call) {
  return call.outputs[0].is_dense() && !call.has_epilogue() && !call.fused.output_moments;
}

// A weight gradient that is summed in parts of the batch, in fp32, before the parts are added up. They must
// depend on the shape alone, so that the number of threads cannot change the order of a sum. They lie in the
// workspace, but the first is written straight to the result if that rounds nothing away.
template <class T>
struct PartialSums {
  T* result;
  float* workspace;
  std::int64_t length;
  int parts = 1;

  std::int64_t workspace_size() const {
    return round_up<std::int64_t>((parts - parts_in_result()) * length, 16);
  }

  // The first `count` lanes, from `index` on.
  template <int W>
  GYRUS_HD void set(int part, std::int64_t index, const Pack<W>& values, int count) const {
    if (part < parts_in_result()) return store_first(result + index, values, count);
    store_first(in_workspace(part) + index, values, count);
  }

  // For every thread of a parallel region to call.
  void add_up() const {
    if (parts == 1) return;
#pragma omp barrier
#pragma omp for schedule(static) nowait
    for (std::int64_t first = 0; first < length; first += kRun) {
      with_best_vectors<T>([*this, first] GYRUS_BODY(auto width) {
        for_each_vector<width>(
            static_cast<int>(std::min(kRun, length - first)), [&] GYRUS_BODY(int offset, int count) {
              const std::int64_t index = first + offset;
              auto sum = parts_in_result() == 1 ? load_first<width>(result + index, count)
                                                : load_first<width>(in_workspace(0) + index, count);
              for (int part = 1; part < parts; ++part)
                sum += load_first<width>(in_workspace(part) + index, count);
              store_first(result + index, sum, count);
            });
      });
    }
  }

 private:
  static constexpr std::int64_t kRun = 1024;

  GYRUS_HD int parts_in_result() const { return std::is_same_v<T, float> || parts == 1 ? 1 : 0; }
  GYRUS_HD float* in_workspace(int part) const { return workspace + (part - parts_in_result()) * length; }
};

}  // namespace gyrus::cpu
