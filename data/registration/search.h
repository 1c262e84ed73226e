#pragma once

#include "data/registration/pair.h"

// The search for the rigid map between two images, from coarse to fine.
namespace gyrus::rigid {

struct Match {
  Affine to_target;
  double overlap = 0;     // the share of the samples that land in the target
  double similarity = 1;  // normalised mutual information
};

// A thorough search has more starts, and follows more of them.
enum class Effort : std::uint8_t { kQuick, kThorough };

// The best map that many starts lead to. Its overlap is 0 if the images hardly meet at any of them.
Match search(const Pair& pair, Effort effort);

}  // namespace gyrus::rigid
