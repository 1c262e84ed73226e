// The top-K MIL loss. One pass over an image's cells finds the K-th largest, and a second writes the loss and
// the gradient. Both run in vectors.
#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/vector_math.h"
#include "kernels/cpu/vectors.h"
#include "kernels/portable/mil_cell.h"

namespace gyrus::cpu {
namespace {

using Map = portable::MilMap<float>;

constexpr int kBlock = 256;  // cells

// An integer that sorts in the same order as the logits. A NaN counts as the largest whatever its sign, so
// that it reaches the loss.
GYRUS_HD std::uint32_t key_of(float logit) {
  return portable::MilCell{logit}.key() | (std::isnan(logit) ? UINT32_MAX : 0);
}

// Larger for a larger logit and, among equals, for a lower index.
GYRUS_HD std::uint64_t rank_of(float logit, int index) {
  return std::uint64_t{key_of(logit)} << 32 | ~static_cast<std::uint32_t>(index);
}
GYRUS_HD int index_of(std::uint64_t rank) { return static_cast<int>(~static_cast<std::uint32_t>(rank)); }

// A cell is selected if its key is larger than this one's, or equal and its index no higher.
struct Threshold {
  std::uint32_t key;
  int index;
};

// Finds the K-th largest cell without sorting. Cells that beat the K-th best so far become candidates, and
// whenever there are 2 K candidates the best K are kept. Soon nearly every block has no such cell, which one
// vector comparison shows.
GYRUS_HD Threshold kth_largest(const float* logits, int cells, int k, std::uint64_t* candidates) {
  std::int64_t bar = -1;
  int count = 0;
  for (int first = 0; first < cells; first += kBlock) {
    const int end = std::min(first + kBlock, cells);
    std::uint32_t best = 0;
    for (int i = first; i < end; ++i) best = std::max(best, key_of(logits[i]));
    for (int i = first; best > bar && i < end; ++i) {
      if (key_of(logits[i]) > bar) candidates[count++] = rank_of(logits[i], i);
    }
    if (count < 2 * k && end < cells) continue;
    std::nth_element(candidates, candidates + k - 1, candidates + count, std::greater());
    count = k;
    bar = static_cast<std::int64_t>(candidates[k - 1] >> 32);
  }
  return {static_cast<std::uint32_t>(bar), index_of(candidates[k - 1])};
}

// Returns the image's part of the loss.
GYRUS_HD double score_cells(const Map& map, int k, const float* logits, float* gradients,
                            std::uint64_t* candidates) {
  const Threshold last = k > 0 ? kth_largest(logits, map.cells, k, candidates) : Threshold{UINT32_MAX, -1};
  const float scale = map.scale(map.share);
  double loss = 0;
  for (int first = 0; first < map.cells; first += kBlock) {
    const int end = std::min(first + kBlock, map.cells);
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = first; i < end; ++i) {
      const std::uint32_t key = key_of(logits[i]);
      const bool selected = (key > last.key) | ((key == last.key) & (i <= last.index));
      // A target of 1 is a target of 0 for the opposite logit.
      const float sign = 1 - 2 * static_cast<float>(static_cast<int>(selected)), z = sign * logits[i],
                  tail = exp_of_minus(std::abs(logits[i]));
      const float slope = (z >= 0 ? 1 : tail) / (1 + tail), cost = (z > 0 ? z : 0) + log_of_one_plus(tail);
      gradients[i] = sign * slope * scale;
      sum += cost;
    }
    loss += sum;
  }
  return loss * map.share;
}

// One image's part of the workspace. The arrays after `candidates` serve only a map that is pooled or a view.
struct Scratch {
  std::uint64_t *candidates, *column_ranks = nullptr;
  float *logits = nullptr, *gradients = nullptr;
  int* pixels = nullptr;

  static bool is_direct(const Map& map) {
    return map.settings.pool == 1 && map.logits.pitch == 1 && map.dlogits.pitch == 1;
  }
  static std::size_t words(const Map& map) {
    return is_direct(map) ? map.cells : std::size_t{3} * map.cells + map.logits.shape.w;
  }

  Scratch(const Map& map, std::uint64_t* start) : candidates(start) {
    if (is_direct(map)) return;
    column_ranks = candidates + map.cells;
    logits = reinterpret_cast<float*>(column_ranks + map.logits.shape.w);
    gradients = logits + map.cells;
    pixels = reinterpret_cast<int*>(gradients + map.cells);
  }
};

// As Map::cell(), for a row of cells at once: first down the columns, in vectors, and then across.
GYRUS_HD void pool_row(const Map& map, int image, int row, const Scratch& scratch) {
  const int pool = map.settings.pool, width = map.columns * pool;
  const std::int64_t pitch = map.logits.pitch;
  std::uint64_t* const best = scratch.column_ranks;
  std::fill_n(best, width, 0);
  for (int y = 0; y < pool; ++y) {
    const int first = map.logits.pixel(image, row * pool + y, 0);
    const float* const line = map.logits.address(first, 0);
    for (int x = 0; x < width; ++x) best[x] = std::max(best[x], rank_of(line[x * pitch], first + x));
  }
  for (int column = 0; column < map.columns; ++column) {
    std::uint64_t winner = 0;
    for (int x = column * pool; x < (column + 1) * pool; ++x) winner = std::max(winner, best[x]);
    scratch.pixels[row * map.columns + column] = index_of(winner);
    scratch.logits[row * map.columns + column] = map.logits.scalar(index_of(winner), 0);
  }
}

GYRUS_HD double score_image(const Map& map, int image, const Scratch& scratch) {
  const int pixels = map.logits.shape.h * map.logits.shape.w, first = image * pixels;
  const int k = std::min(map.top_k[image], map.cells);
  if (k >= 0 && Scratch::is_direct(map))
    return score_cells(map, k, map.logits.data + first, map.dlogits.data + first, scratch.candidates);

  if (map.dlogits.pitch == 1) {
    std::fill_n(map.dlogits.data + first, pixels, 0.0F);
  } else {
    for (int pixel = first; pixel < first + pixels; ++pixel) map.dlogits.set_scalar(pixel, 0, 0);
  }
  if (k < 0) return 0;
  for (int row = 0; row < map.cells / map.columns; ++row) pool_row(map, image, row, scratch);
  const double loss = score_cells(map, k, scratch.logits, scratch.gradients, scratch.candidates);
  for (int i = 0; i < map.cells; ++i) map.dlogits.set_scalar(scratch.pixels[i], 0, scratch.gradients[i]);
  return loss;
}

void run(const Call& call) {
  const Map map(call);
  const int images = map.logits.shape.n;
  auto* const losses = static_cast<double*>(call.workspace);
#pragma omp parallel for schedule(static) if (map.logits.shape.size() > 4096)
  for (int image = 0; image < images; ++image) {
    auto* const workspace = reinterpret_cast<std::uint64_t*>(losses + images) + image * Scratch::words(map);
    with_best_vectors([&](auto) { losses[image] = score_image(map, image, {map, workspace}); });
  }
  *call.outputs[0].as<float>() = static_cast<float>(std::accumulate(losses, losses + images, 0.0));
}

Kernel prepare(const Call& call, Context&) {
  const Map map(call);
  return {run, map.logits.shape.n * (sizeof(double) + Scratch::words(map) * sizeof(std::uint64_t))};
}

const bool registered = Kernels::add(
    {op::MilLoss::kName, "select", [](const Call& call) { return !call.has_epilogue(); }, prepare});

}  // namespace
}  // namespace gyrus::cpu
