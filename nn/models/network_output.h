#pragma once

#include "nn/graph.h"

namespace gyrus {

// Both (N, [D,] H, W, outputs). A flip logit says how likely the label is to disagree with the prediction.
// Most networks have none.
struct NetworkOutput {
  Tensor logits, flip_logits;
};

}  // namespace gyrus
