// The dilated dense networks of Meier et al. 2019, and our small one.
#include "models/architecture.h"
#include "nn/models/dense_net.h"

namespace gyrus {
namespace {

template <DenseNetConfig (*kConfig)()>
Forward build(ParameterList& parameters, const NetworkShape& shape) {
  DenseNetConfig config = kConfig();
  config.slice_channels = shape.inputs;
  config.targets = shape.outputs;
  return DenseNet(parameters, config);
}

Architecture deepscan(std::string_view name, decltype(Architecture::build) builder, int size_multiple) {
  return {.name = name,
          .build = builder,
          .slices = DenseNetConfig::kSlices,
          .size_multiple = size_multiple,
          .has_flip_logits = true,
          .is_large = true,
          .tumour_outputs =
              [] {
                return std::vector{necrosis(), enhancing_tumour(), tumour_core(), whole_tumour(),
                                   everything_inside()};
              },
          .first_layer = "stem1/weights",
          .defaults = {.cpu_batch = 4, .gpu_batch = 8, .objective = PixelObjective::kUncertainty},
          .benchmark = {.outputs = 5, .cpu_batch = 1, .gpu_batch = 8}};
}

const bool registered =
    register_architecture(deepscan("deepscan", build<DenseNetConfig::deepscan>, 2)) &&
    register_architecture(deepscan("deepscan-deep", build<DenseNetConfig::deepscan_deep>, 4)) &&
    register_architecture({.name = "compact",
                           .build = build<DenseNetConfig::compact>,
                           .slices = DenseNetConfig::kSlices,
                           .size_multiple = 2,
                           .has_flip_logits = true,
                           .tumour_outputs = [] { return tumour_regions(); },
                           .first_layer = "stem1/weights",
                           .defaults = {.rate = 1e-2F}});

}  // namespace
}  // namespace gyrus
