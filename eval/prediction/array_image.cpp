#include "eval/prediction/array_image.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "data/images/stored_rows.h"

namespace gyrus {
namespace {

class StridedImage : public Image {
 public:
  StridedImage(ArrayView array, const Grid& grid) : array_(std::move(array)), header_{grid} {}

  const ImageHeader& header() const override { return header_; }
  void read_row(int y, int z, int /*frame*/, float* values) const override {
    const std::vector<std::int64_t>& strides = array_.strides;
    array_.read(y * strides[1] + z * strides[2], strides[0], {values, values + array_.shape[0]});
  }

 private:
  ArrayView array_;
  ImageHeader header_;
};

}  // namespace

void ArrayView::read(std::int64_t offset, std::int64_t stride, std::span<float> values) const {
  const auto convert = [&](const auto* from, auto step) {
    float* const to = values.data();
    const std::int64_t count = std::ssize(values);
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) to[i] = static_cast<float>(from[offset + i * step]);
  };
  // A constant step runs in vectors.
  std::visit(
      [&](const auto* from) {
        stride == 1 ? convert(from, std::integral_constant<int, 1>()) : convert(from, stride);
      },
      first);
}

std::string shape_text(const ArrayView& array) { return fmt::format("({})", fmt::join(array.shape, ", ")); }

bool has_usable_size(const ArrayView& array) {
  const double values = std::ranges::fold_left(array.shape, 1.0, std::multiplies());
  return values > 0 && values < kMaxVoxels;
}

std::shared_ptr<const Image> view_as_image(const ArrayView& array, const Affine& to_world,
                                           const std::string& name) {
  if (array.shape.size() != 3 || !has_usable_size(array)) {
    throw InputError("{}: has the shape {}. Give a 3D array (x, y, z) of at least 1 and under 2^31 voxels",
                     name, shape_text(array));
  }
  Grid grid{.to_world = to_world};
  std::ranges::copy(array.shape, grid.size.begin());
  check_grid(grid, name);
  return std::make_shared<StridedImage>(array, grid);
}

}  // namespace gyrus
