#pragma once

#include <any>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/attachments.h"
#include "kernels/shape.h"

namespace gyrus {

// A tensor as a kernel sees it. It may be a view: some of the channels of a wider buffer. Channel c of pixel
// p is at data[p * pitch + c]. An optional operand that is absent converts to false.
struct Operand {
  DType type = DType::kF32;
  Shape shape;
  int pitch = 0;         // elements from one pixel to the next
  int offset = 0;        // of the first channel in that buffer, which starts on 64 bytes
  void* data = nullptr;  // the first channel; null until memory has been planned

  explicit operator bool() const { return shape.c > 0; }
  bool is_dense() const { return pitch == shape.c; }
  std::size_t bytes() const { return static_cast<std::size_t>(shape.size()) * size_of(type); }
  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

// One use of an op. kernels/ops.h gives each op's settings and operands.
struct Call {
  std::string_view op;
  std::any settings;
  std::vector<Operand> inputs, outputs;
  Attachments<Operand> fused{};
  void* workspace = nullptr;  // scratch memory, of the size that the kernel asked for

  template <class Op>
  const Op& as() const {
    return std::any_cast<const Op&>(settings);
  }

  bool has_epilogue() const { return fused.has_epilogue(); }
  bool has_norm() const { return fused.has_norm(); }

  // All that are present, the attached ones included.
  std::vector<Operand> operands() const {
    std::vector<Operand> present = inputs;
    present.insert(present.end(), outputs.begin(), outputs.end());
    for (const Operand* operand : fused.reads()) present.push_back(*operand);
    for (const Operand* operand : fused.writes()) present.push_back(*operand);
    std::erase_if(present, [](const Operand& operand) { return !operand; });
    return present;
  }

  bool is_dense() const {
    for (const Operand& operand : operands()) {
      if (!operand.is_dense()) return false;
    }
    return true;
  }

  // The 16-bit type if any operand has it, else fp32.
  DType precision() const {
    for (const Operand& operand : operands()) {
      if (size_of(operand.type) == 2) return operand.type;
    }
    return DType::kF32;
  }
};

// A GPU has two queues of work. A kernel on the side stream may still be running while later kernels on the
// main stream start.
enum class Stream : std::uint8_t { kMain, kSide };

// An implementation made ready for one call's shapes. Running it allocates nothing.
struct Kernel {
  std::function<void(const Call&)> run;
  std::size_t workspace_bytes = 0;
  std::string engine;  // what a library chose, for people to read
  Stream stream = Stream::kMain;
};

}  // namespace gyrus
