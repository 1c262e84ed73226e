#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "data/sampling/anchors.h"
#include "nn/models/network_output.h"
#include "nn/models/resnet.h"
#include "nn/models/unet3d.h"

// All that Gyrus needs to know of a network. A file that registers an Architecture gives it to `train`,
// `predict`, `bench` and `explain`: see examples/new_network.cpp.
namespace gyrus {

enum class InputForm : std::uint8_t {
  kSliceCrops,     // (N, H, W, slices * C): parts of slices in all three planes, a pixel for each voxel
  kResizedSlices,  // (N, H, W, C): whole axial slices, resized into one frame
  kPatches,        // (N, D, H, W, C): blocks of the volume, which prediction slides over it
};

enum class PixelObjective : std::uint8_t {
  kCrossEntropy,
  kDice,         // cross-entropy plus soft Dice
  kUncertainty,  // DeepSCAN's, which needs flip logits
};

// What a network may set itself up from.
struct DataSummary {
  Index3 size{};      // the median scan's voxels along x, y, z
  Spacing spacing{};  // mm
  bool on_gpu = false;
  int crop = 0;  // if not 0, a patch may have as many voxels as a cube of this side
};

// The choices that were made for one model, and that its file stores.
struct NetworkPlan {
  CropSize patch;                                    // for InputForm::kPatches
  std::vector<UNetLevel> levels;                     // of a U-Net
  ResNetVariant variant = ResNetVariant::kKerasOld;  // of a ResNet
};

struct NetworkShape {
  int inputs = 0;  // channels of one slice or patch
  int outputs = 0;
  NetworkPlan plan;
};

// From a batch of images to their logits.
using Forward = std::function<NetworkOutput(Tensor images)>;

struct TrainingDefaults {
  int cpu_batch = 8, gpu_batch = 32;
  float rate = 1e-3F;  // Adam's peak, from random weights
  PixelObjective objective = PixelObjective::kDice;
};

// The step that `bench` and `explain` run.
struct BenchmarkStep {
  CropSize size{192, 192};
  int inputs = 4, outputs = 3;
  bool is_exclusive = false;  // the outputs share a softmax
  int cpu_batch = 4, gpu_batch = 32;
};

struct Architecture {
  std::string_view name;
  // Declares the parameters.
  Forward (*build)(ParameterList& parameters, const NetworkShape& shape) = nullptr;

  InputForm input = InputForm::kSliceCrops;
  int slices = 1;         // adjacent ones in an image; an odd number
  int least_inputs = 1;   // fewer channels are repeated to fill them
  Framing frame{};        // for InputForm::kResizedSlices
  int size_multiple = 1;  // of an image's sides
  int cell = 1;           // pixels for each logit, along each axis
  bool has_flip_logits = false;
  bool is_large = false;  // too large for each thread to predict a slice of its own

  // For patches. If null, their size is chosen by plan_patch.
  NetworkPlan (*plan)(const DataSummary& data) = nullptr;
  // What its outputs mean on a brain tumour, whichever of them the labels have. If null, the task's targets.
  std::vector<Region> (*tumour_outputs)() = nullptr;
  // The weights that read the input. If empty, the first that it declares.
  std::string_view first_layer{};

  TrainingDefaults defaults{};
  BenchmarkStep benchmark{};
};

// An architecture's file ends with `const bool registered = register_architecture({...});`.
bool register_architecture(const Architecture& architecture);

const std::vector<Architecture>& architectures();  // by name
std::vector<std::string> architecture_names();
// Refuses an unknown name.
const Architecture& find_architecture(std::string_view name);

// The median scan or, if that is more than a step should take, as much of it as spans the same length along
// each axis. Its sides are multiples of `multiples` (x, y, z).
CropSize plan_patch(const DataSummary& data, const Index3& multiples);

// `targets` has a channel for each logit. If they are exclusive, the logits share a softmax.
Loss segmentation_loss(const NetworkOutput& output, Tensor targets, PixelObjective objective,
                       bool is_exclusive);

// An output that marks all that the image shows.
const Region& everything_inside();

}  // namespace gyrus
