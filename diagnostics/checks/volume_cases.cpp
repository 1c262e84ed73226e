// The cases of the 3D U-Net's ops.
#include "diagnostics/checks/op_case.h"
#include "nn/ops.h"

namespace gyrus {
namespace {

using Cases = std::vector<OpCase>;
using Axes = op::PerAxis<1>;

constexpr Shape volume(int n, int d, int h, int w, int c) { return {.n = n, .h = h, .w = w, .c = c, .d = d}; }

// Padded so that only the stride changes the size.
Tensor conv3d(CaseRun& run, Tensor x, int outputs, Axes kernel = {3, 3, 3}, Axes stride = {}) {
  const Tensor weights = run.variable(volume(outputs, kernel.d, kernel.h, kernel.w, x.shape().c));
  return conv(x, weights, {.stride = stride, .padding = {kernel.d / 2, kernel.h / 2, kernel.w / 2}});
}

Tensor upsampled(CaseRun& run, Tensor x, int outputs, Axes stride) {
  return transposed_conv(x, run.variable(volume(x.shape().c, stride.d, stride.h, stride.w, outputs)));
}

Tensor instance_norm(CaseRun& run, Tensor x, Tensor beta) {
  return normalise(x, instance_moments(x, 1e-3F), run.fp32_variable(vector_shape(x.shape().c)), beta);
}

// Large shifts keep each channel far to one side of the kink, so that rounding cannot flip a gradient.
Tensor activated(CaseRun& run, Tensor x) {
  int channel = 0;
  const Tensor beta = run.constant(vector_shape(x.shape().c), DType::kF32,
                                   [&](Random&) { return ++channel % 3 == 0 ? -8.0F : 8.0F; });
  return leaky_relu(instance_norm(run, x, beta));
}

void add_case(Cases& cases, const std::string& name, Shape shape,
              const std::function<Tensor(CaseRun&, Tensor)>& function) {
  cases.push_back({name, [=](CaseRun& run) { run.differentiate(function(run, run.variable(shape))); }});
}

void add_convolutions(Cases& cases) {
  const auto add = [&](const std::string& name, Shape x, int outputs, Axes kernel, Axes stride = {}) {
    add_case(cases, "conv_" + name, x,
             [=](CaseRun& run, Tensor input) { return conv3d(run, input, outputs, kernel, stride); });
  };
  add("3x3x3", volume(2, 5, 4, 3, 16), 8, {3, 3, 3});
  add("3x3x3_from1", volume(1, 4, 3, 5, 1), 16, {3, 3, 3});
  add("1x3x3", volume(2, 2, 5, 3, 8), 20, {1, 3, 3});
  add("3x3x3_stride2", volume(2, 4, 5, 4, 8), 16, {3, 3, 3}, {2, 2, 2});
  add("3x3x3_stride1x2x2", volume(1, 3, 4, 6, 8), 8, {3, 3, 3}, {1, 2, 2});
  add_case(cases, "transposed_2x2x2", volume(2, 2, 3, 2, 16),
           [](CaseRun& run, Tensor x) { return upsampled(run, x, 8, {2, 2, 2}); });
  add_case(cases, "transposed_1x2x2", volume(1, 3, 2, 3, 5),
           [](CaseRun& run, Tensor x) { return upsampled(run, x, 3, {1, 2, 2}); });
}

// Soft targets that sum to 1 at each pixel, but for every fifth pixel, which is left out.
Tensor soft_targets(CaseRun& run, Shape shape) {
  int index = 0, first = 0;
  return run.constant(shape, DType::kF32, [&](Random& random) {
    const int pixel = index / shape.c, channel = index++ % shape.c;
    if (channel == 0) first = static_cast<int>(random.below(shape.c));
    if (pixel % 5 == 0) return -1.0F;
    return channel == first ? 0.75F : channel == (first + 1) % shape.c ? 0.25F : 0.0F;
  });
}

void add_layers(Cases& cases) {
  for (const Shape shape : {volume(2, 3, 4, 3, 32), volume(3, 1, 5, 6, 20), volume(2, 3, 2, 5, 3)}) {
    add_case(cases, fmt::format("leaky_relu_c{}", shape.c), shape,
             [](CaseRun&, Tensor x) { return leaky_relu(x); });
    add_case(cases, fmt::format("instance_norm_c{}", shape.c), shape, [](CaseRun& run, Tensor x) {
      return instance_norm(run, x, run.fp32_variable(vector_shape(x.shape().c)));
    });
    add_case(cases, fmt::format("fused_instance_norm_leaky_c{}", shape.c), shape, activated);
    add_case(cases, fmt::format("fused_instance_norm_add_leaky_c{}", shape.c), shape,
             [](CaseRun& run, Tensor x) {
               return leaky_relu(instance_norm(run, x, run.fp32_variable(vector_shape(x.shape().c))) + x);
             });
  }
  for (const Shape shape : {volume(2, 2, 3, 3, 3), volume(1, 1, 3, 4, 18)}) {
    cases.push_back({fmt::format("softmax_pixel_loss_c{}", shape.c), [=](CaseRun& run) {
                       const Tensor logits = run.variable(shape);
                       run.differentiate(
                           softmax_pixel_loss(logits, soft_targets(run, shape), {.dice_weight = 2}));
                     }});
  }
}

// All that fusion attaches to a U-Net's convolutions.
void add_fusions(Cases& cases) {
  add_case(cases, "fused_unet_block", volume(2, 5, 3, 4, 16), [](CaseRun& run, Tensor x) {
    const Tensor y = conv3d(run, activated(run, x), 16);
    return instance_norm(run, y, run.fp32_variable(vector_shape(16)));
  });
  add_case(cases, "fused_unet_residual", volume(2, 3, 3, 4, 8), [](CaseRun& run, Tensor x) {
    const Tensor sum = instance_norm(run, x, run.fp32_variable(vector_shape(8))) + run.variable(x.shape());
    return conv3d(run, leaky_relu(sum), 8);
  });
  add_case(cases, "fused_unet_skip", volume(2, 4, 2, 4, 8), [](CaseRun& run, Tensor x) {
    const Tensor skip = activated(run, x), coarse = conv3d(run, skip, 8, {3, 3, 3}, {2, 2, 2});
    const Tensor joined = concat(upsampled(run, coarse, 8, {2, 2, 2}), skip);
    return linear(joined, run.variable({3, 1, 1, 16}));
  });
}

}  // namespace

std::vector<OpCase> volume_cases() {
  Cases cases;
  for (const auto add : {add_convolutions, add_layers, add_fusions}) add(cases);
  return cases;
}

}  // namespace gyrus
