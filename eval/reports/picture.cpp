#include "eval/reports/picture.h"

#include <stb_easy_font.h>
#include <stb_image_write.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "base/error.h"
#include "eval/scoring/statistics.h"

namespace gyrus {
namespace {

using Colour = std::array<std::uint8_t, 3>;

constexpr int kPanel = 300;  // pixels
constexpr int kMargin = 22;  // of a panel, for its title and side marks
constexpr int kLegendHeight = 20;
constexpr std::size_t kLongestLargeTitle = 22;
constexpr Colour kDivider{56, 56, 56};
constexpr Colour kWhite{235, 235, 235};

// By a region's place in its scheme. The first three are the whole, core and enhancing tumour's.
constexpr std::array<Colour, 10> kColours{{{60, 165, 245},
                                           {245, 225, 60},
                                           {235, 70, 40},
                                           {70, 200, 110},
                                           {200, 110, 235},
                                           {245, 150, 40},
                                           {60, 220, 220},
                                           {245, 140, 190},
                                           {160, 120, 70},
                                           {170, 220, 60}}};

struct Ink {
  const Region* region;
  Colour colour;
  bool is_used = false;
};

std::vector<Ink> inks_for(const LabelScheme& scheme) {
  std::vector<Ink> inks;
  for (const Region& region : scheme.is_tumour ? tumour_regions() : scheme.regions)
    inks.push_back({&region, kColours[inks.size() % kColours.size()]});
  return inks;
}

// For each label, the ink of the innermost region that holds it.
std::array<Ink*, 256> inks_by_label(std::vector<Ink>& inks) {
  std::array<Ink*, 256> found{};
  for (int label = 0; label < 256; ++label) {
    for (Ink& ink : inks) {
      const bool is_inner =
          found[label] == nullptr || ink.region->classes().size() < found[label]->region->classes().size();
      if (ink.region->has(label) && is_inner) found[label] = &ink;
    }
  }
  return found;
}

// Both axes of a plane run against the picture's: right or anterior at the left, anterior or superior on top.
struct Plane {
  int across, down, normal;
  const char* left_mark;
  const char* right_mark;
};
constexpr std::array<Plane, 3> kPlanes{{{0, 1, 2, "R", "L"}, {0, 2, 1, "R", "L"}, {1, 2, 0, "A", "P"}}};

class Canvas {
 public:
  Canvas(int width, int height) : width_(width), height_(height), pixels_(width * height) {}

  void fill(int left, int top, int right, int bottom, const Colour& colour) {
    for (int y = std::max(top, 0); y < std::min(bottom, height_); ++y) {
      for (int x = std::max(left, 0); x < std::min(right, width_); ++x) pixels_[y * width_ + x] = colour;
    }
  }

  // Returns the x at which the text ends.
  int write(int x, int y, std::string text, float scale = 1) {
    std::replace_if(
        text.begin(), text.end(), [](char character) { return character < ' ' || character > '~'; }, '?');
    struct Vertex {
      float x, y, unused[2];
    };
    constexpr std::size_t kMostQuadsPerCharacter = 16;
    std::vector<std::array<Vertex, 4>> quads(text.size() * kMostQuadsPerCharacter);
    quads.resize(
        stb_easy_font_print(0, 0, text.data(), nullptr, quads.data(), quads.size() * sizeof quads[0]));
    for (const auto& quad : quads) {
      fill(x + quad[0].x * scale, y + quad[0].y * scale, x + quad[2].x * scale, y + quad[2].y * scale,
           kWhite);
    }
    return x + stb_easy_font_width(text.data()) * scale;
  }

  Png png() const {
    Png result;
    const auto append = [](void* bytes, void* data, int size) {
      static_cast<std::string*>(bytes)->append(static_cast<const char*>(data), size);
    };
    if (stbi_write_png_to_func(append, &result.bytes, width_, height_, 3, pixels_.data(), 0) == 0) {
      throw Error("a picture of {}x{} pixels cannot be encoded", width_, height_);
    }
    return result;
  }

 private:
  int width_, height_;
  std::vector<Colour> pixels_;
};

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

// Lays panels out in rows and columns, all to one scale, above a legend of the inks that they used.
class Sheet {
 public:
  Sheet(const Backdrop& backdrop, const LabelScheme& scheme, const std::vector<Overlay>& overlays,
        int columns, int rows)
      : backdrop_(backdrop),
        inks_(inks_for(scheme)),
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
    const std::vector<int> across = voxels_of_pixels(plane.across);
    const std::vector<int> down = voxels_of_pixels(plane.down);
    const auto voxel_at = [&](int u, int v) -> std::int64_t {
      if (across[u] < 0 || down[v] < 0) return -1;
      return across[u] * strides[plane.across] + down[v] * strides[plane.down] +
             slice * strides[plane.normal];
    };
    const auto ink_at = [&](int u, int v) {
      const std::int64_t voxel = voxel_at(u, v);
      return voxel < 0 || overlay.labels.empty() ? nullptr : ink_of_[overlay.labels[voxel]];
    };

    const int left = column * kPanel;
    const int top = row * kPanel;
    for (int v = 1; v < kPanel - 1; ++v) {
      for (int u = 1; u < kPanel - 1; ++u) {
        const std::int64_t voxel = voxel_at(u, v);
        if (voxel < 0) continue;
        Colour colour;
        colour.fill(backdrop_.grey.empty() ? 0 : backdrop_.grey[voxel]);
        if (Ink* const ink = ink_at(u, v)) {
          // A solid outline round a thin wash leaves the tissue visible.
          const bool inside = ink_at(u - 1, v) == ink && ink_at(u + 1, v) == ink && ink_at(u, v - 1) == ink &&
                              ink_at(u, v + 1) == ink;
          for (int i = 0; i < 3; ++i)
            colour[i] = inside ? (3 * colour[i] + 2 * ink->colour[i]) / 5 : ink->colour[i];
          ink->is_used = true;
        }
        canvas_.fill(left + u, top + v, left + u + 1, top + v + 1, colour);
      }
    }
    if (column > 0) canvas_.fill(left, top, left + 1, top + kPanel, kDivider);
    canvas_.fill(left, top + kPanel - 1, left + kPanel, top + kPanel, kDivider);
    canvas_.write(left + 6, top + 5, overlay.title, overlay.title.size() <= kLongestLargeTitle ? 2 : 1);
    canvas_.write(left + 6, top + kPanel / 2 - 7, plane.left_mark, 2);
    canvas_.write(left + kPanel - 16, top + kPanel / 2 - 7, plane.right_mark, 2);
  }

  Png finish() {
    int x = 6;
    for (const Ink& ink : inks_) {
      if (!ink.is_used) continue;
      canvas_.fill(x, height_ + 5, x + 9, height_ + 14, ink.colour);
      x = canvas_.write(x + 13, height_ + 6, ink.region->name()) + 14;
    }
    return canvas_.png();
  }

 private:
  // The voxel under each pixel along one axis of a panel, or -1.
  std::vector<int> voxels_of_pixels(int axis) const {
    const int size = backdrop_.grid.size[axis];
    const double voxels_per_pixel = pixel_mm_ / backdrop_.grid.spacing()[axis];
    std::vector<int> voxels(kPanel);
    for (int pixel = 0; pixel < kPanel; ++pixel) {
      const double position =
          (view_.begin[axis] + view_.end[axis]) / 2.0 + (kPanel / 2.0 - pixel - 0.5) * voxels_per_pixel;
      voxels[pixel] = position >= 0 && position < size ? static_cast<int>(position) : -1;
    }
    return voxels;
  }

  const Backdrop& backdrop_;
  std::vector<Ink> inks_;
  std::array<Ink*, 256> ink_of_ = inks_by_label(inks_);
  Box view_;
  int height_;
  Canvas canvas_;
  double pixel_mm_ = 1;
};

// For each axis the slice with the most foreground, or the middle one.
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

template <class Value>
Backdrop stretch_contrast(const Grid& grid, const Value* values, int stride) {
  constexpr std::int64_t kSamples = 100000;
  const auto is_tissue = [](float value) { return value != 0 && std::isfinite(value); };
  const std::int64_t voxels = grid.voxel_count();
  std::vector<double> sample;
  for (std::int64_t i = 0; i < voxels; i += voxels / kSamples + 1) {
    if (is_tissue(values[i * stride])) sample.push_back(values[i * stride]);
  }
  if (sample.empty()) return {grid, {}};
  const auto low = static_cast<float>(quantile(sample, 0.005));
  const auto high = static_cast<float>(quantile(sample, 0.998));
  const float gain = high > low ? 235 / (high - low) : 0;

  Backdrop backdrop{grid, std::vector<std::uint8_t>(voxels)};
  for (std::int64_t i = 0; i < voxels; ++i) {
    const float value = values[i * stride];
    if (is_tissue(value)) backdrop.grey[i] = 255 - (high - std::clamp(value, low, high)) * gain;
  }
  return backdrop;
}

}  // namespace

Backdrop make_backdrop(const Volume<float>& image) {
  return stretch_contrast(image.grid, image.voxels.data(), 1);
}

Backdrop make_backdrop(const Scan& scan) {
  return stretch_contrast({scan.size, Affine::scaling({scan.spacing[0], scan.spacing[1], scan.spacing[2]})},
                          scan.voxels.data(), scan.channels);
}

Png draw_three_planes(const Backdrop& backdrop, const LabelScheme& scheme,
                      const std::vector<Overlay>& overlays) {
  const Index3 slices = fullest_slices(backdrop.grid.size, overlays);
  Sheet sheet(backdrop, scheme, overlays, kPlanes.size(), std::ssize(overlays));
  for (int row = 0; row < std::ssize(overlays); ++row) {
    for (int column = 0; column < std::ssize(kPlanes); ++column) {
      const Plane& plane = kPlanes[column];
      sheet.draw(column, row, plane, slices[plane.normal],
                 {column == 0 ? overlays[row].title : "", overlays[row].labels});
    }
  }
  return sheet.finish();
}

std::map<std::size_t, const char*> ranks_to_picture(std::size_t count) {
  if (count == 0) return {};
  // A map keeps the first title of a rank.
  return {{0, count == 1 ? "The only case" : "Best"}, {count - 1, "Worst"}, {count / 2, "Median"}};
}

Png draw_axial_slice(const Backdrop& backdrop, const LabelScheme& scheme, int z,
                     const std::vector<Overlay>& overlays) {
  if (z < 0 || z >= backdrop.grid.size[2]) throw Error("the volume has no axial slice {}", z);
  Sheet sheet(backdrop, scheme, overlays, std::ssize(overlays), 1);
  for (int column = 0; column < std::ssize(overlays); ++column)
    sheet.draw(column, 0, kPlanes[0], z, overlays[column]);
  return sheet.finish();
}

}  // namespace gyrus
