#pragma once

#include <span>

#include "kernels/device.h"

namespace gyrus::cuda {

// Hands launches to two streams in the order that Launch asks for. Of `streams`, fork() makes the side stream
// wait for the main one, join() does the reverse, and start(launch) queues a kernel on its own stream.
template <class Streams>
void enqueue(std::span<const Launch> launches, Streams& streams) {
  bool forked = false;
  for (const Launch& launch : launches) {
    // A capture may not wait for a stream that has not been forked from it.
    if (launch.joins && forked) {
      streams.join();
      forked = false;
    }
    if (launch.kernel.stream == Stream::kSide) {
      streams.fork();
      forked = true;
    }
    streams.start(launch);
  }
  if (forked) streams.join();
}

}  // namespace gyrus::cuda
