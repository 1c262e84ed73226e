#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "kernels/cpu/cpu_device.h"
#include "nn/layers.h"
#include "nn/ops.h"
#include "nn/transfer.h"
#include "tests/kernels/support/device_checks.h"

namespace gyrus::testing {
namespace {

using op::LossScale;

// From logits (4, 6, 6, 8), and a function that gives labels of one value.
using Labels = std::function<Tensor(Shape, DType, float)>;
using LossOf = std::function<Loss(Tensor, const Labels&)>;

LossOf mil_of_weight(float weight) {
  return [weight](Tensor logits, const Labels& labels) {
    return mil_loss(slice_channels(logits, 0, 1), labels({4, 1, 1, 1}, DType::kI32, 5), {.weight = weight});
  };
}

// A network of two layers that trains on one batch.
class TinyRun {
 public:
  TinyRun(Device& device, DType precision, const LossOf& loss_of) {
    ParameterList list;
    const Conv first(list, "first", 8, 8, {.bias = false}), second(list, "second", 8, 8, {});
    const BatchNorm norm(list, "norm", 8);
    store_ = std::make_unique<ParameterStore>(list, device, precision);
    store_->load(list.initial_values(1));

    std::vector<std::pair<Tensor, float>> labels;
    step_ = std::make_unique<TrainingStep>(*store_, [&](Graph& graph, Tensor state) {
      state_ = state.value().external;
      images_ = graph.input({4, 6, 6, 8}, precision);
      return loss_of(second(norm(first(images_))), [&](Shape shape, DType type, float value) {
        return labels.emplace_back(graph.input(shape, type), value).first;
      });
    });
    for (const auto& label : labels)
      step_->program().write(label.first, std::vector(label.first.shape().size(), label.second));
    step_->adam().set_schedule({.peak_rate = 1e-2F});
    show_images(1);
  }

  void show_images(float gain) {
    Random random(2);
    std::vector<float> values(images_.shape().size());
    for (float& value : values) value = rounded(gain * random.uniform(-1, 1), DType::kF16);
    step_->program().write(images_, values);
  }

  void set_scale(int exponent, int steady_steps = 0) {
    op::StepState state = step_->adam().read_state();
    state.loss_scale.doublings = exponent - LossScale::kFirstExponent;
    state.loss_scale.steady_steps = steady_steps;
    store_->device().upload(state_, &state, sizeof state);
  }

  LossScale run(int steps = 1) {
    for (int step = 0; step < steps; ++step) step_->run();
    return step_->adam().read_state().loss_scale;
  }

  float last_loss() {
    const op::StepState state = step_->adam().read_state();
    return state.losses[state.step - 1];
  }
  Arrays parameters() const { return store_->save(); }
  Arrays gradients() { return step_->adam().gradients(); }

 private:
  std::unique_ptr<ParameterStore> store_;
  std::unique_ptr<TrainingStep> step_;
  Tensor images_;
  void* state_ = nullptr;
};

// The worst parameter's.
double gradient_error(TinyRun& actual, const LossOf& loss_of) {
  const auto cpu = cpu::open_device();
  TinyRun expected(*cpu, DType::kF32, loss_of);
  expected.run();
  EXPECT_EQ(actual.run().skipped_steps, 0);
  EXPECT_NEAR(actual.last_loss() / expected.last_loss(), 1, tolerance(DType::kF16));
  const Arrays gradients = actual.gradients();
  double worst = 0;
  for (const auto& named : expected.gradients())
    worst = std::max(worst, relative_error(gradients.at(named.first).values, named.second.values));
  return worst;
}

}  // namespace

void expect_every_loss_is_scaled(Device& device) {
  const LossOf losses[] = {
      [](Tensor logits, const Labels& labels) {
        return pixel_loss(logits, labels(logits.shape(), DType::kF32, 1), {.dice_weight = 1});
      },
      [](Tensor logits, const Labels& labels) {
        return softmax_loss(global_average_pool(logits), labels({4, 1, 1, 1}, DType::kI32, 3));
      },
      [](Tensor logits, const Labels& labels) {
        // This loss jumps at a logit of zero, so it gets few that rounding could take across.
        const Tensor pooled = global_average_pool(logits);
        return uncertainty_loss(slice_channels(pooled, 0, 4), slice_channels(pooled, 4, 4),
                                labels({4, 1, 1, 4}, DType::kF32, 1));
      },
      [](Tensor logits, const Labels& labels) {
        return softmax_pixel_loss(logits, labels(logits.shape(), DType::kF32, 0.125F), {.dice_weight = 1});
      },
      mil_of_weight(0.01F)};
  for (const LossOf& loss_of : losses) {
    TinyRun run(device, DType::kF16, loss_of);
    EXPECT_LT(gradient_error(run, loss_of), tolerance(DType::kF16)) << "loss " << &loss_of - losses;
  }

  // A gradient below fp16's least number survives only if it is scaled before it is rounded.
  const LossOf faint = mil_of_weight(1e-8F);
  TinyRun scaled(device, DType::kF16, faint), unscaled(device, DType::kF16, faint);
  scaled.set_scale(LossScale::kMostExponent);
  unscaled.set_scale(0);
  EXPECT_LT(gradient_error(scaled, faint), tolerance(DType::kF16));
  EXPECT_EQ(gradient_error(unscaled, faint), 1);
}

void expect_skipped_steps_leave_no_trace(Device& device) {
  device.configure({.deterministic = true});
  TinyRun troubled(device, DType::kF16, mil_of_weight(1)), calm(device, DType::kF16, mil_of_weight(1));
  const Arrays start = troubled.parameters();

  // The backward pass overflows until the scale has come down far enough.
  troubled.set_scale(20);
  LossScale scale = troubled.run();
  ASSERT_EQ(scale.skipped_steps, 1);
  for (int skips = 1; scale.skipped_steps == skips; ++skips, scale = troubled.run()) {
    ASSERT_EQ(scale.exponent(), 20 - skips);
    EXPECT_TRUE(std::isfinite(troubled.last_loss()));
    EXPECT_TRUE(have_equal_values(troubled.parameters(), start));
  }
  EXPECT_FALSE(have_equal_values(troubled.parameters(), start));
  calm.set_scale(scale.exponent());
  EXPECT_EQ(calm.run().skipped_steps, 0);

  // The forward pass overflows, and with it the batch's statistics.
  troubled.show_images(60000);
  EXPECT_EQ(troubled.run().skipped_steps, scale.skipped_steps + 1);
  troubled.show_images(1);

  // Later steps would show any change to Adam's moments or its bias correction.
  for (TinyRun* run : {&troubled, &calm}) {
    run->set_scale(8);
    EXPECT_EQ(run->run(3).steady_steps, 3);
  }
  EXPECT_TRUE(have_equal_values(troubled.parameters(), calm.parameters()));
}

void expect_scale_stays_in_limits(Device& device) {
  TinyRun faint(device, DType::kF16, mil_of_weight(1e-8F));
  faint.set_scale(10, LossScale::kStepsToDouble - 2);
  EXPECT_EQ(faint.run().exponent(), 10);
  const LossScale grown = faint.run();
  EXPECT_EQ(grown.exponent(), 11);
  EXPECT_EQ(grown.gradient_exponent, 10);
  EXPECT_EQ(grown.steady_steps, 0);
  faint.set_scale(LossScale::kMostExponent, LossScale::kStepsToDouble - 1);
  EXPECT_EQ(faint.run().exponent(), LossScale::kMostExponent);

  TinyRun hopeless(device, DType::kF16, mil_of_weight(1e12F));
  hopeless.set_scale(LossScale::kLeastExponent + 1);
  hopeless.run();
  EXPECT_TRUE(std::isfinite(hopeless.last_loss()));
  EXPECT_EQ(hopeless.run().exponent(), LossScale::kLeastExponent);
  EXPECT_TRUE(std::isnan(hopeless.last_loss()));
}

}  // namespace gyrus::testing
