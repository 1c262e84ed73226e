// The lower rungs of the matrix product and of the convolution on the CPU. All use one thread and the
// baseline instruction set.
#include <algorithm>

#include "benchmarks/kernels/ladders/product_rungs.h"
#include "kernels/cpu/cpu_device.h"

namespace gyrus::cpu {
namespace {

using Product = ladders::Product<float>;

// Each addition waits for the one before it.
float dot(const float* a, const float* b, int count) {
  float sum = 0;
  for (int i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

// The compiler may now reorder the additions, and so keeps four sums in one vector.
float dot_in_vectors(const float* a, const float* b, int count) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

// One output at a time, as the definition has it.
template <float (*kDot)(const float*, const float*, int)>
void by_output(const Call& call) {
  const Product p(call);
  const int inputs = p.x.shape.c;
  for (int pixel = 0; pixel < p.pixels; ++pixel) {
    std::fill_n(p.y.address(pixel, 0), p.outputs, 0.0F);
    for (int tap = 0; tap < p.taps; ++tap) {
      const float* const x = p.under_tap(pixel, tap);
      for (int output = 0; x != nullptr && output < p.outputs; ++output)
        *p.y.address(pixel, output) += kDot(x, p.filter(output) + tap * inputs, inputs);
    }
  }
}

constexpr int kTilePixels = 4, kTileOutputs = 8;

// A tile of outputs in registers: 12 numbers are loaded for 32 products, where a dot product loads 64.
// `patches` is (pixel, term) and `filters` is (term, output).
void multiply_tile(const Product& p, const float* patches, const float* filters, int pixel, int output) {
  using Row = portable::Pack<kTileOutputs / 2>;
  Row sums[kTilePixels][2] = {{0, 0}, {0, 0}, {0, 0}, {0, 0}};
  for (int term = 0; term < p.terms; ++term, filters += kTileOutputs) {
    const Row left = portable::load<kTileOutputs / 2>(filters),
              right = portable::load<kTileOutputs / 2>(filters + kTileOutputs / 2);
#pragma GCC unroll 4
    for (int i = 0; i < kTilePixels; ++i) {
      sums[i][0] += left * patches[i * p.terms + term];
      sums[i][1] += right * patches[i * p.terms + term];
    }
  }
  for (int i = 0; i < kTilePixels; ++i) {
    for (int j = 0; j < kTileOutputs; ++j) p.write(pixel + i, output + j, sums[i][j / 4].lane[j % 4]);
  }
}

// Both matrices are first copied into the order in which a tile reads them. For a convolution that copy is
// "im2col": it makes the patches, padding included.
void by_tile(const Call& call) {
  const Product p(call);
  const int inputs = p.x.shape.c;
  std::vector<float> filters(round_up(p.outputs, kTileOutputs) * p.terms), patches(kTilePixels * p.terms);
  for (int i = 0; i < std::ssize(filters); ++i)
    filters[i] =
        p.weight(i / (kTileOutputs * p.terms) * kTileOutputs + i % kTileOutputs, i / kTileOutputs % p.terms);

  for (int pixel = 0; pixel < p.pixels; pixel += kTilePixels) {
    for (int i = 0; i < kTilePixels * p.taps; ++i) {
      const float* const x = p.under_tap(std::min(pixel + i / p.taps, p.pixels - 1), i % p.taps);
      x != nullptr ? std::copy_n(x, inputs, &patches[i * inputs])
                   : std::fill_n(&patches[i * inputs], inputs, 0.0F);
    }
    for (int output = 0; output < p.outputs; output += kTileOutputs)
      multiply_tile(p, patches.data(), &filters[output * p.terms], pixel, output);
  }
}

template <void (*kRun)(const Call&)>
bool add_to_both(std::string_view name) {
  const auto prepare = [](const Call&, Context&) { return Kernel{kRun}; };
  return Kernels::add({op::Linear::kName, name, ladders::suits_rungs, prepare, ladders::kRungPriority}) &&
         Kernels::add({op::Conv::kName, name, ladders::suits_rungs, prepare, ladders::kRungPriority});
}

const bool products_registered = add_to_both<by_output<dot>>("rung1_by_output") &&
                                 add_to_both<by_output<dot_in_vectors>>("rung2_vectors") &&
                                 add_to_both<by_tile>("rung3_register_tiles");

}  // namespace
}  // namespace gyrus::cpu
