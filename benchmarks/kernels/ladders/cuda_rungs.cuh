#pragma once

#include "benchmarks/kernels/ladders/rungs.h"
#include "kernels/cuda/launch.cuh"
#include "kernels/portable/mil_cell.h"

// The lower rungs of the three ladders on a GPU.
namespace gyrus::cuda::rungs {

inline constexpr int kThreads = 128;

inline __device__ int thread_in_grid() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }

// Every thread of the block gets combine() of all their values.
template <class T, class Combine>
static __device__ T reduce_block(T value, Combine combine) {
  __shared__ T values[kThreads];
  __syncthreads();  // the last result may still be being read
  values[threadIdx.x] = value;
  for (unsigned half = kThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) values[threadIdx.x] = combine(values[threadIdx.x], values[threadIdx.x + half]);
  }
  __syncthreads();
  return values[0];
}

struct Sum {
  __device__ double operator()(double a, double b) const { return a + b; }
};
struct Larger {
  __device__ std::uint64_t operator()(std::uint64_t a, std::uint64_t b) const { return a > b ? a : b; }
};

// ---- The top-K MIL loss: K rounds, each of which finds the largest cell below the last one's ----

// With kTogether a block shares an image, and neighbouring threads read neighbouring cells. Without, each
// thread has an image to itself, and a batch of 32 keeps one warp of the whole GPU busy.
template <bool kTogether>
static __global__ void mil_by_rounds(portable::MilMap<float> map, double* losses) {
  const int image = kTogether ? static_cast<int>(blockIdx.x) : thread_in_grid();
  const int first = kTogether ? static_cast<int>(threadIdx.x) : 0, step = kTogether ? kThreads : 1;
  if (image >= map.logits.shape.n) return;
  const int k = map.top_k[image], pixels = map.logits.shape.h * map.logits.shape.w;
  for (int i = first; i < pixels; i += step) map.dlogits.set_scalar(image * pixels + i, 0, 0);
  if constexpr (kTogether) __syncthreads();

  const auto rank = [&](int i) {
    return std::uint64_t{map.cell(image, i).key()} << 32 | ~static_cast<unsigned>(i);
  };
  std::uint64_t threshold = ~std::uint64_t{0};
  for (int round = 0; round < k && round < map.cells; ++round) {
    std::uint64_t best = 0;
    for (int i = first; i < map.cells; i += step) best = rank(i) < threshold ? Larger()(best, rank(i)) : best;
    threshold = kTogether ? reduce_block(best, Larger()) : best;
  }
  double loss = 0;
  for (int i = first; i < map.cells; i += step)
    loss += map.score(map.cell(image, i), k, rank(i) >= threshold);
  if constexpr (kTogether) loss = reduce_block(loss, Sum());
  if (first == 0) losses[image] = loss;
}

static __global__ void add_losses(const double* losses, int images, float* total) {
  double sum = 0;
  for (int image = 0; image < images; ++image) sum += losses[image];
  *total = static_cast<float>(sum);
}

// The workspace holds a double for each image.
template <bool kTogether>
void mil_loss(const Call& call, const Queue& queue) {
  const int images = call.inputs[0].shape.n;
  auto* const losses = static_cast<double*>(call.workspace);
  launch(mil_by_rounds<kTogether>, dim3(kTogether ? images : divide_up(images, kThreads)), {kThreads}, queue,
         portable::MilMap<float>(call), losses);
  launch(add_losses, dim3(1), {1}, queue, losses, images, call.outputs[0].as<float>());
}

// ---- Batch normalisation's statistics, in two passes ----

// Without kTogether a thread has a channel: a warp's loads are adjacent, but there are only as many threads
// as channels. With it a block has one: many more threads, whose loads are a whole pixel apart.
template <bool kTogether>
static __global__ void statistics_by_channel(ladders::Statistics s) {
  const int channel = kTogether ? static_cast<int>(blockIdx.x) : thread_in_grid();
  const int first = kTogether ? static_cast<int>(threadIdx.x) : 0, step = kTogether ? kThreads : 1;
  if (channel >= s.channels) return;
  double sum = 0, squares = 0;
  for (int p = first; p < s.pixels; p += step) sum += s.at(p, channel);
  const double mean = (kTogether ? reduce_block(sum, Sum()) : sum) / s.pixels;
  for (int p = first; p < s.pixels; p += step)
    squares += (s.at(p, channel) - mean) * (s.at(p, channel) - mean);
  if constexpr (kTogether) squares = reduce_block(squares, Sum());
  if (first == 0) s.write(channel, mean, squares);
}

template <bool kTogether>
void statistics(const Call& call, const Queue& queue) {
  const int channels = call.inputs[0].shape.c;
  launch(statistics_by_channel<kTogether>, dim3(kTogether ? channels : divide_up(channels, kThreads)),
         {kThreads}, queue, ladders::Statistics(call));
}

// ---- Adam, with a thread for each parameter ----

enum class Formula : std::uint8_t { kFirst, kSecond, kWeight, kAll };

template <Formula kFormula>
static __global__ void apply_formula(ladders::AdamArrays a) {
  const int i = thread_in_grid();
  if (i >= a.count) return;
  if (kFormula == Formula::kFirst) a.update_first(i);
  if (kFormula == Formula::kSecond) a.update_second(i);
  if (kFormula == Formula::kWeight) a.update_weight(i);
  if (kFormula == Formula::kAll) a.update(i);
}

// A launch for each of the formulas.
template <Formula... kFormulas>
void adam(const Call& call, const Queue& queue) {
  const ladders::AdamArrays a(call);
  (launch(apply_formula<kFormulas>, dim3(divide_up<std::int64_t>(a.count, kThreads)), {kThreads}, queue, a),
   ...);
}

}  // namespace gyrus::cuda::rungs
