#include "nn/ops.h"

namespace gyrus {
namespace {

// Unfolding and folding are each other's gradient.
template <class Op, class Reverse>
Tensor record_windows(Tensor x, Shape output, int step) {
  if (x.shape().d != 1) throw Error("{}: takes 2D images, and {} has depth", Op::kName, to_string(x.shape()));
  const auto gradient = [=](const Node&, Tensor dy) {
    return std::vector{x.graph().record(Reverse{step}, {dy}, {like(x)})};
  };
  return x.graph().record(Op{step}, {x}, {like(x, output)}, {gradient});
}

}  // namespace

Tensor pad_by_replication(Tensor x, int margin) {
  const Shape& in = x.shape();
  const auto gradient = [=](const Node&, Tensor dy) {
    return std::vector{x.graph().record(op::PadGradient{margin}, {dy}, {like(x)})};
  };
  return x.graph().record(op::Pad{margin}, {x},
                          {like(x, in.with_plane(in.h + 2 * margin, in.w + 2 * margin))}, {gradient});
}

Tensor concat(Tensor a, Tensor b) {
  const int first = a.shape().c, second = b.shape().c;
  require_shapes(a.shape().with_channels(second) == b.shape() && a.type() == b.type(), op::Concat::kName, a,
                 b, "only their channels may differ");
  const auto gradient = [=](const Node&, Tensor dy) {
    return std::vector{slice_channels(dy, 0, first), slice_channels(dy, first, second)};
  };
  return a.graph().record(op::Concat{}, {a, b}, {like(a, a.shape().with_channels(first + second))},
                          {gradient});
}

Tensor slice_channels(Tensor x, int first, int count) {
  if (first < 0 || first + count > x.shape().c) {
    throw Error("{}: {} has no channels {} to {}", op::Slice::kName, to_string(x.shape()), first,
                first + count - 1);
  }
  const auto gradient = [=](const Node&, Tensor dy) {
    return std::vector{x.graph().record(op::SliceGradient{first}, {dy}, {like(x)})};
  };
  return x.graph().record(op::Slice{first}, {x}, {like(x, x.shape().with_channels(count))}, {gradient});
}

Tensor unfold_channels(Tensor x, int window, int step) {
  const Shape& in = x.shape();
  if (window > in.c || (in.c - window) % step != 0) {
    throw Error("{}: windows of {} channels, {} apart, do not tile {}", op::Unfold::kName, window, step,
                to_string(in));
  }
  return record_windows<op::Unfold, op::Fold>(x, {in.n * ((in.c - window) / step + 1), in.h, in.w, window},
                                              step);
}

Tensor stack_channels(Tensor x, int windows) {
  const Shape& in = x.shape();
  if (in.n % windows != 0)
    throw Error("{}: {} is not in groups of {}", op::Fold::kName, to_string(in), windows);
  return record_windows<op::Fold, op::Unfold>(x, {in.n / windows, in.h, in.w, in.c * windows}, in.c);
}

}  // namespace gyrus
