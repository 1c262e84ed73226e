#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/random.h"
#include "kernels/conv_geometry.h"
#include "optim/training_step.h"

// Whole training steps on random data, for benchmarks and for checks of a back end.
namespace gyrus {

class WorkloadRun;
struct Model;
enum class PixelObjective : std::uint8_t;

struct Workload {
  std::string_view name;
  int height, width, channels;  // of the images
  int cpu_batch, gpu_batch;
  // Declares the network, and returns the function from a batch of images to its loss.
  std::function<std::function<Loss(Tensor images, WorkloadRun&)>(ParameterList&)> declare;
  op::PerAxis<1> side_multiple{};  // of the sides that the network takes
  int least_side = 1;
  int depth = 0;                            // of the images; 0 for a 2D network
  std::shared_ptr<const Arrays> weights{};  // a trained model's; null for random ones

  Shape images(int batch) const { return {batch, height, width, channels, std::max(depth, 1)}; }
  // "192x160", or "32x48x32" with the depth first.
  std::string size_text() const;
  int batch_for(const Device& device) const { return device.is_gpu() ? gpu_batch : cpu_batch; }
};

const std::vector<Workload>& workloads();
const Workload& find_workload(std::string_view name);
std::string workload_names();
// A trained model's step: its channels, outputs, plan and weights.
Workload workload_of(const Model& model, PixelObjective objective);
// The same on the nearest larger images that the network takes.
Workload fitted(Workload workload);
// The same on other images. Refuses a size that the network cannot take.
Workload resized(Workload workload, int height, int width, int depth = 0);

// A workload's step, planned for one device. The same seed gives the same weights and data on any device.
class WorkloadRun {
 public:
  WorkloadRun(const Workload& workload, Device& device, DType precision, int batch,
              Fusion fusion = Fusion::kOn, Mode mode = Mode::kTraining);

  // Allocates the arena and fills weights, images and labels. Call it before the first step.
  void fill(std::uint64_t seed = 0);
  TrainingStep& step() { return *step_; }  // in training alone

  // A training step or, in inference, the forward pass with the running statistics and no loss.
  void run() { step_ ? step_->run() : forward_->run(); }
  Program& program() { return step_ ? step_->program() : *forward_; }
  std::size_t peak_bytes() const {
    return step_ ? step_->peak_bytes() : store_->bytes() + forward_->arena_bytes();
  }
  // The last step's loss or, in inference, the mean logit.
  float result();

  // For a workload's loss: labels that fill() will draw, one value at a time.
  using Draw = float (*)(Random&);
  Tensor labels(Graph& graph, Shape shape, DType type, Draw draw);
  // The same with a 1 in a random channel of each pixel, and 0 in the others.
  Tensor one_hot_labels(Graph& graph, Shape shape) { return labels(graph, shape, DType::kF32, nullptr); }

 private:
  struct Labels {
    Tensor tensor;
    Draw draw;  // null for one-hot labels
  };

  std::shared_ptr<const Arrays> weights_;
  std::unique_ptr<ParameterStore> store_;
  std::unique_ptr<TrainingStep> step_;
  std::unique_ptr<Graph> forward_graph_;
  std::unique_ptr<Program> forward_;
  Tensor images_, logits_;
  std::vector<Labels> labels_;
};

}  // namespace gyrus
