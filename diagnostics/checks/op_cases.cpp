// The cases of layers and of fusion.
#include <algorithm>

#include "diagnostics/checks/op_case.h"
#include "nn/ops.h"

namespace gyrus {
namespace {

using Cases = std::vector<OpCase>;

// Odd sizes. The channels take each back end's widest packs, its narrower ones, and single values.
constexpr Shape kShapes[] = {{2, 7, 5, 32}, {3, 5, 6, 20}, {2, 5, 7, 3}};

// The same case at each of those shapes, as a function of one variable.
void add_unary(Cases& cases, const std::string& name,
               const std::function<Tensor(CaseRun&, Tensor)>& function) {
  for (const Shape shape : kShapes) {
    cases.push_back({fmt::format("{}_c{}", name, shape.c),
                     [=](CaseRun& run) { run.differentiate(function(run, run.variable(shape))); }});
  }
}

Tensor per_channel(CaseRun& run, Tensor x) { return run.fp32_variable(vector_shape(x.shape().c)); }

Tensor norm(CaseRun& run, Tensor x, Tensor moments) {
  const Tensor gamma = per_channel(run, x);
  return normalise(x, moments, gamma, per_channel(run, x));
}

Tensor norm(CaseRun& run, Tensor x) { return norm(run, x, batch_moments(x, 1e-3F)); }

void add_products(Cases& cases) {
  const auto add_conv = [&](const std::string& name, Shape x, Shape weights, op::ConvGeometry geometry) {
    cases.push_back({"conv_" + name, [=](CaseRun& run) {
                       const Tensor input = run.variable(x);
                       run.differentiate(conv(input, run.variable(weights), geometry));
                     }});
  };
  add_conv("1x1", {2, 7, 5, 16}, {24, 1, 1, 16}, {});
  add_conv("1x1_stride2", {2, 7, 6, 16}, {8, 1, 1, 16}, {.stride = 2});
  add_conv("3x3", {2, 7, 5, 16}, {8, 3, 3, 16}, {.padding = 1});
  add_conv("3x3_wide", {2, 7, 5, 16}, {32, 3, 3, 16}, {.padding = 1});
  add_conv("3x3_tiles", {2, 9, 18, 40}, {40, 3, 3, 40}, {.padding = 1});
  add_conv("3x3_from12", {2, 7, 5, 12}, {16, 3, 3, 12}, {.padding = 1});
  add_conv("3x3_stride2", {2, 8, 7, 8}, {16, 3, 3, 8}, {.stride = 2, .padding = 1});
  add_conv("3x3_dilation4", {2, 9, 7, 20}, {12, 3, 3, 20}, {.dilation = 4, .padding = 4});
  add_conv("3x3_unpadded", {1, 9, 8, 12}, {16, 3, 3, 12}, {.dilation = 2});
  add_conv("7x7_stride2", {2, 12, 9, 3}, {8, 7, 7, 3}, {.stride = 2, .padding = 3});
  for (const int outputs : {1, 3, 10}) {
    add_unary(cases, fmt::format("linear_to{}", outputs),
              [=](CaseRun& run, Tensor x) { return linear(x, run.variable({outputs, 1, 1, x.shape().c})); });
  }
}

void add_layers(Cases& cases) {
  using op::Interpolation;
  add_unary(cases, "add", [](CaseRun& run, Tensor x) { return x + run.variable(x.shape()); });
  add_unary(cases, "bias", [](CaseRun& run, Tensor x) { return add_bias(x, per_channel(run, x)); });
  add_unary(cases, "relu", [](CaseRun&, Tensor x) { return relu(x); });
  add_unary(cases, "norm", [](CaseRun& run, Tensor x) { return norm(run, x); });
  add_unary(cases, "max_pool_3x3", [](CaseRun&, Tensor x) { return max_pool(x, {3, 3, 2, 1}); });
  add_unary(cases, "max_pool_2x2", [](CaseRun&, Tensor x) { return max_pool(x, {2, 2, 2}); });
  add_unary(cases, "average_pool", [](CaseRun&, Tensor x) { return average_pool(x, {3, 2, 2, 1}); });
  add_unary(cases, "global_pool", [](CaseRun&, Tensor x) { return global_average_pool(x); });
  add_unary(cases, "nearest", [](CaseRun&, Tensor x) { return upsample(x, Interpolation::kNearest); });
  add_unary(cases, "bilinear", [](CaseRun&, Tensor x) { return upsample(x, Interpolation::kBilinear); });
  add_unary(cases, "pad", [](CaseRun&, Tensor x) { return pad_by_replication(x, 6); });
  add_unary(cases, "concat",
            [](CaseRun& run, Tensor x) { return concat(x, run.variable(x.shape().with_channels(12))); });
  add_unary(cases, "slice", [](CaseRun&, Tensor x) { return relu(slice_channels(x, 2, x.shape().c / 2)); });
  add_unary(cases, "unfold", [](CaseRun&, Tensor x) {
    const int step = (x.shape().c + 4) / 5;
    return unfold_channels(x, x.shape().c - 2 * step, step);
  });
  add_unary(cases, "stack", [](CaseRun&, Tensor x) { return stack_channels(x, x.shape().n); });
  cases.push_back(
      {"norm_many_pixels", [](CaseRun& run) { run.differentiate(norm(run, run.variable({3, 19, 23, 8}))); }});
}

// Convolutions with all that a GPU fuses into them, on several tiles of pixels and chunks of channels.
void add_blocks(Cases& cases) {
  // Small weights and large shifts keep ReLUs far from their kinks: half of the channels on either side.
  const auto activate = [](CaseRun& run, Tensor x, Tensor shortcut = {}) {
    int channel = 0;
    const Tensor beta = run.constant(vector_shape(x.shape().c), DType::kF32,
                                     [&](Random&) { return ++channel % 3 == 0 ? -16.0F : 16.0F; });
    const Tensor y = normalise(x, batch_moments(x, 1e-3F), per_channel(run, x), beta);
    return relu(shortcut ? y + shortcut : y);
  };
  cases.push_back({"fused_dense_units", [=](CaseRun& run) {
                     Tensor x = run.variable({2, 11, 19, 24});
                     x = x + x;
                     for (const int dilation : {1, 2, 5}) {
                       const Tensor input = activate(run, x), weights = run.variable({8, 3, 3, x.shape().c});
                       x = concat(x, conv(input, weights, {.dilation = dilation, .padding = dilation}));
                     }
                     run.differentiate(x + x);
                   }});
  cases.push_back({"fused_head", [=](CaseRun& run) {
                     const Tensor x = activate(run, run.variable({2, 9, 17, 72}));
                     run.differentiate(linear(x, run.variable({5, 1, 1, 72})));
                   }});
  cases.push_back({"fused_residual_block", [=](CaseRun& run) {
                     const Tensor start = run.variable({2, 9, 17, 136});
                     const Tensor x = activate(run, start, run.variable(start.shape()));
                     const Tensor narrow = activate(run, conv(x, run.variable({40, 1, 1, 136}), {}));
                     run.differentiate(conv(narrow, run.variable({136, 1, 1, 40}), {}) + x);
                   }});
}

// Each is a pattern that some pass rewrites.
void add_fusions(Cases& cases) {
  add_unary(cases, "fused_norm_relu", [](CaseRun& run, Tensor x) { return relu(norm(run, x)); });
  add_unary(cases, "fused_norm_add_relu", [](CaseRun& run, Tensor x) { return relu(norm(run, x) + x); });
  add_unary(cases, "fused_norm_stack",
            [](CaseRun& run, Tensor x) { return stack_channels(relu(norm(run, x)), x.shape().n); });
  add_unary(cases, "fused_shortcut", [](CaseRun& run, Tensor x) {
    return conv(x, run.variable({x.shape().c, 1, 1, x.shape().c}), {}) + x;
  });
  add_unary(cases, "fused_pool_and_upsample", [](CaseRun&, Tensor x) {
    const Tensor large = upsample(x, op::Interpolation::kNearest);
    return upsample(max_pool(large, {2, 2, 2}), op::Interpolation::kBilinear) + large;
  });
  add_unary(cases, "fused_dense_block", [](CaseRun& run, Tensor x) {
    x = x + x;
    for (int unit = 0; unit < 3; ++unit) {
      const Tensor padded = pad_by_replication(norm(run, x), 1);
      x = concat(x, conv(padded, run.variable({12, 3, 3, x.shape().c}), {}));
    }
    return x + x;
  });
  for (const int size : {1, 3}) {
    add_unary(cases, fmt::format("fused_norms_round_{0}x{0}", size), [=](CaseRun& run, Tensor x) {
      const Tensor y = relu(norm(run, x));
      return norm(run, conv(y, run.variable({32, size, size, x.shape().c}), {.padding = size / 2}));
    });
  }
  for (const int margin : {0, 2}) {
    add_unary(cases, fmt::format("taps_upsampled_margin{}", margin), [=](CaseRun& run, Tensor x) {
      Tensor large = upsample(x, op::Interpolation::kBilinear);
      if (margin > 0) large = pad_by_replication(large, margin);
      return conv(large, run.variable({8, 3, 3, x.shape().c}), {.dilation = 2, .padding = 2 - margin});
    });
  }
  add_unary(cases, "taps_beyond_the_image", [](CaseRun& run, Tensor x) {
    return conv(pad_by_replication(x, 6), run.variable({1, 3, 3, x.shape().c}), {.dilation = 6});
  });
  cases.push_back({"fused_inference",
                   [](CaseRun& run) {
                     const Tensor x = run.variable({2, 7, 5, 16});
                     const Tensor product = conv(x, run.variable({16, 3, 3, 16}), {.padding = 1});
                     const Tensor biased = add_bias(product, per_channel(run, x));
                     const Tensor mean = run.state(vector_shape(16), -1, 1),
                                  variance = run.state(vector_shape(16), 1, 2);
                     run.compare(relu(norm(run, biased, recall_moments(mean, variance, 1e-3F)) + x));
                   },
                   Mode::kInference});
  cases.push_back({"fused_running_statistics", [](CaseRun& run) {
                     const Tensor x = run.variable({2, 7, 5, 20});
                     const Tensor biased = add_bias(x, per_channel(run, x)),
                                  moments = batch_moments(biased, 1e-3F);
                     const Tensor mean = run.state(vector_shape(20), -1, 1),
                                  variance = run.state(vector_shape(20), 1, 2);
                     track_moments(moments, mean, variance, 0.9F);
                     for (const Tensor result : {norm(run, biased, moments), mean, variance})
                       run.compare(result);
                   }});
}

}  // namespace

const std::vector<OpCase>& op_cases() {
  static const Cases all = [] {
    Cases cases = training_cases();
    for (const auto add : {add_products, add_layers, add_blocks, add_fusions}) add(cases);
    std::ranges::move(volume_cases(), std::back_inserter(cases));
    return cases;
  }();
  return all;
}

}  // namespace gyrus
