#pragma once

#include "kernels/crop_ops.h"
#include "nn/graph.h"

// Records the ops of kernels/crop_ops.h, which make a batch on the device.
namespace gyrus {

struct VolumeTensors {
  Tensor entries;        // op::VolumeEntry, as bytes
  bool on_host = false;  // they, and what they point to
};

struct DrawnCrops {
  Tensor crops;         // (N, 1, 1, sizeof(op::Crop)), bytes
  Tensor top_k;         // (N, 1, 1, 1), int32
  Tensor slice_labels;  // (N, 1, 1, 1), fp32
};

// Crops that the host chooses.
Tensor crops_input(Graph& graph, int count);
DrawnCrops draw_crops(Tensor anchors, Tensor step_state, const op::DrawCrops& settings);

// Pixels of a sample. Its depth is 1 in 2D.
struct CropSize {
  int height = 0, width = 0, depth = 1;

  int pixels() const { return depth * height * width; }
};

Tensor crop_images(Tensor crops, const VolumeTensors& volumes, const CropSize& size, op::CropImages settings);
// `size` is that of the images here too.
Tensor crop_targets(Tensor crops, const VolumeTensors& volumes, const CropSize& size, int channels,
                    op::CropTargets settings);

}  // namespace gyrus
