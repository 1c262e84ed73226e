#include "data/preparation/scan.h"

#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/memory.h"
#include "data/cache/open_file.h"
#include "data/images/nifti.h"
#include "data/images/resample.h"
#include "data/parallel.h"
#include "data/preparation/case_images.h"
#include "data/preparation/intensities.h"
#include "data/preparation/normaliser.h"
#include "data/preparation/scan_labels.h"
#include "data/wide_vectors.h"
#include "kernels/crop_ops.h"

namespace gyrus {
namespace {

constexpr double kSameSpacing = 0.02;  // resampling by less would only blur
constexpr double kMaxScanVoxels = 0x1p29;

std::array<bool, 3> thick_axes(const Vector3& spacing) {
  const double threshold = 0.999 * std::max(3.0, 1.5 * std::ranges::min(spacing));
  return {spacing[0] > threshold, spacing[1] > threshold, spacing[2] > threshold};
}

Grid model_grid(const Grid& box, const Preprocessing& preprocessing, const std::string& id) {
  const std::optional<Spacing>& target = preprocessing.spacing;
  if (!target) return box;
  const Vector3 spacing = box.spacing();
  Vector3 ratios{};
  double voxels = 1;
  for (int a = 0; a < 3; ++a) {
    if (!((*target)[a] > 0 && (*target)[a] <= 100))
      throw InputError("a spacing of {} mm is not between 0 and 100", (*target)[a]);
    ratios[a] = (*target)[a] / spacing[a];
    const bool stays_thick = thick_axes(spacing)[a] && ratios[a] < 1 && !preprocessing.upsamples_thick_slices;
    if (std::abs(ratios[a] - 1) < kSameSpacing || stays_thick) ratios[a] = 1;
    voxels *= std::ceil(box.size[a] / ratios[a]);
  }
  if (voxels > kMaxScanVoxels)
    throw InputError("case {} would have {:.3g} voxels at that spacing. Choose a larger one", id, voxels);
  return scaled_grid(box, ratios);
}

// Normalises slice z and interleaves its channels as (y, x, channel). A voxel is kInside if any channel is
// not zero. A zero stays zero, which after a z-score is the mean.
GYRUS_WIDE_VECTORS void pack_slice(const std::vector<Volume<float>>& channels,
                                   const std::vector<Normaliser>& normalisers, int z,
                                   std::span<std::int16_t> voxels, Mask& mask) {
  const std::int64_t count = channels[0].grid.offset(0, 0, 1);
  const int stride = static_cast<int>(channels.size());
  std::uint8_t* labels = &mask.voxels[z * count];
  std::vector<std::int16_t> planes(count * stride);
  for (int c = 0; c < stride; ++c) {
    const float* from = &channels[c].at(0, 0, z);
    std::int16_t* fixed = &planes[c * count];
    const Normaliser normaliser = normalisers[c];
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) {
      fixed[i] = normaliser(from[i]);
      labels[i] |= from[i] != 0 ? kInside : 0;
    }
  }
  const auto interleave = [from = planes.data(), to = &voxels[z * count * stride], count](auto width) {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) {
      for (int c = 0; c < width; ++c) to[i * width + c] = from[c * count + i];
    }
  };
  // Only a constant width runs in vectors.
  if (stride == 4) return interleave(std::integral_constant<int, 4>());
  interleave(stride);
}

Scan build_scan(CaseImages images, const Grid& grid, ScanLabels labels, const Preprocessing& preprocessing) {
  std::vector<Normaliser> normalisers(images.channels.size());
  parallel_for(images.channels.size(), [&](int c) {
    const Channel& channel = preprocessing.channels[c];
    Volume<float>& image = images.channels[c];
    // Beyond an image's edge resampling sees zero, which after a z-score is the mean.
    if (!preprocessing.is_of_brains())
      apply_window(image,
                   channel.normalisation == Normalisation::kFixed ? channel.window : own_window(image));
    image = resample(std::move(image), grid);
    normalisers[c] = preprocessing.is_of_brains() ? fit_normaliser(image, channel.normalisation)
                                                  : Normaliser{.scale = 1 / kVoxelUnit};
  });
  if (!preprocessing.is_of_brains()) {
    for (std::uint8_t& label : labels.mask.voxels) label |= kInside;
  }
  std::vector<std::int16_t> voxels(grid.voxel_count() * images.channels.size());
  parallel_for(grid.size[2],
               [&](int z) { pack_slice(images.channels, normalisers, z, voxels, labels.mask); });
  Scan scan{.size = grid.size,
            .channels = static_cast<int>(images.channels.size()),
            .voxels = std::move(voxels),
            .labels = std::move(labels.mask.voxels),
            .slices = std::move(labels.slices),
            .thick = thick_axes(grid.spacing()),
            .to_world = grid.to_world,
            .source = images.source,
            .source_box = images.source_box,
            .hashes = images.hashes,
            .has_skull = images.has_skull};
  std::ranges::copy(grid.spacing(), scan.spacing.begin());
  for (const auto bytes :
       {std::as_bytes(scan.voxels), std::as_bytes(scan.labels), std::as_bytes(std::span(scan.slices))})
    scan.checksum = libdeflate_crc32(scan.checksum, bytes.data(), bytes.size());
  return scan;
}

}  // namespace

template <class T>
SharedArray<T> Scan::keep(std::vector<T> values) const {
  if (scratch_folder.empty()) return values;
  const OpenFile file = OpenFile::scratch(scratch_folder);
  file.write(std::as_bytes(std::span(values)));
  file.flush();
  return file.map().part<T>(0, values.size());
}

template SharedArray<std::int16_t> Scan::keep(std::vector<std::int16_t>) const;
template SharedArray<std::uint8_t> Scan::keep(std::vector<std::uint8_t>) const;

NiftiHeader Scan::output_header() const { return header_like(source_file, source); }

Content Scan::content() const {
  Content all;
  for (const auto& entry : hashes) entry.second.add_to(all);
  return all;
}

// Equal to the CRC of the same bytes with the grade as its starting value, without reading them again.
std::uint32_t Scan::fingerprint(Grade grade) const {
  return crc32_combine(static_cast<std::uint32_t>(grade), checksum, bytes() + slices.size());
}

Scan load_scan(const Case& scan_case, const Preprocessing& preprocessing,
               const std::optional<LabelScheme>& scheme, Findings& findings, const ImagesVisitor& visit) {
  if (preprocessing.channels.empty() || preprocessing.channels.size() > op::kMostChannels)
    throw InputError("a model takes 1 to {} channels, not {}", op::kMostChannels,
                     preprocessing.channels.size());
  auto images = read_case_images(scan_case, preprocessing, findings);
  if (!images) return {};
  const Grid box = images->channels[0].grid;
  const Grid& source = images->source;
  Grid grid;
  SourceLabels labels{source, std::nullopt, std::vector<SliceLabel>(source.size[axial_axis(source)])};
  findings.attempt([&] {
    grid = model_grid(box, preprocessing, scan_case.id);
    require_memory(grid.voxel_count() * (6 * preprocessing.channels.size() + 1), "case " + scan_case.id);
    if (scheme) labels = read_source_labels(scan_case, source, *scheme, findings, images->raw.alignments);
  });
  if (!findings.problems.empty()) return {};
  if (visit) visit(*images, preprocessing);
  images->raw = {};
  Scan scan = build_scan(std::move(*images), grid, resample_labels(labels, box, grid), preprocessing);
  scan.source_file = scan_case.images.at(scan.hashes.begin()->first).path;
  return scan;
}

Scan load_scan(const Case& scan_case, const Preprocessing& preprocessing,
               const std::optional<LabelScheme>& scheme) {
  Findings findings;
  Scan scan = load_scan(scan_case, preprocessing, scheme, findings);
  findings.raise();
  return scan;
}

Spacing median_spacing(const std::vector<Case>& cases) {
  // In parallel, since a DICOM series shows its grid only once it is converted.
  std::vector<Vector3> spacings(cases.size());
  std::vector<Findings> unread(cases.size());
  parallel_for(cases.size(), [&](int i) {
    unread[i].attempt([&] { spacings[i] = case_grid(cases[i]).in_ras_order().spacing(); });
  });
  std::erase(spacings, Vector3{});
  if (spacings.empty()) {
    Findings findings;
    for (const Findings& found : unread) findings.add(found);
    findings.raise();
    throw Error("a median spacing needs at least one case");
  }
  Spacing median{};
  for (int a = 0; a < 3; ++a) {
    const auto middle = spacings.begin() + (std::ssize(spacings) - 1) / 2;
    std::ranges::nth_element(spacings, middle, {}, [a](const Vector3& spacing) { return spacing[a]; });
    median[a] = static_cast<float>(std::round((*middle)[a] * 1e4) / 1e4);
  }
  return median;
}

Volume<float> to_source_box(const Scan& scan, std::span<const float> values, int channel) {
  const std::size_t voxels = scan.grid().voxel_count();
  if (values.empty() || values.size() % voxels != 0)
    throw Error("{} values do not fit a scan of {} voxels", values.size(), voxels);
  const Grid box = scan.source.cropped(scan.source_box);
  const std::size_t channels = values.size() / voxels;
  Volume<float> own(scan.grid());
  for (std::size_t i = 0; i < voxels; ++i) own.voxels[i] = values[i * channels + channel];
  own = resample(std::move(own), box.in_ras_order());
  if (!is_aligned(own.grid, box)) return realign(own, box);
  own.grid = box;
  return own;
}

}  // namespace gyrus
