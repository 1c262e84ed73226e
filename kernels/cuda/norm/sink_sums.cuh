#pragma once

#include "kernels/cuda/norm/sinks.cuh"

// Adds up the threads' per-channel sums, for a sink's finish(). Each block writes a row of partial sums, and
// the rows are added in a fixed order: by a second launch, or by whichever block of the first ends last. A
// block learns that it is the last by drawing a "ticket", that is, by incrementing a counter atomically.
namespace gyrus::cuda {

enum class Finisher : std::uint8_t { kLastBlock, kSecondLaunch };

// How a kernel's blocks divide a tensor's sums: `rows` of them share each run of `width` channels.
struct SumShape {
  int rows, width, channels;

  // One block reads about 50 KB a microsecond, so leaving the rows to the last block pays only if they are
  // few.
  Finisher best_guess() const {
    return sizeof(float) * rows * 2 * width <= 144 << 10 ? Finisher::kLastBlock : Finisher::kSecondLaunch;
  }
  // The rows, after one more for norm.bwd's corrections.
  std::size_t workspace_bytes() const { return sizeof(float) * (1 + rows) * 2 * channels; }
};

struct Partials {
  float* values = nullptr;  // (rows, 2, channels); null if no sums are wanted
  int* tickets = nullptr;   // by run of channels, the blocks that have ended; null for a second launch
  int rows = 0, channels = 0;

  Partials() = default;
  Partials(const Call& call, const SumShape& shape, Finisher finisher, const Queue& queue)
      : values(static_cast<float*>(call.workspace) + 2 * shape.channels),
        tickets(finisher == Finisher::kLastBlock && shape.channels <= kTickets * shape.width ? queue.tickets
                                                                                             : nullptr),
        rows(shape.rows),
        channels(shape.channels) {}

  // Every thread of a block calls this at its end.
  template <class Sink>
  __device__ void add(const BlockSums<kVectorWidth, 2>& block, int row, const Sink& sink) const {
    if (values == nullptr) return;
    block.write_row(values + row * 2 * channels);
    if (tickets == nullptr || !is_last(tickets[block.first_channel / (block.columns * kVectorWidth)])) return;

    const int thread = static_cast<int>(threadIdx.x), row_step = static_cast<int>(blockDim.x) / block.columns;
    const int channel = block.first_channel + thread % block.columns * kVectorWidth;
    Sums sums = {0, 0};
#pragma unroll 4
    for (int other = thread / block.columns; other < (channel < channels ? rows : 0); other += row_step) {
      for (int k = 0; k < 2; ++k)
        sums[k] += portable::load<kVectorWidth>(values + (other * 2 + k) * channels + channel);
    }
    block.put(sums);
    block.for_each_total([&](int finished, const float* totals) { sink.finish(finished, totals); });
  }

  // The host calls this after the kernel's launch.
  template <class Sink>
  void finish(const Sink& sink, const Queue& queue) const {
    if (values != nullptr && tickets == nullptr)
      finish_sums<2>(values, rows, channels, queue, FinishOf<Sink>{sink});
  }

  template <class Sink>
  struct FinishOf {
    Sink sink;
    __device__ void operator()(int channel, const float* totals) const { sink.finish(channel, totals); }
  };

 private:
  // The fences make every block's row visible to the one that draws the last ticket.
  __device__ bool is_last(int& counter) const {
    __threadfence();
    __syncthreads();
    const bool drew_last = threadIdx.x == 0 && atomicAdd(&counter, 1) == rows - 1;
    if (drew_last) counter = 0;  // for the next kernel
    __threadfence();
    return __syncthreads_or(drew_last) != 0;
  }
};

// The kernel that `make(finisher)` gives for the better guess. The other becomes an engine to try.
template <class Make>
Kernel with_either_finisher(const SumShape& shape, Context& context, const Make& make) {
  const auto named = [&](Finisher finisher) {
    return Kernel{make(finisher), shape.workspace_bytes(),
                  finisher == Finisher::kLastBlock ? "last block" : "second launch"};
  };
  const bool guesses_last = shape.best_guess() == Finisher::kLastBlock;
  Kernel other = named(guesses_last ? Finisher::kSecondLaunch : Finisher::kLastBlock);
  context.other_engines.push_back({other.engine, [other] { return other; }});
  return named(shape.best_guess());
}

}  // namespace gyrus::cuda
