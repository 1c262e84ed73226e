#pragma once

#include <cmath>

#include <gyrus/ops.h>

// A new op, y = x / (1 + exp(-beta x)). Nothing in the library names it.
namespace example {

// An op is a name and its settings. Its gradient is an op too.
struct Swish {  // x -> y
  static constexpr std::string_view kName = "swish.fwd";
  float beta = 1;

  // GYRUS_HD compiles a function for the host and for a GPU, so both kernels share the maths.
  GYRUS_HD float operator()(float x) const { return x / (1 + expf(-beta * x)); }
};

struct SwishGradient {  // x, dy -> dx
  static constexpr std::string_view kName = "swish.bwd";
  float beta = 1;

  GYRUS_HD float operator()(float x, float dy) const {
    const float gate = 1 / (1 + expf(-beta * x));
    return dy * gate * (1 + beta * x * (1 - gate));
  }
};

// What a model calls. It records the op, with the rule that autograd will use to record its gradient.
inline gyrus::Tensor swish(gyrus::Tensor x, float beta) {
  const auto gradient = [=](const gyrus::Node&, gyrus::Tensor dy) {
    return std::vector{x.graph().record(SwishGradient{beta}, {x, dy}, {like(x)})};
  };
  return x.graph().record(Swish{beta}, {x}, {like(x)}, {.gradient = gradient});
}

// The calls that our kernels can run. Fusion asks before it attaches a ReLU or hands a kernel a view.
inline bool is_plain(const gyrus::Call& call) {
  return call.precision() == gyrus::DType::kF32 && call.is_dense() && !call.has_epilogue();
}

}  // namespace example
