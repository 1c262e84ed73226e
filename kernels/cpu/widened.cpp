#include "kernels/cpu/widened.h"

#include "kernels/bfloat16.h"

namespace gyrus::cpu {
namespace {

template <class From, class To>
void convert(const Operand& source, const Operand& target) {
  if (source.type == target.type) return;
  const int channels = source.shape.c;
#pragma omp parallel for schedule(static) if (source.shape.size() > 4096)
  for (std::int64_t pixel = 0; pixel < source.shape.pixels(); ++pixel) {
    const From* const from = source.as<From>() + pixel * source.pitch;
    To* const to = target.as<To>() + pixel * target.pitch;
    for (int c = 0; c < channels; ++c) to[c] = static_cast<To>(from[c]);
  }
}

// The copies come first in the workspace, and take `bytes` of it.
struct WideCall {
  Call call;
  std::size_t bytes = 0;

  explicit WideCall(const Call& narrow) : call(narrow) {
    for (Operand& input : call.inputs) place(input);
    for (Operand& output : call.outputs) place(output);
    place(call.fused.addend);
    call.workspace = next_free();
  }

 private:
  void* next_free() const {
    return call.workspace == nullptr ? nullptr : static_cast<std::byte*>(call.workspace) + bytes;
  }
  void place(Operand& operand) {
    if (operand.type != DType::kBF16) return;
    operand = {DType::kF32, operand.shape, operand.shape.c, 0, next_free()};
    bytes += round_up<std::size_t>(operand.bytes(), 256);
  }
};

}  // namespace

Call widened(const Call& call) { return WideCall(call).call; }

Kernel with_rounding(const Call& call, const Kernel& fp32_kernel) {
  const auto run = [run_in_fp32 = fp32_kernel.run](const Call& bound) {
    const Call wide = widened(bound);
    // Outputs too, which an op may update in place.
    const std::vector<Operand> narrow_operands = bound.operands(), wide_operands = wide.operands();
    for (std::size_t i = 0; i < wide_operands.size(); ++i)
      convert<BFloat16, float>(narrow_operands[i], wide_operands[i]);
    run_in_fp32(wide);
    for (std::size_t i = 0; i < wide.outputs.size(); ++i)
      convert<float, BFloat16>(wide.outputs[i], bound.outputs[i]);
  };
  return {run, WideCall(call).bytes + fp32_kernel.workspace_bytes, fp32_kernel.engine + " in fp32"};
}

}  // namespace gyrus::cpu
