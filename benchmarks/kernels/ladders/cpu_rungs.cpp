// The lower rungs of the three ladders on the CPU. All use one thread and the baseline instruction set.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "benchmarks/kernels/ladders/rungs.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/portable/mil_cell.h"

namespace gyrus::cpu {
namespace {

// ---- The top-K MIL loss: the rungs differ in how they find the K largest cells ----

using portable::MilCell;
using CellOrder = void (*)(std::vector<int>& indices, int k, const std::vector<MilCell>& cells);

auto larger_first(const std::vector<MilCell>& cells) {
  return [&](int a, int b) {
    return cells[a].logit != cells[b].logit ? cells[a].logit > cells[b].logit : a < b;
  };
}

// n log n comparisons, half of them mispredicted, to order cells whose order is of no interest.
void sort_all(std::vector<int>& indices, int, const std::vector<MilCell>& cells) {
  std::ranges::sort(indices, larger_first(cells));
}

// Quickselect: a few n, still mispredicted.
void partition_at_k(std::vector<int>& indices, int k, const std::vector<MilCell>& cells) {
  std::ranges::nth_element(indices, indices.begin() + k, larger_first(cells));
}

// A heap of the best K so far. Nearly every cell loses to its top in one comparison, which is predicted.
void keep_heap(std::vector<int>& indices, int k, const std::vector<MilCell>& cells) {
  std::ranges::partial_sort(indices, indices.begin() + k, larger_first(cells));
}

template <CellOrder kBringToFront>
void mil_loss(const Call& call) {
  const portable::MilMap<float> map(call);
  std::fill_n(map.dlogits.data, map.dlogits.shape.size(), 0.0F);
  std::vector<MilCell> cells(map.cells);
  std::vector<int> indices(map.cells);
  double loss = 0;
  for (int image = 0; image < map.logits.shape.n; ++image) {
    const int k = std::min(map.top_k[image], map.cells);
    for (int i = 0; i < map.cells; ++i) cells[i] = map.cell(image, i);
    std::ranges::iota(indices, 0);
    if (k > 0) kBringToFront(indices, k, cells);
    for (int place = 0; place < map.cells; ++place) loss += map.score(cells[indices[place]], k, place < k);
  }
  *call.outputs[0].as<float>() = static_cast<float>(loss);
}

// ---- Batch normalisation's statistics: the rungs differ in how they walk memory ----

using ladders::Statistics;

// The definition, a channel at a time. Each load uses 4 bytes of a cache line of 64.
void by_channel(const Call& call) {
  const Statistics s(call);
  for (int c = 0; c < s.channels; ++c) {
    double sum = 0, squares = 0;
    for (std::int64_t p = 0; p < s.pixels; ++p) sum += s.at(p, c);
    const double mean = sum / s.pixels;
    for (std::int64_t p = 0; p < s.pixels; ++p) squares += std::pow(s.at(p, c) - mean, 2);
    s.write(c, mean, squares);
  }
}

// The loops swapped: memory is read in order, twice, and neighbouring channels share a vector.
void by_pixel(const Call& call) {
  const Statistics s(call);
  std::vector<double> means(s.channels), squares(s.channels);
  for (const float* x = s.x; x < s.x + s.pixels * s.channels; x += s.channels) {
#pragma omp simd
    for (int c = 0; c < s.channels; ++c) means[c] += x[c];
  }
  for (double& mean : means) mean /= s.pixels;
  for (const float* x = s.x; x < s.x + s.pixels * s.channels; x += s.channels) {
#pragma omp simd
    for (int c = 0; c < s.channels; ++c) squares[c] += (x[c] - means[c]) * (x[c] - means[c]);
  }
  for (int c = 0; c < s.channels; ++c) s.write(c, means[c], squares[c]);
}

// Memory is read once. Distances from the first pixel are small, so floats can sum a run of them.
void one_pass(const Call& call) {
  constexpr std::int64_t kRun = 256;
  const Statistics s(call);
  std::vector<double> sums(s.channels), squares(s.channels);
  for (std::int64_t first = 0; first < s.pixels; first += kRun) {
    std::vector<float> run_sums(s.channels), run_squares(s.channels);
    for (std::int64_t p = first; p < std::min(first + kRun, s.pixels); ++p) {
#pragma omp simd
      for (int c = 0; c < s.channels; ++c) {
        const float distance = s.at(p, c) - s.at(0, c);
        run_sums[c] += distance;
        run_squares[c] += distance * distance;
      }
    }
    for (int c = 0; c < s.channels; ++c) {
      sums[c] += run_sums[c];
      squares[c] += run_squares[c];
    }
  }
  for (int c = 0; c < s.channels; ++c)
    s.write(c, s.at(0, c) + sums[c] / s.pixels, squares[c] - sums[c] * sums[c] / s.pixels);
}

// ---- Adam: the rungs differ in how often they pass over memory ----

// Each line is a loop of its own, as it is in a framework that runs one operator at a time.
void adam_in_passes(const Call& call) {
  const ladders::AdamArrays a(call);
  for (std::int64_t i = 0; i < a.count; ++i) a.update_first(i);
  for (std::int64_t i = 0; i < a.count; ++i) a.update_second(i);
  for (std::int64_t i = 0; i < a.count; ++i) a.update_weight(i);
}

// Each array is read once and written once, but a square root and three divisions take one number at a time.
void adam_fused(const Call& call) {
  const ladders::AdamArrays a(call);
  for (std::int64_t i = 0; i < a.count; ++i) a.update(i);
}

// The same loop, with the promise that its arrays do not overlap.
void adam_in_vectors(const Call& call) {
  const ladders::AdamArrays a(call);
#pragma omp simd
  for (std::int64_t i = 0; i < a.count; ++i) a.update(i);
}

template <void (*kRun)(const Call&)>
bool add(std::string_view op, std::string_view name) {
  return Kernels::add({op, name, ladders::suits_rungs, [](const Call&, Context&) { return Kernel{kRun}; },
                       ladders::kRungPriority});
}

const bool registered = add<mil_loss<sort_all>>(op::MilLoss::kName, "rung1_sort") &&
                        add<mil_loss<partition_at_k>>(op::MilLoss::kName, "rung2_partition") &&
                        add<mil_loss<keep_heap>>(op::MilLoss::kName, "rung3_heap") &&
                        add<by_channel>(op::NormStatistics::kName, "rung1_by_channel") &&
                        add<by_pixel>(op::NormStatistics::kName, "rung2_by_pixel") &&
                        add<one_pass>(op::NormStatistics::kName, "rung3_one_pass") &&
                        add<adam_in_passes>(op::Adam::kName, "rung1_passes") &&
                        add<adam_fused>(op::Adam::kName, "rung2_fused") &&
                        add<adam_in_vectors>(op::Adam::kName, "rung3_vectors");

}  // namespace
}  // namespace gyrus::cpu
