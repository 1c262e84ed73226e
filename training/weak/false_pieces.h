#pragma once

#include <span>
#include <vector>

#include "data/sampling/resident.h"

namespace gyrus {

// A model that has seen few contours marks more stray pieces of healthy tissue. The slice labels show how
// large those get, and so what post-processing should remove.
class FalsePieces {
 public:
  // The limit stays well under every lesion of the examples that are fully drawn.
  explicit FalsePieces(std::span<const Example> examples);

  // Judges each piece of the predicted labels but the largest, which post-processing always keeps.
  void add(const Example& example, LabelView predicted);

  // The size under which removing pieces agrees best with the slice labels, or 0 if no removal helps.
  double best_limit_mm3() const;

 private:
  struct Piece {
    double mm3;
    int gain;  // from removing it, in slices
  };
  std::vector<Piece> pieces_;
  double largest_mm3_ = 20'000;
};

}  // namespace gyrus
