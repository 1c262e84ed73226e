#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/files.h"
#include "data/images/volume.h"

// Images as preparation sees them, whatever format they came in.
namespace gyrus {

struct ImageHeader {
  Grid grid;
  int frames = 1;            // how many 3D volumes it holds
  float zero_tolerance = 0;  // scaled integers can seldom hit 0 exactly; values up to this stand for it
  std::vector<std::string> warnings;  // each names the file
};

// An image in memory, in its stored type: most of a scan is background that need never be converted.
class Image {
 public:
  virtual ~Image() = default;

  virtual const ImageHeader& header() const = 0;
  // The values of one row of x, with any NaN or infinity.
  virtual void read_row(int y, int z, int frame, float* values) const = 0;
  // A quick test that never errs when it says yes.
  virtual bool row_is_zero(int /*y*/, int /*z*/, int /*frame*/) const { return false; }

  Volume<float> read_frame(int frame = 0) const;
};

// These choose the reader for the file's format. The second reads only the start of the file.
std::shared_ptr<const Image> read_image(const Path& path);
ImageHeader read_image_header(const Path& path);

// The caller's own values, (z, y, x), which are not copied. Refuses, as `name`, a grid that a file could not
// have or that the values do not fill.
std::shared_ptr<const Image> view_as_image(std::span<const float> values, const Grid& grid,
                                           const std::string& name);

// Gives an image that is not one file's: an array, or a series of DICOM files.
class ImageSource {
 public:
  virtual ~ImageSource() = default;
  virtual std::shared_ptr<const Image> read() const = 0;
  virtual ImageHeader header() const = 0;
  // All that its voxels depend on. None for an array.
  virtual std::vector<Path> files() const { return {}; }
};

std::shared_ptr<const ImageSource> hold_image(std::shared_ptr<const Image> image);

// Refuses, as `name`, an affine that is singular, and an image that is far larger than a body.
void check_grid(const Grid& grid, const std::string& name);

// The warning for an image with `count` voxels that are not finite.
std::string non_finite_warning(const Path& path, std::int64_t count);

}  // namespace gyrus
