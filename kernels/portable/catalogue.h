#pragma once

#include "kernels/portable/adam.h"
#include "kernels/portable/crop.h"
#include "kernels/portable/draw_crops.h"
#include "kernels/portable/elementwise.h"
#include "kernels/portable/logits.h"
#include "kernels/portable/losses.h"
#include "kernels/portable/movement.h"
#include "kernels/portable/norm.h"
#include "kernels/portable/resample.h"
#include "kernels/portable/softmax_pixel_loss.h"
#include "kernels/portable/taps.h"

// Every back end registers the ops of both lists.
namespace gyrus::portable {

// These write their first output through Result.
using OpsWithEpilogue =
    OpList<op::Add, op::AddBias, op::Norm, op::NormGradient, op::MaxPoolGradient, op::Upsample, op::SumTaps>;

using OpsWithoutEpilogue =
    OpList<op::BiasGradient, op::Relu, op::ReluGradient, op::NormStatistics, op::NormTrack, op::NormRecall,
           op::NormFold, op::MaxPool, op::AveragePool, op::AveragePoolGradient, op::UpsampleGradient, op::Pad,
           op::PadGradient, op::Concat, op::Slice, op::SliceGradient, op::Unfold, op::Fold, op::SpreadTaps,
           op::ReverseAxes, op::NormCorrect, op::PixelLoss, op::SoftmaxPixelLoss, op::SoftmaxLoss,
           op::UncertaintyLoss, op::Advance, op::Adam, op::DrawCrops, op::CropImages, op::CropTargets,
           op::AddLogits, op::MeanLogits>;

// Whether the op's body normalises its input when a call asks for that. None measures its output.
template <class Op>
inline constexpr bool kNormalisesInput = std::is_same_v<Op, op::Fold>;

inline bool accepts_with_epilogue(const Call& call) { return !call.fused.output_moments; }
inline bool accepts_without_epilogue(const Call& call) {
  return !call.fused.output_moments && !call.has_epilogue();
}

// How a back end registers an op's body. The one that normalises its input knows only batch norm and ReLU.
template <class Op, class Context>
Implementation<Context> implementation(bool (*accepts)(const Call&), Kernel (*prepare)(const Call&, Context&),
                                       DTypes precisions = Context::kUsualPrecisions) {
  return {.op = Op::kName,
          .name = "portable",
          .accepts = accepts,
          .prepare = prepare,
          .normalises = kNormalisesInput<Op>,
          .precisions = precisions,
          .instance_norm = !kNormalisesInput<Op>,
          .leaky_relu = !kNormalisesInput<Op>};
}

// The kernel that runs an op's portable body in precision T. `arguments` follow (call, measuring) in the
// launcher's constructor.
template <class Op, class T, class Launcher, class... Arguments>
Kernel make_kernel(const Call& call, Arguments... arguments) {
  Launcher measure(call, true, arguments...);
  run<T>(call.as<Op>(), call, measure);
  return {[=](const Call& bound) {
            Launcher launcher(bound, false, arguments...);
            run<T>(bound.as<Op>(), bound, launcher);
          },
          measure.workspace_bytes()};
}

}  // namespace gyrus::portable
