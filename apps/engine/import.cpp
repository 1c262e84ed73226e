#include "apps/engine/import.h"

#include "weights/imagenet.h"

namespace gyrus {

int run_import(const ImportOptions& options) {
  const ImageNetWeights weights = read_imagenet_weights(options.file);
  write_imagenet_weights(options.out, weights);
  fmt::print("{}: ResNet-50, variant {}, {} its top\n", options.out.string(), name_of(weights.config.variant),
             weights.has_top() ? "with" : "without");
  return 0;
}

}  // namespace gyrus
