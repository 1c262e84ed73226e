#include "eval/prediction/sliding_window.h"

#include <algorithm>
#include <cmath>

#include "base/interruption.h"
#include "data/parallel.h"

namespace gyrus {
namespace {

struct Window {
  Box box;                              // on the scan's grid, which it may overhang
  std::array<const float*, 3> weights;  // along each axis
};

bool has_any_inside(const Scan& scan, const Box& window) {
  const Box box = window.within(scan.size);
  for (int z = box.begin[2]; z < box.end[2]; ++z) {
    for (int y = box.begin[1]; y < box.end[1]; ++y) {
      const auto row = scan.labels.subspan(scan.grid().offset(box.begin[0], y, z), box.size()[0]);
      if (std::ranges::any_of(row, is_inside)) return true;
    }
  }
  return false;
}

// sums (z, y, x, target) += weight * logits (image, z, y, x, output), where the second image is mirrored.
void add_window(std::vector<float>& sums, const Grid& grid, const Window& window, const Network& network,
                const Shape& shape, const std::vector<float>& logits) {
  const Task& task = network.spec().task;
  const bool is_exclusive = task.is_exclusive();
  std::vector<int> outputs;
  outputs.reserve(task.targets.size());
  for (const Region& target : task.targets) outputs.push_back(network.output_of(target));
  const Box box = window.box.within(grid.size);
  const Index3& corner = window.box.begin;
  parallel_for(box.size()[2], [&](int slice) {
    const int z = box.begin[2] + slice - corner[2];
    for (int image = 0; image < shape.n; ++image) {
      for (int y = box.begin[1] - corner[1]; y < box.end[1] - corner[1]; ++y) {
        const float row_weight = window.weights[2][z] * window.weights[1][y] / static_cast<float>(shape.n);
        const float* const row =
            &logits[((std::size_t{1} * image * shape.d + z) * shape.h + y) * shape.w * shape.c];
        float* sum = &sums[grid.offset(box.begin[0], corner[1] + y, corner[2] + z) * outputs.size()];
        for (int x = box.begin[0] - corner[0]; x < box.end[0] - corner[0]; ++x) {
          const float* const voxel = row + (image == 0 ? x : shape.w - 1 - x) * shape.c;
          const float weight = row_weight * window.weights[0][x], background = is_exclusive ? voxel[0] : 0;
          for (const int output : outputs) *sum++ += weight * (voxel[output] - background);
        }
      }
    }
  });
}

}  // namespace

WindowAxis::WindowAxis(int voxels, int window) {
  const int spare = voxels - window, gaps = spare > 0 ? divide_up(2 * spare, window) : 0;
  for (int i = 0; i <= gaps; ++i)
    starts.push_back(gaps == 0 ? spare / 2 : static_cast<int>(std::int64_t{spare} * i / gaps));
  // exp(-d^2 / (2 sigma^2)) at d voxels from the middle, with nnU-Net's sigma of an eighth of the window
  const auto gaussian = [&](int i) {
    return std::exp(-0.5 * std::pow((i - (window - 1) / 2.0) / (window / 8.0), 2));
  };
  std::vector<double> totals(voxels);
  for (const int start : starts) {
    for (int at = std::max(start, 0); at < std::min(start + window, voxels); ++at)
      totals[at] += gaussian(at - start);
  }
  for (const int start : starts) {
    std::vector<float>& own = weights.emplace_back(window);
    for (int at = std::max(start, 0); at < std::min(start + window, voxels); ++at)
      own[at - start] = static_cast<float>(gaussian(at - start) / totals[at]);
  }
}

std::size_t count_windows(const Index3& scan_size, const CropSize& patch) {
  return WindowAxis(scan_size[0], patch.width).starts.size() *
         WindowAxis(scan_size[1], patch.height).starts.size() *
         WindowAxis(scan_size[2], patch.depth).starts.size();
}

SlidingWindow::SlidingWindow(const Network& network, const ParameterStore& store, Fusion fusion,
                             std::int64_t voxels, bool mirrors)
    : network_(network),
      resident_(store.device(), voxels, network.image_form().stored_channels),
      graph_(Mode::kInference, store.precision(), &store),
      crops_(crops_input(graph_, mirrors ? 2 : 1)) {
  const Tensor patches =
      crop_images(crops_, resident_.tensors(graph_), network.spec().plan.patch, network.image_form());
  logits_ = Graph::expose(network(patches).logits);
  program_.emplace(graph_, store.device(), fusion);
}

Logits SlidingWindow::operator()(const Scan& scan, Grade grade) {
  const CropSize& patch = network_.spec().plan.patch;
  const Index3 sides{patch.width, patch.height, patch.depth};
  const std::array axes{WindowAxis(scan.size[0], sides[0]), WindowAxis(scan.size[1], sides[1]),
                        WindowAxis(scan.size[2], sides[2])};
  const std::size_t targets = network_.spec().task.targets.size();
  Logits sums{std::vector<float>(scan.labels.size() * targets)};
  resident_.hold(scan, grade);

  const std::size_t windows = count_windows(scan.size, patch);
  for (std::size_t number = 0; number < windows; ++number) {
    Window window{};
    for (std::size_t a = 0, rest = number; a < 3; rest /= axes[a++].starts.size()) {
      const std::size_t own = rest % axes[a].starts.size();
      window.box.begin[a] = axes[a].starts[own];
      window.box.end[a] = axes[a].starts[own] + sides[a];
      window.weights[a] = axes[a].weights[own].data();
    }
    if (!has_any_inside(scan, window.box)) continue;
    stop_if_interrupted();
    std::vector<op::Crop> crops(crops_.shape().n, patch_anchor(0, window.box.begin, patch));
    if (crops.size() == 2) crops[1].turn[0][0] = -1;
    program_->write_bytes(crops_, std::as_bytes(std::span(crops)));
    program_->run();
    add_window(sums.values, scan.grid(), window, network_, logits_.shape(), program_->read(logits_));
  }
  for (std::size_t i = 0; i < scan.labels.size(); ++i) {
    if (!is_inside(scan.labels[i])) std::fill_n(&sums.values[i * targets], targets, Logits::kBackground);
  }
  return sums;
}

}  // namespace gyrus
