#pragma once

#include <string_view>

// The losses, described as in kernels/ops.h. Each writes its gradient along with its value, which is one
// float. Each also has a last input, [StepState], by whose loss scale it multiplies the gradient.
namespace gyrus::op {

// logits, targets -> loss, dlogits. With p the sigmoid of each logit, and t its target:
//   loss = mean binary cross-entropy + dice_weight * mean over channels of 1 - Dice
//   Dice = (2 sum(p t) + 1) / (sum(p + t) + 1), with sums over the whole batch
// A negative target leaves its element out.
struct PixelLoss {
  static constexpr std::string_view kName = "loss.pixel";
  float dice_weight = 0;
};
// logits, targets -> loss, dlogits. With p the softmax over a pixel's channels, and t its targets:
//   loss = mean over pixels of -sum(t log p) + dice_weight * mean over the channels after the first of 1 -
//   Dice
// Channel 0 is the background. A pixel whose targets are negative is left out.
struct SoftmaxPixelLoss {
  static constexpr std::string_view kName = "loss.softmax_pixel";
  float dice_weight = 0;
};
// logits (n, 1, 1, classes), each sample's class (n, 1, 1, 1) as int32 -> loss, dlogits. Mean cross-entropy.
struct SoftmaxLoss {
  static constexpr std::string_view kName = "loss.softmax";
};
// logits, flip logits, targets -> loss, dlogits, dflip. The mean label-uncertainty loss; targets as above.
struct UncertaintyLoss {
  static constexpr std::string_view kName = "loss.uncertainty";
};
// Multiple-instance learning (MIL), for images that have a label but no mask.
// logits (n, h, w, 1), K per image (n, 1, 1, 1) as int32 -> loss, dlogits
// The cells are the maxima of the whole `pool` x `pool` squares of a map. An image's K largest cells have
// target 1 and the others 0; ties go to the lower index, in a square and among cells. The loss is `weight`
// times the log-losses summed over cells and averaged over images. A negative K leaves its image out.
struct MilLoss {
  static constexpr std::string_view kName = "loss.mil";
  int pool = 1;
  float weight = 1;
};

}  // namespace gyrus::op
