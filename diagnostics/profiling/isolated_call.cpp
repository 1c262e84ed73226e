#include "diagnostics/profiling/isolated_call.h"

#include <algorithm>

#include "nn/lowering.h"

namespace gyrus {
namespace {

constexpr std::size_t kMarginBytes = 4096;

}  // namespace

IsolatedCall::IsolatedCall(Program& program, std::size_t step)
    : program_(program), node_(*program.steps()[step].node) {
  for (const auto& tensors : {node_.reads(), node_.writes()}) {
    for (const Tensor tensor : tensors) {
      const Operand whole = program.bind(Tensor(root_of(tensor)));
      const auto known = std::ranges::find(buffers_, whole.as<std::byte>(), &Buffer::original);
      Buffer& buffer =
          known != buffers_.end() ? *known : buffers_.emplace_back(Buffer{whole.as<std::byte>()});
      if (buffer.bytes >= whole.bytes() + kMarginBytes) continue;
      buffer.bytes = whole.bytes() + kMarginBytes;
      buffer.memory = device().allocate(buffer.bytes);
      device().copy_within(buffer.memory.get(), buffer.original, whole.bytes());
    }
  }
  device().synchronize();
  call_ = to_call(node_, [this](Tensor tensor) { return operand(tensor); });
}

Operand IsolatedCall::operand(Tensor tensor) const {
  Operand copy = program_.bind(tensor);
  const std::size_t offset = copy.offset * size_of(copy.type);
  copy.data =
      std::ranges::find(buffers_, copy.as<std::byte>() - offset, &Buffer::original)->memory.get() + offset;
  return copy;
}

Launch IsolatedCall::launch(const Kernel& kernel) {
  workspace_ = device().copy_of<std::byte>(std::vector(kernel.workspace_bytes, std::byte{0xFF}));
  Launch launch{kernel, call_};
  launch.call.workspace = workspace_.get();
  return launch;
}

IsolatedCall Stepper::isolate(std::size_t step) {
  std::vector<Launch> launches;
  for (; next_ != step; next_ = (next_ + 1) % program_.steps().size())
    launches.push_back(program_.launch(next_));
  program_.device().time_each(launches);
  return {program_, step};
}

}  // namespace gyrus
