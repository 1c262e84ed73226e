#pragma once

#include <cmath>

#include "base/host_device.h"

namespace gyrus::portable {

// The sigmoid of a logit z, and its binary cross-entropy against a target t. Both come from e = exp(-|z|),
// which cannot overflow:
//
//   p = 1 / (1 + e) for z >= 0, and e / (1 + e) below
//   loss = max(z, 0) - z t + log(1 + e)
class Logistic {
 public:
  GYRUS_HD explicit Logistic(float logit) : logit_(logit), tail_(expf(-fabsf(logit))) {}

  GYRUS_HD float probability() const { return (logit_ >= 0 ? 1 : tail_) / (1 + tail_); }
  // The derivative of the probability.
  GYRUS_HD float slope() const { return tail_ / ((1 + tail_) * (1 + tail_)); }
  GYRUS_HD float loss(float target) const {
    return (logit_ > 0 ? logit_ : 0) - logit_ * target + log1pf(tail_);
  }
  GYRUS_HD float loss_gradient(float target) const { return probability() - target; }

 private:
  float logit_, tail_;
};

}  // namespace gyrus::portable
