#pragma once

#include <vector>

#include "nn/program.h"

namespace gyrus {

// One step of a program on copies of its operands, so that any kernel can run it any number of times. Views
// stay views, and operands that share memory in the program share it here.
class IsolatedCall {
 public:
  // A copy of the whole of a tensor, or of the wider one that it is a view of, and a margin after it.
  struct Buffer {
    const std::byte* original;
    std::size_t bytes;
    Memory memory;
  };

  IsolatedCall(Program& program, std::size_t step);

  Device& device() const { return program_.device(); }
  const Node& node() const { return node_; }
  const Call& call() const { return call_; }
  const std::vector<Buffer>& buffers() const { return buffers_; }
  Operand operand(Tensor tensor) const;

  // Valid until the next one is asked for. Its workspace starts out as NaN.
  Launch launch(const Kernel& kernel);

 private:
  Program& program_;
  const Node& node_;
  std::vector<Buffer> buffers_;
  Call call_;
  Memory workspace_;
};

// Runs a program step by step, so that each call can be isolated with the data that it really meets.
class Stepper {
 public:
  explicit Stepper(Program& program) : program_(program) {}

  // A step that has been passed is met in the program's next run.
  IsolatedCall isolate(std::size_t step);

 private:
  Program& program_;
  std::size_t next_ = 0;
};

}  // namespace gyrus
