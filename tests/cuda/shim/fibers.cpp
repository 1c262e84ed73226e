#include "tests/cuda/shim/fibers.h"

#include <sanitizer/asan_interface.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/error.h"

namespace gyrus::shim {
namespace {

constexpr unsigned kWarpSize = 32, kMostThreads = 1024, kMostGridRows = 65535;

enum class State : std::uint8_t { kReady, kAtBarrier, kAtShuffle, kFinished };

// For the compiler's own setjmp. swapcontext would make two system calls of every switch.
using Place = void* [5];

struct Fiber {
  Place place;
  State state;
  Offer offered;  // to the present shuffle
  std::array<std::byte, 128 << 10> stack;
};

std::array<Fiber, kMostThreads> fibers;
Place scheduler;
const std::function<void()>* current_kernel = nullptr;
std::array<Offer, kWarpSize> exchanged;

// AddressSanitizer would take each jump for the end of a stack.
[[gnu::noinline, gnu::no_sanitize_address]] void go_to(Place& place) { __builtin_longjmp(place, 1); }

[[gnu::noinline, gnu::no_sanitize_address]] void switch_from(Place& here, Place& there) {
  if (__builtin_setjmp(here) == 0) go_to(there);
}

void pause(State state) {
  Fiber& fiber = fibers[thread_index.x];
  fiber.state = state;
  switch_from(fiber.place, scheduler);
}

void serve() {
  while (true) {
    pause(State::kFinished);
    (*current_kernel)();
  }
}

// For a new fiber, and for one that an error left in the middle of a kernel.
[[gnu::noinline, gnu::no_sanitize_address]] void restart(unsigned thread) {
  static ucontext_t start;
  Fiber& fiber = fibers[thread];
  ASAN_UNPOISON_MEMORY_REGION(fiber.stack.data(), fiber.stack.size());
  getcontext(&start);
  start.uc_stack = {.ss_sp = fiber.stack.data(), .ss_size = fiber.stack.size()};
  makecontext(&start, serve, 0);
  thread_index.x = thread;
  if (__builtin_setjmp(scheduler) == 0) setcontext(&start);
}

unsigned in_order(unsigned turn, unsigned count) {
  return order == Order::kForward ? turn : count - 1 - turn;
}

// Until each lane has finished or waits for the block.
void run_warp(unsigned first, unsigned lanes) {
  const std::span warp(fibers.data() + first, lanes);
  while (true) {
    for (unsigned turn = 0; turn < lanes; ++turn) {
      thread_index.x = first + in_order(turn, lanes);
      Fiber& fiber = fibers[thread_index.x];
      if (fiber.state == State::kReady) switch_from(scheduler, fiber.place);
    }
    const auto shuffling = std::ranges::count(warp, State::kAtShuffle, &Fiber::state);
    if (shuffling == 0) return;
    if (shuffling != kWarpSize) throw Error("only {} lanes of a warp reached a shuffle", shuffling);
    for (unsigned lane = 0; lane < lanes; ++lane) {
      exchanged[lane] = warp[lane].offered;
      warp[lane].state = State::kReady;
    }
  }
}

void run_block(unsigned threads) {
  const std::span block(fibers.data(), threads);
  const unsigned warps = (threads + kWarpSize - 1) / kWarpSize;
  for (Fiber& fiber : block) fiber.state = State::kReady;
  while (true) {
    for (unsigned turn = 0; turn < warps; ++turn) {
      const unsigned first = in_order(turn, warps) * kWarpSize;
      run_warp(first, std::min(kWarpSize, threads - first));
    }
    const auto waiting = std::ranges::count(block, State::kAtBarrier, &Fiber::state);
    if (waiting == 0) return;
    if (waiting != threads) throw Error("only {} threads of a block reached a barrier", waiting);
    for (Fiber& fiber : block) fiber.state = State::kReady;
  }
}

}  // namespace

void run_grid(Index grid, int threads, const std::function<void()>& kernel) {
  if (grid.x < 1 || grid.y < 1 || grid.y > kMostGridRows || threads < 1 || threads > int{kMostThreads})
    throw Error("CUDA cannot launch {} x {} blocks of {} threads", grid.x, grid.y, threads);
  current_kernel = &kernel;
  block_size = {static_cast<unsigned>(threads), 1};
  for (unsigned thread = 0; thread < block_size.x; ++thread) {
    if (fibers[thread].state != State::kFinished) restart(thread);
  }
  for (unsigned turn = 0; turn < grid.x * grid.y; ++turn) {
    const unsigned block = in_order(turn, grid.x * grid.y);
    block_index = {block % grid.x, block / grid.x};
    run_block(block_size.x);
  }
}

void wait_for_block() { pause(State::kAtBarrier); }

const std::array<Offer, kWarpSize>& exchange_in_warp(const Offer& offer) {
  fibers[thread_index.x].offered = offer;
  pause(State::kAtShuffle);
  return exchanged;
}

}  // namespace gyrus::shim
