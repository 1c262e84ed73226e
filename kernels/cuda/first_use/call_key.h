#pragma once

#include <optional>
#include <string>

#include "kernels/call.h"
#include "kernels/ops.h"

namespace gyrus::cuda {

// For the three directions of convolutions and linear layers; nothing for another op.
std::optional<op::ConvGeometry> product_geometry(const Call& call);

// A call in words, without its addresses.
struct CallKey {
  std::string text;
  bool is_complete;  // it has the op's settings too, so it tells this call from every other
};
CallKey key_of(const Call& call);

}  // namespace gyrus::cuda
