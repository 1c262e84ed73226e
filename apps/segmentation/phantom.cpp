#include "apps/segmentation/phantom.h"

#include <fmt/core.h>

namespace gyrus {

int run_phantom(const PhantomOptions& options) {
  write_phantoms(options.out, options.settings);
  fmt::print("{} synthetic cases in {}\n", options.settings.cases, options.out.string());
  return 0;
}

}  // namespace gyrus
