#include "data/images/image.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace gyrus {
namespace {

constexpr double kMaxWidthMm = 1000, kMaxHeightMm = 2500;  // the second from foot to head
constexpr double kMinVoxelMm = 0.01;
constexpr double kMaxDistanceMm = 1e5;  // further out, rounding would swallow whole voxels

class ArrayImage : public Image {
 public:
  ArrayImage(std::span<const float> values, const Grid& grid) : values_(values), header_{grid} {}

  const ImageHeader& header() const override { return header_; }
  void read_row(int y, int z, int /*frame*/, float* values) const override {
    std::copy_n(&values_[header_.grid.offset(0, y, z)], header_.grid.size[0], values);
  }

 private:
  std::span<const float> values_;
  ImageHeader header_;
};

class HeldImage : public ImageSource {
 public:
  explicit HeldImage(std::shared_ptr<const Image> image) : image_(std::move(image)) {}
  std::shared_ptr<const Image> read() const override { return image_; }
  ImageHeader header() const override { return image_->header(); }

 private:
  std::shared_ptr<const Image> image_;
};

}  // namespace

std::shared_ptr<const ImageSource> hold_image(std::shared_ptr<const Image> image) {
  return std::make_shared<HeldImage>(std::move(image));
}

std::shared_ptr<const Image> view_as_image(std::span<const float> values, const Grid& grid,
                                           const std::string& name) {
  const auto [x, y, z] = grid.size;
  if (std::ranges::min(grid.size) < 1 || 1.0 * x * y * z != static_cast<double>(values.size()))
    throw InputError("{}: has {} values, which do not fill {} x {} x {} voxels", name, values.size(), x, y,
                     z);
  check_grid(grid, name);
  return std::make_shared<ArrayImage>(values, grid);
}

void check_grid(const Grid& grid, const std::string& name) {
  const Vector3 spacing = grid.spacing();
  const Vector3 first = grid.to_world({0, 0, 0});
  if (!(grid.voxel_mm3() > 0.1 * spacing[0] * spacing[1] * spacing[2])) {
    throw InputError("{}: its affine is singular or not finite. Repair its qform or sform", name);
  }
  for (int a = 0; a < 3; ++a) {
    if (!(std::abs(first[a]) < kMaxDistanceMm)) {
      throw InputError("{}: lies {:g} mm from the scanner's origin. Repair its qform or sform", name,
                       first[a]);
    }
    const bool is_upright = std::abs(grid.to_world.rows[2][a]) > 0.9 * spacing[a];
    if (spacing[a] * grid.size[a] > (is_upright ? kMaxHeightMm : kMaxWidthMm) || spacing[a] < kMinVoxelMm) {
      throw InputError("{}: claims {}, which is {}. Repair its voxel size or units", name, grid.describe(),
                       spacing[a] < kMinVoxelMm ? "too fine for a scanner" : "over a metre wide");
    }
  }
}

Volume<float> Image::read_frame(int frame) const {
  Volume<float> volume(header().grid);
  for (int z = 0; z < volume.grid.size[2]; ++z) {
    for (int y = 0; y < volume.grid.size[1]; ++y) read_row(y, z, frame, &volume.at(0, y, z));
  }
  return volume;
}

std::string non_finite_warning(const Path& path, std::int64_t count) {
  return fmt::format("{}: {} voxels are NaN or infinite, and count as background", path.string(), count);
}

}  // namespace gyrus
