#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>

// A CUDA block's threads as fibers. Each runs for as long as it can, so a missing barrier gives a wrong
// result in at least one of the two orders.
namespace gyrus::shim {

enum class Order : std::uint8_t { kForward, kBackward };  // of blocks, warps and lanes
inline Order order = Order::kForward;

struct Index {
  unsigned x = 0, y = 0;
};
inline Index thread_index, block_index, block_size;

inline int tickets[1024];  // for a cuda::Queue

// While this has a value, kernels and the libraries' calls are counted and not run.
inline std::optional<int> counted_kernels;
inline bool only_counts() { return counted_kernels && ++*counted_kernels > 0; }

// Throws for a launch that CUDA would refuse, and for a barrier or shuffle that some thread stays out of.
void run_grid(Index grid, int threads, const std::function<void()>& kernel);

// From inside a kernel.
void wait_for_block();
// Every lane offers some words, and gets those of all 32. They last until the warp's next exchange.
using Offer = std::array<std::uint32_t, 6>;
const std::array<Offer, 32>& exchange_in_warp(const Offer& offer);

}  // namespace gyrus::shim
