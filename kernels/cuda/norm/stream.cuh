#pragma once

#include "kernels/cuda/norm/sink_sums.cuh"

// Passes over a 16-bit tensor in memory. They are bound by its bandwidth, and reach that only with many loads
// in flight: a thread starts all the loads of several pixels before it uses the first.
namespace gyrus::cuda {

inline constexpr int kPixelsInFlight = 4;

// A pass that starts where the kernel before it ended finds that part of the tensor still in the L2 cache.
enum class Direction : std::uint8_t { kForward, kBackward };

template <class T, class Sink>
static __global__ void __launch_bounds__(kTileThreads, 2)
    stream_kernel(View<T> source, Tiling tiling, Direction direction, Sink sink, Partials partials) {
  wait_for_earlier_kernel();
  const int channel = tiling.pack() * kVectorWidth, pixels = source.shape.pixels();
  Sums sums = {0, 0};
  if (channel < source.shape.c) {
    const auto constants = sink.prepare(channel);
    for (int first = tiling.first_pixel(); first < pixels; first += kPixelsInFlight * tiling.pixel_step()) {
      int pixel[kPixelsInFlight];
      Vector values[kPixelsInFlight];
      decltype(sink.fetch(0, 0)) fetched[kPixelsInFlight];
#pragma unroll
      for (int i = 0; i < kPixelsInFlight; ++i) {
        const int turn = first + i * tiling.pixel_step();
        pixel[i] = turn >= pixels ? -1 : direction == Direction::kForward ? turn : pixels - 1 - turn;
        values[i] = fetch(source, pixel[i], channel);
        fetched[i] = sink.fetch(pixel[i], channel);
      }
#pragma unroll
      for (int i = 0; i < kPixelsInFlight; ++i) {
        if (pixel[i] >= 0) sink.take(constants, fetched[i], widen<T>(values[i]), pixel[i], channel, sums);
      }
    }
  }
  if constexpr (Sink::kSums) {
    alignas(16) __shared__ float by_thread[2 * kTileThreads * kVectorWidth];
    const BlockSums<kVectorWidth, 2> block{by_thread, tiling.columns, tiling.first_pack() * kVectorWidth,
                                           source.shape.c};
    block.put(sums);
    partials.add(block, static_cast<int>(blockIdx.x), sink);
  }
}

// Blocks that sum cover few channels and many pixels, which leaves fewer partial sums to add up afterwards.
inline Tiling stream_tiling(const Shape& shape, bool sums) {
  return {divide_up(shape.pixels(), kPixelsInFlight), shape.c / kVectorWidth, sums ? 16 : kTileThreads,
          (sums ? 2 : 4) * kMultiprocessors};
}

inline SumShape stream_sums(const Shape& shape) {
  const Tiling tiling = stream_tiling(shape, true);
  return {tiling.pixel_blocks, tiling.columns * kVectorWidth, shape.c};
}

template <class T, class Sink>
void stream(const View<T>& source, Direction direction, const Sink& sink, const Partials& partials,
            const Queue& queue) {
  const Tiling tiling = stream_tiling(source.shape, Sink::kSums);
  launch(stream_kernel<T, Sink>, tiling.grid(), tiling.block(), queue, source, tiling, direction, sink,
         partials);
  if constexpr (Sink::kSums) partials.finish(sink, queue);
}

// A call of norm.bwd or of conv.dgrad_norm, whose first pass is the caller's to run.
template <class T>
class NormGradientCall {
  using Op = op::NormGradient;

 public:
  // A dy that is not in memory cannot be read a second time, so the first pass then writes dx.
  NormGradientCall(const Call& call, const Op& settings, bool dy_is_in_memory)
      : call_(call),
        has_y_(call.inputs[Op::kY]),
        regates_(settings.has_activation() && !has_y_),
        writes_dx_first_(call.outputs[Op::kDeferredOut] || (!dy_is_in_memory && !has_y_)) {}

  GradientSumSink<T> first_pass(const Operand& conv_addend = {}) const {
    return {.norm = NormParameters::of_norm(call_),
            .x = View<T>(call_.inputs[Op::kX]),
            .y_or_addend = View<T>(writes_dx_first_ ? call_.fused.addend : call_.inputs[Op::kY]),
            .gated = View<T>(call_.outputs[Op::kGatedDy]),
            .dx = View<T>(writes_dx_first_ ? call_.outputs[Op::kDx] : Operand()),
            .conv_addend = View<T>(conv_addend),
            .regates = regates_,
            .target = {call_, corrections()}};
  }

  void run_second_pass(Direction direction, const Queue& queue) const {
    if (call_.outputs[Op::kDeferredOut]) return;
    const Operand &x = call_.inputs[Op::kX], &dx = call_.outputs[Op::kDx];
    const Operand& source = writes_dx_first_ ? dx
                            : has_y_         ? call_.outputs[Op::kGatedDy]
                                             : call_.inputs[Op::kDy];
    const CorrectionSink<T> sink{.norm = NormParameters::of_norm(call_),
                                 .corrections = corrections(),
                                 .x = View<T>(x),
                                 .addend = View<T>(writes_dx_first_ ? Operand() : call_.fused.addend),
                                 .dx = View<T>(dx),
                                 .regates = regates_ && !writes_dx_first_,
                                 .is_scaled = writes_dx_first_};
    stream(View<T>(source), direction, sink, {}, queue);
  }

 private:
  // Where the correction is written: to its output if it is deferred, or else to the start of the workspace.
  View<float> corrections() const {
    if (const Operand& deferred = call_.outputs[Op::kDeferredOut]) return View<float>(deferred);
    const int channels = call_.inputs[Op::kX].shape.c;
    return View<float>({DType::kF32, {1, 1, op::kCorrectionCount, channels}, channels, 0, call_.workspace});
  }

  const Call& call_;
  bool has_y_, regates_, writes_dx_first_;
};

}  // namespace gyrus::cuda
