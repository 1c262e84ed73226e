#include "tests/data/samples.h"

#include <gtest/gtest.h>
#include <nifti2_io.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "data/images/gzip.h"

namespace gyrus::testing {
namespace {

template <class T>
void append(std::string& bytes, double value, bool swapped) {
  const T stored = static_cast<T>(std::is_integral_v<T> ? std::round(value) : value);
  bytes.append(reinterpret_cast<const char*>(&stored), sizeof stored);
  if (swapped) std::reverse(bytes.end() - sizeof stored, bytes.end());
}

template <class Header>
std::string header_bytes(const Grid& grid, int frames, const Storage& storage, bool pair) {
  const double unit = storage.units == NIFTI_UNITS_METER    ? 1e-3
                      : storage.units == NIFTI_UNITS_MICRON ? 1e3
                                                            : 1;
  const NiftiGeometry geometry =
      NiftiHeader::for_grid({grid.size, Affine::scaling({unit, unit, unit}) * grid.to_world}).geometry;
  Header header{.sizeof_hdr = sizeof(Header)};
  std::memcpy(header.magic, storage.version == 1 ? "n+1" : "n+2", 4);
  if (pair) header.magic[1] = 'i';
  header.vox_offset = pair ? 0 : sizeof header + 4 + storage.extension_bytes;
  header.datatype = storage.datatype;
  header.scl_slope = storage.slope;
  header.scl_inter = storage.intercept;
  header.xyzt_units = storage.units;
  std::ranges::copy(std::array{4, grid.size[0], grid.size[1], grid.size[2], frames}, header.dim);
  std::ranges::copy(geometry.pixdim, header.pixdim);
  if (storage.qform) {
    header.qform_code = 1;
    std::tie(header.quatern_b, header.quatern_c, header.quatern_d) = std::tuple_cat(geometry.quaternion);
    std::tie(header.qoffset_x, header.qoffset_y, header.qoffset_z) = std::tuple_cat(geometry.offset);
  }
  if (storage.sform) {
    header.sform_code = 2;
    std::ranges::copy(geometry.sform.rows[0], header.srow_x);
    std::ranges::copy(geometry.sform.rows[1], header.srow_y);
    std::ranges::copy(geometry.sform.rows[2], header.srow_z);
  }
  if (storage.swapped) swap_nifti_header(&header, storage.version);
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) +
         std::string(4 + storage.extension_bytes, '\0');
}

const std::map<int, void (*)(std::string&, double, bool)> kWriters{
    {DT_INT16, append<std::int16_t>}, {DT_UINT16, append<std::uint16_t>},
    {DT_INT32, append<std::int32_t>}, {DT_UINT32, append<std::uint32_t>},
    {DT_INT64, append<std::int64_t>}, {DT_UINT64, append<std::uint64_t>},
    {DT_FLOAT32, append<float>},      {DT_FLOAT64, append<double>}};

}  // namespace

Storage Storage::random(Random& random) {
  const auto forms = random.below(3);
  return {.version = 1 + static_cast<int>(random.below(2)),
          .datatype = std::next(kWriters.begin(), random.below(std::ssize(kWriters)))->first,
          .swapped = random.below(2) == 0,
          .slope = std::array{0.0, 1.0, 0.125}[random.below(3)],
          .intercept = -8.0 * static_cast<double>(random.below(2)),
          .qform = forms != 0,
          .sform = forms != 1,
          .units = static_cast<int>(random.below(4)),
          .extension_bytes = 32 * static_cast<int>(random.below(2)),
          .ending = std::array{".nii", ".nii.gz", ".NII.GZ", ".Nii", ".hdr"}[random.below(5)]};
}

Path store(const Path& stem, const std::vector<Volume<float>>& frames, const Storage& storage) {
  const bool pair = storage.ending == ".hdr";
  const auto make_header = storage.version == 1 ? header_bytes<nifti_1_header> : header_bytes<nifti_2_header>;
  std::string bytes = make_header(frames[0].grid, static_cast<int>(frames.size()), storage, pair);
  std::string voxels;
  const auto write = kWriters.at(storage.datatype);
  for (const Volume<float>& frame : frames) {
    for (const double value : frame.voxels) {
      write(voxels, storage.slope == 0 ? value : (value - storage.intercept) / storage.slope,
            storage.swapped);
    }
  }
  if (pair) write_file(stem.string() + ".img", voxels);
  if (!pair) bytes += voxels;
  Path path = stem.string() + storage.ending;
  write_file(path, storage.ending.size() > 4 ? gzip(bytes) : bytes);
  return path;
}

Volume<float> shuffle_axes(const Volume<float>& volume, Random& random) {
  Index3 order{0, 1, 2};
  random.shuffle(order);
  Grid grid;
  Affine to_old = Affine::scaling({0, 0, 0});
  for (int a = 0; a < 3; ++a) {
    const bool flipped = random.below(2) == 0;
    grid.size[a] = volume.grid.size[order[a]];
    to_old.rows[order[a]][a] = flipped ? -1 : 1;
    to_old.rows[order[a]][3] = flipped ? grid.size[a] - 1 : 0;
  }
  grid.to_world = volume.grid.to_world * to_old;
  Volume<float> shuffled(grid);
  for (int z = 0; z < grid.size[2]; ++z) {
    for (int y = 0; y < grid.size[1]; ++y) {
      for (int x = 0; x < grid.size[0]; ++x) {
        const Vector3 old = to_old({1.0 * x, 1.0 * y, 1.0 * z});
        shuffled.at(x, y, z) =
            volume.at(static_cast<int>(old[0]), static_cast<int>(old[1]), static_cast<int>(old[2]));
      }
    }
  }
  return shuffled;
}

std::vector<Volume<float>> small_brain(const Index3& size, const Vector3& spacing) {
  const Vector3 corner{spacing[0] * (1 - size[0]) / 2, spacing[1] * (1 - size[1]) / 2,
                       spacing[2] * (1 - size[2]) / 2};
  const Grid grid{size, Affine::scaling(spacing, corner)};
  const Phantom phantom = draw_phantom(grid, Random(3), true, 1);
  std::vector<Volume<float>> volumes(5, Volume<float>(grid));
  for (int m = 0; m < 4; ++m) std::ranges::copy(phantom.images[m].voxels, volumes[m].voxels.begin());
  const LabelScheme scheme = brats2018_scheme();
  std::ranges::transform(phantom.mask.voxels, volumes[4].voxels.begin(),
                         [&](int flags) { return scheme.encode(flags); });
  return volumes;
}

Case store_case(const Path& folder, const std::vector<Volume<float>>& volumes) {
  for (std::size_t i = 0; i < volumes.size(); ++i)
    store(folder / (i < 4 ? kModalities[i] : "seg"), {volumes[i]});
  return open_dataset(folder).cases[0];
}

std::string logged(const std::function<void()>& action) {
  ::testing::internal::CaptureStderr();
  action();
  return ::testing::internal::GetCapturedStderr();
}

}  // namespace gyrus::testing
