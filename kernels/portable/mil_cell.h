#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/ops.h"
#include "kernels/portable/gradient_scale.h"
#include "kernels/portable/logistic.h"
#include "kernels/portable/view.h"

// What the back ends' MIL kernels share. They differ only in how they select the K largest cells.
namespace gyrus::portable {

struct MilCell {
  float logit;
  int pixel;  // where the maximum lies

  // An integer that sorts in the same order as the logits, so that cells can be selected by their bits.
  GYRUS_HD std::uint32_t key() const {
    const float value = logit + 0.0F;  // -0 ties with +0
    std::uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return (bits >> 31) != 0 ? ~bits : bits | 0x80000000U;
  }
};

template <class T>
struct MilMap {
  View<T> logits, dlogits;
  const std::int32_t* top_k;
  op::MilLoss settings;
  int columns, cells;  // of one image
  float share;         // of one cell in the loss
  GradientScale scale;

  explicit MilMap(const Call& call)
      : logits(call.inputs[0]),
        dlogits(call.outputs[1]),
        top_k(call.inputs[1].as<std::int32_t>()),
        settings(call.as<op::MilLoss>()),
        columns(logits.shape.w / settings.pool),
        cells(logits.shape.h / settings.pool * columns),
        share(settings.weight / static_cast<float>(logits.shape.n)),
        scale(call.inputs.at(2)) {}

  GYRUS_HD MilCell cell(int image, int index) const {
    const int pool = settings.pool;
    const int corner = pool == 1 ? image * cells + index
                                 : logits.pixel(image, index / columns * pool, index % columns * pool);
    MilCell best{logits.scalar(corner, 0), corner};
    for (int y = 0; y < pool; ++y) {
      for (int x = y == 0 ? 1 : 0; x < pool; ++x) {
        const int pixel = corner + y * logits.shape.w + x;
        const float logit = logits.scalar(pixel, 0);
        if (logit > best.logit || logit != logit)
          best = {logit, pixel};  // NOLINT(misc-redundant-expression): NaN
      }
    }
    return best;
  }

  // Writes the cell's gradient at its maximum and returns its part of the loss.
  GYRUS_HD float score(const MilCell& pooled, int k, bool selected) const {
    const bool counts = k >= 0;
    const Logistic z(pooled.logit);
    const float target = selected ? 1 : 0;
    dlogits.set_scalar(pooled.pixel, 0, counts ? scale(z.loss_gradient(target) * share) : 0);
    return counts ? z.loss(target) * share : 0;
  }
};

}  // namespace gyrus::portable
