#pragma once

#include "data/registration/pair.h"

namespace gyrus::rigid {

// The registration's check, which is independent of the measure that it maximised. In two aligned images of
// one patient the edges run in parallel, whatever the contrasts. With c a mean of the squared cosine between
// the two images' gradients, and c0 the same with one image shifted by a few voxels, this is (c - c0) / (1 -
// c0). Any two heads have edges that are roughly parallel, and c0 takes that out. 0 is chance and 1 is the
// most.
double edge_agreement(const Pair& pair, const Affine& to_target);

}  // namespace gyrus::rigid
