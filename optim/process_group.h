#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>

#include "nn/arrays.h"

namespace gyrus {

// A flat array in a device's memory.
struct Buffer {
  std::byte* data;
  std::size_t count;
  DType type;

  std::size_t bytes() const { return count * size_of(type); }
};

// All-reduce: replaces buffers by their means over a process group, while the device goes on with other work.
// Every rank must start the same sizes in the same order. On a GPU the calls only queue work, so a graph can
// capture them.
class Averager {
 public:
  virtual ~Averager() = default;

  // Starts after all the work that is already queued on the side stream.
  virtual void start(const Buffer& buffer) = 0;
  // Called between kernels, for a library that moves data only while it is being called.
  virtual void make_progress() {}
  // Later work on the main stream sees the means.
  virtual void finish() = 0;
};

// The processes that train one model together, each known by its rank. This base class is a group of one.
// Every rank must make the same calls in the same order.
class ProcessGroup {
 public:
  virtual ~ProcessGroup() = default;

  int rank = 0, size = 1;
  int local_rank = 0, local_size = 1;  // on this machine
  std::unique_ptr<Averager> averager;  // null in a process group of one

  // Only rank 0 reads and writes the run's folder, and scores.
  bool leads() const { return rank == 0; }

  // Gives every rank the bytes of rank 0.
  virtual void broadcast(std::span<std::byte> /*bytes*/) {}
  // The largest of the ranks' values.
  virtual int largest(int value) { return value; }
  // Ends this process's part. If any one rank gives a status other than 0, all ranks are ended.
  virtual void leave(int /*status*/) {}

  bool any(bool condition) { return largest(condition ? 1 : 0) != 0; }
  void wait_for_all() { largest(0); }

  // Broadcasts rank 0's plain value, string or vector.
  template <class Value>
  Value from_leader(Value value) {
    if constexpr (std::is_trivially_copyable_v<Value>) {
      broadcast(std::as_writable_bytes(std::span(&value, 1)));
    } else {
      value.resize(from_leader(value.size()));
      broadcast(std::as_writable_bytes(std::span(value)));
    }
    return value;
  }
  Arrays from_leader(Arrays arrays);
};

inline ProcessGroup& single_process() {
  static ProcessGroup group;
  return group;
}

}  // namespace gyrus
