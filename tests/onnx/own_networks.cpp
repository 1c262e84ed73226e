// Networks such as a user might register, with the ops and settings that Gyrus's own do not use.
#include <gyrus/networks.h>

namespace gyrus {
namespace {

Forward build_2d(ParameterList& list, const NetworkShape& shape) {
  const Conv window(list, "window", shape.inputs * 2, 4, {.size = {1, 3, 5}, .dilation = {1, 2, 1}});
  const InstanceNorm norm(list, "norm", 8);
  const TransposedConv up(list, "up", 8, 8, 2);
  const Conv shared(list, "shared", 8, 8, {});
  const Linear head(list, "head", 8, shape.outputs);
  return [=](Tensor images) {  // (N, H, W, 3 * inputs)
    Tensor x = stack_channels(window(unfold_channels(images, shape.inputs * 2, shape.inputs)), 2);
    x = up(average_pool(leaky_relu(norm(x)), {.height = 3, .width = 3, .stride = 2, .padding = 1}));
    return NetworkOutput{head(shared(relu(shared(x))))};
  };
}

Forward build_3d(ParameterList& list, const NetworkShape& shape) {
  const Conv volume(list, "volume", shape.inputs, 4, {.size = {3, 3, 3}});
  const BatchNorm norm(list, "norm", 4);
  const Conv plane(list, "plane", 4, 4, {.padding = Padding::kReplicate});
  const Linear head(list, "head", 8, shape.outputs);
  return [=](Tensor patches) {
    const Tensor x = plane(relu(norm(volume(patches))));
    constexpr op::PoolWindow kHalve{.height = 2, .width = 2, .stride = 2};
    return NetworkOutput{head(concat(upsample(max_pool(x, kHalve), op::Interpolation::kBilinear),
                                     upsample(average_pool(x, kHalve), op::Interpolation::kNearest)))};
  };
}

// A linear layer, and then one more step.
template <Tensor (*kStep)(Tensor), int kChannelsPerLogit = 1>
Forward build_with(ParameterList& list, const NetworkShape& shape) {
  const Linear head(list, "head", shape.inputs, kChannelsPerLogit * shape.outputs);
  return [=](Tensor images) { return NetworkOutput{kStep(head(images))}; };
}

Tensor pool_all(Tensor x) { return global_average_pool(relu(x)); }

Tensor pool_halves(Tensor x) {
  return average_pool(x, {.height = x.shape().h / 2, .width = x.shape().w / 2, .stride = 1});
}

Tensor add_taps(Tensor x) { return sum_taps(x, {}); }

const bool registered =
    register_architecture({.name = "own-2d", .build = build_2d, .slices = 3, .size_multiple = 2}) &&
    register_architecture(
        {.name = "own-3d", .build = build_3d, .input = InputForm::kPatches, .size_multiple = 2}) &&
    register_architecture({.name = "own-global-pool", .build = build_with<pool_all>, .cell = 32}) &&
    register_architecture({.name = "own-size-dependent", .build = build_with<pool_halves>}) &&
    register_architecture({.name = "own-taps", .build = build_with<add_taps, 3>});

}  // namespace
}  // namespace gyrus
