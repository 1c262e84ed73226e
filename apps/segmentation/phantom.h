#pragma once

#include "data/phantoms/phantom.h"

namespace gyrus {

struct PhantomOptions {
  Path out;
  PhantomSettings settings;
};

int run_phantom(const PhantomOptions& options);

}  // namespace gyrus
