#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "kernels/device.h"
#include "nn/graph.h"
#include "nn/memory_plan.h"

namespace gyrus {

enum class Fusion : std::uint8_t { kOn, kOff };

// A graph made ready to run: fused, with its kernels prepared and its memory planned. Nothing is allocated
// until it is first used. The graph and the device must outlive it.
class Program {
 public:
  Program(Graph& graph, Device& device, Fusion fusion = Fusion::kOn);

  // Starts one run. Reading a tensor waits for it.
  void run();

  Device& device() const { return device_; }
  const MemoryPlan& plan() const { return plan_; }
  std::size_t arena_bytes() const { return plan_.bytes; }
  // Before the first use: run in the caller's memory of at least that size, whatever it holds.
  void borrow_arena(std::byte* memory) {
    arena_ = Memory(memory, [](std::byte*) {});
  }
  std::span<const Step> steps() const { return steps_; }
  // One step with its addresses, to run or time alone.
  Launch launch(std::size_t step);
  Operand bind(Tensor tensor);

  // For exposed and external tensors. Values are converted from and to the tensor's type.
  void write(Tensor tensor, std::span<const float> values);
  std::vector<float> read(Tensor tensor);
  void write_bytes(Tensor tensor, std::span<const std::byte> bytes);

 private:
  std::byte* arena();
  std::function<void()> sequence(std::size_t first, std::size_t end);

  Graph& graph_;
  Device& device_;
  std::vector<Step> steps_;  // those that depend on the parameters alone come first
  std::size_t constant_steps_ = 0;
  MemoryPlan plan_;
  Memory arena_;
  std::function<void()> refresh_constants_, run_;
  std::uint64_t parameter_version_ = 0;
};

}  // namespace gyrus
