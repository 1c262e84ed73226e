#include "eval/reports/picture.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string_view>

#include "base/error.h"
#include "eval/reports/canvas.h"

namespace gyrus {
namespace {

constexpr int kPanel = 300;  // pixels
constexpr int kMargin = 22;  // of a panel, for its title and side marks
constexpr int kLegendHeight = 24;
constexpr int kTextSize = 14, kLegendTextSize = 12;
constexpr Colour kDivider{56, 56, 56};
constexpr Colour kWhite{235, 235, 235};

// Both axes of a plane run against the picture's: right or anterior at the left, anterior or superior on top.
struct Plane {
  int across, down, normal;
  const char* left_mark;
  const char* right_mark;
};
constexpr std::array<Plane, 3> kPlanes{{{0, 1, 2, "R", "L"}, {0, 2, 1, "R", "L"}, {1, 2, 0, "A", "P"}}};

// The box round everything that would not be black, so that the brain fills the panels.
Box field_of_view(const Backdrop& backdrop, const std::vector<Overlay>& overlays) {
  const Grid& grid = backdrop.grid;
  std::vector<LabelView> layers{backdrop.grey};
  for (const Overlay& overlay : overlays) layers.push_back(overlay.labels);
  Box box;
  for (const LabelView layer : layers) {
    if (layer.empty()) continue;
    if (std::ssize(layer) != grid.voxel_count()) {
      throw Error("{} voxels cannot be drawn on a volume of {}", layer.size(), grid.voxel_count());
    }
    const std::string blank(grid.size[0], '\0');
    for (int z = 0; z < grid.size[2]; ++z) {
      for (int y = 0; y < grid.size[1]; ++y) {
        const std::string_view row(reinterpret_cast<const char*>(&layer[grid.offset(0, y, z)]), grid.size[0]);
        if (row == blank) continue;
        const auto first = static_cast<int>(row.find_first_not_of('\0'));
        const auto last = static_cast<int>(row.find_last_not_of('\0'));
        box.include({{first, y, z}, {last + 1, y + 1, z + 1}});
      }
    }
  }
  return backdrop.grey.empty() || box.empty() ? Box{{}, grid.size} : box;
}

// A pixel's centre lies between two voxels along each axis. One that is off the grid has no weight.
struct Between {
  std::array<int, 2> voxel;
  std::array<float, 2> weight;
};

// One slice's values at a panel's pixels, interpolated linearly: first along the rows, and then between them.
class SmoothSlice {
 public:
  template <class ValueAt>
  SmoothSlice(const std::vector<Between>& across, const std::vector<Between>& down, ValueAt value_at)
      : down_(down), rows_(down.front().voxel[1] + 1) {
    std::vector<float> voxels(across.front().voxel[1] + 1);
    for (int j = down.back().voxel[0]; j < std::ssize(rows_); ++j) {
      for (int i = across.back().voxel[0]; i < std::ssize(voxels); ++i) voxels[i] = value_at(i, j);
      if (std::ranges::all_of(voxels, [](float value) { return value == 0; })) continue;
      rows_[j].resize(kPanel);
      std::ranges::transform(across, rows_[j].begin(), [&](const Between& it) {
        return it.weight[0] * voxels[it.voxel[0]] + it.weight[1] * voxels[it.voxel[1]];
      });
    }
  }

  bool is_blank(int v) const { return rows_[down_[v].voxel[0]].empty() && rows_[down_[v].voxel[1]].empty(); }

  std::array<float, kPanel> row(int v) const {
    std::array<float, kPanel> values{};
    for (int side = 0; side < 2; ++side) {
      const std::vector<float>& from = rows_[down_[v].voxel[side]];
      const float weight = down_[v].weight[side];
      for (std::size_t u = 0; u < from.size(); ++u) values[u] += weight * from[u];
    }
    return values;
  }

 private:
  const std::vector<Between>& down_;
  std::vector<std::vector<float>> rows_;  // by voxel downwards; empty if all zero
};

// Draws a line where `share`, which is 1 in a region and 0 outside, passes 1/2, and a thin wash within it.
// Returns whether there was anything to draw.
bool draw_region(Canvas& canvas, int left, int top, const SmoothSlice& share, const Colour& colour) {
  constexpr float kWash = 0.22F, kLineReach = 1.3F;
  bool is_drawn = false;
  for (int v = 1; v < kPanel - 1; ++v) {
    if (share.is_blank(v)) continue;
    const auto above = share.row(v - 1), row = share.row(v), below = share.row(v + 1);
    for (int u = 1; u < kPanel - 1; ++u) {
      if (row[u] == 0) continue;
      const float dx = (row[u + 1] - row[u - 1]) / 2, dy = (below[u] - above[u]) / 2;
      const float pixels_from_line = std::abs(row[u] - 0.5F) / (std::sqrt(dx * dx + dy * dy) + 1e-6F);
      const float opacity = std::clamp(kLineReach - pixels_from_line, row[u] >= 0.5F ? kWash : 0, 1.0F);
      canvas.blend(left + u, top + v, colour, opacity);
      is_drawn = true;
    }
  }
  return is_drawn;
}

// Lays panels out in rows and columns, all to one scale, above a legend of the inks that they used.
class Sheet {
 public:
  Sheet(const Backdrop& backdrop, const LabelScheme& scheme, const std::vector<Overlay>& overlays,
        int columns, int rows)
      : backdrop_(backdrop),
        inks_(inks_for(scheme)),
        is_used_(inks_.size()),
        view_(field_of_view(backdrop, overlays)),
        height_(rows * kPanel),
        canvas_(columns * kPanel, height_ + kLegendHeight) {
    const Index3 size = view_.size();
    const Vector3 spacing = backdrop.grid.spacing();
    const double extent = std::max({size[0] * spacing[0], size[1] * spacing[1], size[2] * spacing[2]});
    pixel_mm_ = extent / (kPanel - 2 * kMargin);
  }

  void draw(int column, int row, const Plane& plane, int slice, const Overlay& overlay) {
    const Grid& grid = backdrop_.grid;
    const std::array<std::int64_t, 3> strides{1, grid.size[0], std::int64_t{grid.size[0]} * grid.size[1]};
    const std::vector<Between> across = voxels_of_pixels(plane.across), down = voxels_of_pixels(plane.down);
    const auto voxel_at = [&](int i, int j) {
      return i * strides[plane.across] + j * strides[plane.down] + slice * strides[plane.normal];
    };
    const int left = column * kPanel, top = row * kPanel;
    if (!backdrop_.grey.empty()) {
      const SmoothSlice grey(across, down, [&](int i, int j) { return backdrop_.grey[voxel_at(i, j)]; });
      for (int v = 0; v < kPanel; ++v) canvas_.set_grey(left, top + v, grey.row(v).data(), kPanel);
    }
    for (std::size_t ink = 0; ink < inks_.size() && !overlay.labels.empty(); ++ink) {
      const Region& region = inks_[ink].region;
      const SmoothSlice share(across, down,
                              [&](int i, int j) { return region.has(overlay.labels[voxel_at(i, j)]); });
      if (draw_region(canvas_, left, top, share, inks_[ink].colour)) is_used_[ink] = true;
    }
    if (column > 0) canvas_.fill(left, top, left + 1, top + kPanel, kDivider);
    canvas_.fill(left, top + kPanel - 1, left + kPanel, top + kPanel, kDivider);
    if (!overlay.title.empty()) texts_.push_back({left + 6, top + 16, kTextSize, overlay.title});
    texts_.push_back({left + 6, top + kPanel / 2 + 5, kTextSize, plane.left_mark});
    texts_.push_back({left + kPanel - 15, top + kPanel / 2 + 5, kTextSize, plane.right_mark});
  }

  Png finish(Lettering lettering) {
    int x = 6;
    for (std::size_t ink = 0; ink < inks_.size(); ++ink) {
      if (!is_used_[ink]) continue;
      canvas_.fill(x, height_ + 7, x + 10, height_ + 17, inks_[ink].colour);
      texts_.push_back({x + 15, height_ + 16, kLegendTextSize, inks_[ink].region.name()});
      x += 30 + Canvas::text_width(texts_.back().text, kLegendTextSize);
    }
    if (lettering == Lettering::kInPixels) {
      for (const PictureText& it : texts_) canvas_.write(it.x, it.y, it.text, it.size, kWhite);
      texts_.clear();
    }
    return {canvas_.png(), canvas_.width(), canvas_.height(), texts_};
  }

 private:
  // For each pixel along one axis of a panel. The voxels fall as the pixels rise.
  std::vector<Between> voxels_of_pixels(int axis) const {
    const int size = backdrop_.grid.size[axis];
    const double voxels_per_pixel = pixel_mm_ / backdrop_.grid.spacing()[axis];
    std::vector<Between> pixels(kPanel);
    for (int pixel = 0; pixel < kPanel; ++pixel) {
      const double position =
          (view_.begin[axis] + view_.end[axis] - 1) / 2.0 + (kPanel / 2.0 - pixel - 0.5) * voxels_per_pixel;
      for (int side = 0; side < 2; ++side) {
        const int voxel = static_cast<int>(std::floor(position)) + side;
        pixels[pixel].voxel[side] = std::clamp(voxel, 0, size - 1);
        if (voxel >= 0 && voxel < size)
          pixels[pixel].weight[side] = static_cast<float>(1 - std::abs(position - voxel));
      }
    }
    return pixels;
  }

  const Backdrop& backdrop_;
  std::vector<Ink> inks_;
  std::vector<bool> is_used_;
  Box view_;
  int height_;
  Canvas canvas_;
  std::vector<PictureText> texts_;
  double pixel_mm_ = 1;
};

// Neither zero, infinite nor NaN. The test is on the bits, since comparing floats keeps a loop from vectors.
bool is_tissue(float value) { return (std::bit_cast<std::uint32_t>(value) << 1) - 1 < 0xFEFFFFFFU; }

template <int Stride, class Value>
void to_grey(const Value* values, int stride, float low, float high, std::vector<std::uint8_t>& grey) {
  const float gain = high > low ? 235 / (high - low) : 0;
  std::uint8_t* const to = grey.data();
  const std::int64_t count = std::ssize(grey);
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) {
    const float value = values[i * (Stride == 0 ? stride : Stride)];
    const float above = value > low ? value : low, within = above < high ? above : high;
    const auto level = static_cast<int>(255 - (high - within) * gain);
    to[i] = static_cast<std::uint8_t>(level * static_cast<int>(is_tissue(value)));
  }
}

// `Stride` is 0 unless it is known at compile time, which lets the loop run in vectors.
template <int Stride, class Value>
Backdrop stretch_contrast(const Grid& grid, const Value* values, int stride = Stride) {
  constexpr std::int64_t kSamples = 30000;
  const std::int64_t voxels = grid.voxel_count();
  std::vector<float> sample;
  for (std::int64_t i = 0; i < voxels; i += (voxels / kSamples) | 1) {
    if (is_tissue(values[i * stride])) sample.push_back(values[i * stride]);
  }
  if (sample.empty()) return {grid, {}};
  const auto quantile = [&](double share) {
    const auto place = sample.begin() + static_cast<int>(share * static_cast<double>(sample.size()));
    std::ranges::nth_element(sample, place);
    return *place;
  };
  const float low = quantile(0.005), high = quantile(0.998);
  Backdrop backdrop{grid, std::vector<std::uint8_t>(voxels)};
  to_grey<Stride>(values, stride, low, high, backdrop.grey);
  return backdrop;
}

}  // namespace

Backdrop make_backdrop(const Volume<float>& image) {
  return stretch_contrast<1>(image.grid, image.voxels.data());
}

Backdrop make_backdrop(const Scan& scan) {
  return stretch_contrast<0>(
      {scan.size, Affine::scaling({scan.spacing[0], scan.spacing[1], scan.spacing[2]})}, scan.voxels.data(),
      scan.channels);
}

Index3 fullest_slices(const Index3& size, const std::vector<Overlay>& overlays) {
  std::array<std::vector<std::int64_t>, 3> counts;
  for (int axis = 0; axis < 3; ++axis) counts[axis].resize(size[axis]);
  for (const Overlay& overlay : overlays) {
    if (overlay.labels.empty()) continue;
    RunMask(overlay.labels, size, foreground())
        .for_each_row([&](int y, int z, std::span<const VoxelRun> runs) {
          for (const VoxelRun& run : runs) {
            for (int x = run.begin; x < run.end; ++x) ++counts[0][x];
            counts[1][y] += run.length();
            counts[2][z] += run.length();
          }
        });
  }
  Index3 slices;
  for (int axis = 0; axis < 3; ++axis) {
    const auto fullest = std::max_element(counts[axis].begin(), counts[axis].end());
    slices[axis] = *fullest == 0 ? size[axis] / 2 : static_cast<int>(fullest - counts[axis].begin());
  }
  return slices;
}

Png draw_three_planes(const Backdrop& backdrop, const LabelScheme& scheme,
                      const std::vector<Overlay>& overlays, Lettering lettering) {
  const Index3 slices = fullest_slices(backdrop.grid.size, overlays);
  Sheet sheet(backdrop, scheme, overlays, kPlanes.size(), std::ssize(overlays));
  for (int row = 0; row < std::ssize(overlays); ++row) {
    for (int column = 0; column < std::ssize(kPlanes); ++column) {
      const Plane& plane = kPlanes[column];
      sheet.draw(column, row, plane, slices[plane.normal],
                 {column == 0 ? overlays[row].title : "", overlays[row].labels});
    }
  }
  return sheet.finish(lettering);
}

std::map<std::size_t, const char*> ranks_to_picture(std::size_t count) {
  if (count == 0) return {};
  // A map keeps the first title of a rank.
  return {{0, count == 1 ? "The only case" : "Best"}, {count - 1, "Worst"}, {count / 2, "Median"}};
}

Png draw_axial_slice(const Backdrop& backdrop, const LabelScheme& scheme, int z,
                     const std::vector<Overlay>& overlays, Lettering lettering) {
  if (z < 0 || z >= backdrop.grid.size[2]) throw Error("the volume has no axial slice {}", z);
  Sheet sheet(backdrop, scheme, overlays, std::ssize(overlays), 1);
  for (int column = 0; column < std::ssize(overlays); ++column)
    sheet.draw(column, 0, kPlanes[0], z, overlays[column]);
  return sheet.finish(lettering);
}

}  // namespace gyrus
