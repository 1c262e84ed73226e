#include "nn/batch_ops.h"

namespace gyrus {
namespace {

Tensor crop_array(Graph& graph, int count) {
  return graph.tensor({count, 1, 1, sizeof(op::Crop)}, DType::kU8);
}

}  // namespace

Tensor crops_input(Graph& graph, int count) { return Graph::expose(crop_array(graph, count)); }

DrawnCrops draw_crops(Tensor anchors, Tensor step_state, const op::DrawCrops& settings) {
  int count = 0;
  for (const op::AnchorPool& pool : settings.pools) {
    if (pool.share > 0 && pool.count == 0)
      throw Error("{}: cannot draw from an empty pool", op::DrawCrops::kName);
    count += pool.share;
  }
  Graph& graph = anchors.graph();
  const DrawnCrops drawn{crop_array(graph, count), graph.tensor({count, 1, 1, 1}, DType::kI32),
                         graph.tensor({count, 1, 1, 1}, DType::kF32)};
  graph.record(settings, {anchors, step_state}, {drawn.crops, drawn.top_k, drawn.slice_labels});
  return drawn;
}

Tensor crop_images(Tensor crops, const VolumeTensors& volumes, const CropSize& size,
                   op::CropImages settings) {
  if (settings.slices < 1 || settings.slices % 2 == 0 || (settings.slices > 1 && size.depth > 1) ||
      settings.stored_channels < 1 || settings.stored_channels > op::kMostChannels) {
    throw Error("{}: needs an odd number of slices (one in 3D) and 1 to {} channels, not {} and {}",
                op::CropImages::kName, op::kMostChannels, settings.slices, settings.stored_channels);
  }
  settings.on_host = volumes.on_host;
  Graph& graph = crops.graph();
  const int channels = settings.slices * (settings.channels + (settings.tagged ? 1 : 0));
  const Shape shape{crops.shape().n, size.height, size.width, channels, size.depth};
  return graph.record(settings, {crops, volumes.entries}, {graph.tensor(shape, graph.precision())});
}

Tensor crop_targets(Tensor crops, const VolumeTensors& volumes, const CropSize& size, int channels,
                    op::CropTargets settings) {
  settings.on_host = volumes.on_host;
  const int cell = settings.cell;
  if ((!settings.is_exclusive && channels > op::kMostOverlappingTargets) || size.height % cell != 0 ||
      size.width % cell != 0) {
    throw Error("{}: cannot make {} channels of {}x{} in cells of {}", op::CropTargets::kName, channels,
                size.height, size.width, cell);
  }
  const Shape shape{crops.shape().n, size.height / cell, size.width / cell, channels, size.depth};
  return crops.graph().record(settings, {crops, volumes.entries}, {crops.graph().tensor(shape, DType::kF32)});
}

}  // namespace gyrus
