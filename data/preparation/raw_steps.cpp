#include "data/preparation/raw_steps.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/memory.h"
#include "data/images/formats.h"
#include "data/layouts/layouts.h"
#include "data/parallel.h"
#include "data/preparation/image_survey.h"
#include "data/registration/warp.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

// An aligned image seen through a brain mask, which saves a copy of it.
class MaskedImage : public Image {
 public:
  MaskedImage(std::shared_ptr<const Volume<float>> values, std::shared_ptr<const Mask> mask)
      : values_(std::move(values)), mask_(std::move(mask)), header_{values_->grid} {}

  const ImageHeader& header() const override { return header_; }

  void read_row(int y, int z, int /*frame*/, float* values) const override {
    const int width = header_.grid.size[0];
    std::copy_n(&values_->at(0, y, z), width, values);
    if (!mask_) return;
    const std::uint8_t* const inside = &mask_->at(0, y, z);
#pragma omp simd
    for (int x = 0; x < width; ++x) values[x] = inside[x] != 0 ? values[x] : 0;
  }

  bool row_is_zero(int y, int z, int /*frame*/) const override {
    return mask_ && is_background({&mask_->at(0, y, z), static_cast<std::size_t>(header_.grid.size[0])});
  }

 private:
  std::shared_ptr<const Volume<float>> values_;
  std::shared_ptr<const Mask> mask_;
  ImageHeader header_;
};

Volume<float> read_finite(const Image& image, int frame) {
  Volume<float> volume = image.read_frame(frame);
  const float zero = image.header().zero_tolerance;
  for (float& value : volume.voxels) value = holds_value(value, zero) ? value : 0;
  return volume;
}

Mask read_brain_mask(const Path& file) {
  Mask mask = read_mask(file, parse_labels("brain=1-255"));
  for (std::uint8_t& label : mask.voxels) label = static_cast<std::uint8_t>(label != 0);
  return mask;
}

}  // namespace

RawSteps align_images(const Case& scan_case, const ByChannel<std::shared_ptr<const Image>>& images,
                      bool registers) {
  const std::vector<std::pair<std::string, std::shared_ptr<const Image>>> listed(images.begin(),
                                                                                 images.end());
  const Grid& grid = listed[0].second->header().grid;
  std::size_t voxels = 0;
  for (const auto& entry : listed)
    voxels += 2 * entry.second->header().grid.voxel_count() + grid.voxel_count();
  require_memory(voxels * sizeof(float), "case " + scan_case.id);

  std::vector<Volume<float>> volumes(listed.size());
  parallel_for(listed.size(), [&](int i) {
    volumes[i] = read_finite(*listed[i].second, scan_case.images.at(listed[i].first).frame);
  });

  RawSteps steps;
  for (std::size_t i = 1; i < listed.size(); ++i) {
    const std::string& channel = listed[i].first;
    if (!registers) {
      volumes[i] = realign(volumes[i], grid);
      continue;
    }
    const std::string name = fmt::format("{}: the {} of case {}", scan_case.images.at(channel).path.string(),
                                         channel, scan_case.id);
    const Registration found = register_rigidly(volumes[0], volumes[i], name);
    steps.alignments[channel] = {volumes[i].grid, found};
    volumes[i] = warp_image(volumes[i], found.to_moving, grid);
  }
  for (std::size_t i = 0; i < listed.size(); ++i)
    steps.images[listed[i].first] = std::make_shared<Volume<float>>(std::move(volumes[i]));
  return steps;
}

std::optional<Path> given_brain_mask(const Case& scan_case) {
  if (!scan_case.raw || scan_case.raw->brain_masks.empty()) return std::nullopt;
  const Path& given = scan_case.raw->brain_masks;
  if (!std::filesystem::is_directory(given)) return given;
  for (const Path& folder : {given, given / scan_case.id}) {
    if (!std::filesystem::is_directory(folder)) continue;
    for (const Path& file : list_folder(folder).images) {
      const std::string stem = image_stem(file);
      if (stem == scan_case.id || stem == scan_case.id + "_brain") return file;
    }
  }
  throw InputError("{}: has no brain mask for case {}. Name it {}_brain.nii.gz", given.string(), scan_case.id,
                   scan_case.id);
}

void find_brain_in_head(const Case& scan_case, RawSteps& steps) {
  const std::optional<Path> file = given_brain_mask(scan_case);
  const Grid& grid = steps.images.begin()->second->grid;
  steps.brain_is_given = file.has_value();
  steps.brain = std::make_shared<Mask>(
      file ? move_mask(read_brain_mask(*file), grid, steps.alignments, *file)
           : scan_case.raw->find_brain(steps.images,
                                       fmt::format("{}: case {}", scan_case.source.string(), scan_case.id)));
  if (file && is_background(steps.brain->voxels))
    throw InputError("{}: is empty, so it is no brain mask. Check that it is the right file", file->string());
}

std::vector<std::string> describe_steps(const RawSteps& steps) {
  std::vector<std::string> lines;
  for (const auto& [channel, alignment] : steps.alignments) {
    lines.push_back(fmt::format("{} was registered to {}: it lay {:.1f} mm and {:.1f} degrees off", channel,
                                steps.images.begin()->first, alignment.registration.shift_mm,
                                alignment.registration.turn_deg));
  }
  if (steps.brain) {
    const double mm3 =
        static_cast<double>(foreground().count(steps.brain->voxels)) * steps.brain->grid.voxel_mm3();
    lines.push_back(fmt::format("the skull was removed by {}, which left {:.0f} ml of brain",
                                steps.brain_is_given ? "the given mask" : "the built-in model", mm3 / 1000));
  }
  return lines;
}

std::shared_ptr<const Image> prepared_image(const RawSteps& steps, const std::string& channel) {
  return std::make_shared<MaskedImage>(steps.images.at(channel), steps.brain);
}

Mask move_mask(Mask mask, const Grid& grid, const ByChannel<Alignment>& alignments, const Path& file) {
  // Tumours are drawn on T1ce, which often has T1's grid, so that comes before the others.
  std::vector<Alignment> candidates{{grid}};
  for (const auto& [channel, alignment] : alignments)
    candidates.insert(channel == "t1ce" ? candidates.begin() + 1 : candidates.end(), alignment);
  std::erase_if(candidates, [&](const Alignment& it) { return !match_voxels(mask.grid, it.own); });
  // A mask that fills an image's grid is that image's. Any other was cropped.
  auto own =
      std::ranges::find_if(candidates, [&](const Alignment& it) { return is_aligned(mask.grid, it.own); });
  if (own == candidates.end()) own = candidates.begin();
  const bool is_still = own == candidates.end() || own->registration.to_moving.rows == Affine().rows;
  if (is_still && (own == candidates.end() || match_voxels(mask.grid, grid)))
    return align_mask(std::move(mask), grid, file);
  return warp_labels(mask, own->registration.to_moving, grid);
}

Mask register_mask(Mask mask, const Case& scan_case) {
  ByChannel<std::shared_ptr<const Image>> needed;
  for (const auto& [channel, file] : scan_case.images) {
    if (needed.empty() || match_voxels(mask.grid, file.header().grid)) needed[channel] = file.read();
  }
  const Grid grid = needed.begin()->second->header().grid;
  return move_mask(std::move(mask), grid, align_images(scan_case, needed, true).alignments,
                   scan_case.mask.value());
}

}  // namespace gyrus
