// Teaches three layers to find a faint disc in noise.
#include <gyrus/training.h>

using namespace gyrus;

int main() {
  constexpr Shape kBatch{16, 16, 16, 1};  // images, rows, columns, channels

  // Layers only declare their parameters. A store holds the values, on one device.
  ParameterList parameters;
  const Conv first(parameters, "first", 1, 8, {});
  const Conv second(parameters, "second", 8, 8, {.dilation = 2});
  const Linear last(parameters, "last", 8, 1);
  const auto device = open_device("auto");
  ParameterStore store(parameters, *device, DType::kF32);
  store.load(parameters.initial_values(/*seed=*/0));

  // This runs once, and computes nothing: it records a graph. The step adds the gradients and Adam.
  Tensor images, masks, logits, loss_value;
  TrainingStep step(store, [&](Graph& graph, Tensor /*step_state*/) {
    images = graph.input(kBatch, DType::kF32);
    masks = graph.input(kBatch, DType::kF32);
    logits = Graph::expose(last(relu(second(relu(first(images))))));
    Loss loss = pixel_loss(logits, masks);
    loss_value = Graph::expose(loss.value);
    return loss;
  });
  step.adam().set_schedule({.peak_rate = 0.01F});

  Random random(1);
  Program& program = step.program();
  std::vector<float> image(kBatch.size()), mask(kBatch.size());
  for (int count = 0; count <= 300; ++count) {
    for (int n = 0, i = 0; n < kBatch.n; ++n) {
      const float x = random.uniform(4, 12), y = random.uniform(4, 12);
      for (int pixel = 0; pixel < kBatch.h * kBatch.w; ++pixel, ++i) {
        const int row = pixel / kBatch.w, column = pixel % kBatch.w;
        mask[i] = std::hypot(column - x, row - y) < 4 ? 1 : 0;
        image[i] = mask[i] + 0.7F * random.normal();
      }
    }
    program.write(images, image);
    program.write(masks, mask);
    step.run();
    if (count % 50 == 0) fmt::print("step {:3}: loss {:.3f}\n", count, program.read(loss_value)[0]);
  }

  const std::vector<float> found = program.read(logits);
  fmt::print("\n{:18}{}\n", "bright pixels", "the network's mask");
  for (int start = 0; start < kBatch.h * kBatch.w; start += kBatch.w) {
    std::string left, right;
    for (int i = start; i < start + kBatch.w; ++i) left += image[i] > 0.5F ? '#' : '.';
    for (int i = start; i < start + kBatch.w; ++i) right += found[i] > 0 ? '#' : '.';
    fmt::print("{}  {}\n", left, right);
  }
}
