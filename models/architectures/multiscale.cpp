// The multi-scale ResNet-50 of Pavlov et al. 2019.
#include "models/architecture.h"

namespace gyrus {
namespace {

Forward build(ParameterList& parameters, const NetworkShape& shape) {
  const MultiScaleNet net(parameters, {.variant = shape.plan.variant, .input_channels = shape.inputs},
                          shape.outputs);
  return [net](Tensor images) { return NetworkOutput{net(images)}; };
}

const bool registered = register_architecture({
    .name = "multiscale",
    .build = build,
    .input = InputForm::kResizedSlices,
    .least_inputs = 3,  // ImageNet's colours
    // The box is what the MIL loss's pooling sees of the image.
    .frame = {{.height = 176, .width = 144}, 160, 120},
    .size_multiple = 16,
    .cell = MultiScaleNet::kStride,
    .tumour_outputs = [] { return std::vector{whole_tumour()}; },
    .defaults = {.objective = PixelObjective::kCrossEntropy},
    .benchmark = {.size = {176, 144}, .inputs = 3, .outputs = 1, .cpu_batch = 32},
});

}  // namespace
}  // namespace gyrus
