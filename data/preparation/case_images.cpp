#include "data/preparation/case_images.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/error.h"
#include "base/memory.h"
#include "data/brain/brain_checks.h"
#include "data/brain/brain_mask.h"
#include "data/parallel.h"
#include "data/wide_vectors.h"

namespace gyrus {
namespace {

struct ChannelImage {
  std::string name;
  ImageFile file;
  std::shared_ptr<const Image> image;
  ImageSurvey survey;
  Grid snapped;  // its grid, without the rounding by which it differs from the first modality's
  Levels levels;
  std::shared_ptr<const Volume<std::uint8_t>> kept;  // over the survey's box, 1 for brain; null to keep all
  bool is_absent = false;                            // missing or all zero
  Findings findings;
};

void survey(ChannelImage& channel) {
  const std::string path = channel.file.path.string();
  channel.survey = survey_image(*channel.image, channel.file);
  channel.findings.warnings = channel.image->header().warnings;
  if (channel.survey.non_finite > 0)
    channel.findings.warnings.push_back(non_finite_warning(path, channel.survey.non_finite));
  channel.is_absent = channel.survey.box.empty();
}

// Opens each file once, also where a 4D one holds every channel.
void read_channels(std::vector<ChannelImage>& channels) {
  const auto first_user = [&](const ChannelImage& channel) -> const ChannelImage& {
    return *std::ranges::find_if(
        channels, [&](const ChannelImage& other) { return other.file.path == channel.file.path; });
  };
  parallel_for(channels.size(), [&](int i) {
    ChannelImage& channel = channels[i];
    if (&first_user(channel) != &channel || channel.file.path.empty()) return;
    channel.findings.attempt([&] { channel.image = channel.file.read(); });
  });
  for (ChannelImage& channel : channels) channel.image = first_user(channel).image;
  parallel_for(channels.size(), [&](int i) {
    ChannelImage& channel = channels[i];
    if (channel.image && !channel.findings.attempt([&] { survey(channel); })) channel.image.reset();
  });
}

// The channel's brightness on `grid`.
Brightness measure(ChannelImage& channel, const Grid& grid) {
  const Box& box = channel.survey.box;
  channel.levels = measure_levels(*channel.image, channel.file.frame, box);
  Brightness own = measure_brightness(*channel.image, channel.file.frame, box, channel.levels);
  own.grid = channel.snapped.cropped(box);
  if (is_aligned(own.grid, grid)) return own;
  return realign(own, grid);
}

// Where a modality does not cover the brain it has background, which must not pass for dark tissue. Exact
// zeros do not, so only a channel with much that is faint needs a mask of its own.
void keep_brain(ChannelImage& channel, const Brightness& brightness,
                const std::shared_ptr<const Foreground>& brain) {
  constexpr double kFaintInCleanScan = 0.1, kWhollyCovered = 0.98;
  constexpr int kCovered = 5;
  const Grid own = channel.snapped.cropped(channel.survey.box);
  const auto keep = [&](const Volume<std::uint8_t>& inside) {
    channel.kept = std::make_shared<Volume<std::uint8_t>>(realign(inside, own));
  };
  if (is_aligned(brain->inside.grid, own)) {
    channel.kept = {brain, &brain->inside};
  } else {
    keep(brain->inside);
  }
  if (channel.levels.faint_share <= kFaintInCleanScan) return;
  Foreground covered = enclosed(brightness, kCovered);
  if (static_cast<double>(covered.voxels) > kWhollyCovered * static_cast<double>(brain->voxels)) return;
  for (std::size_t i = 0; i < covered.inside.voxels.size(); ++i)
    covered.inside.voxels[i] &= brain->inside.voxels[i];
  keep(covered.inside);
}

// Two voxels of the model's, which is one pooling.
Index3 pooling_period(const Grid& grid, const std::optional<Spacing>& spacing) {
  const std::string codes = grid.axis_codes();
  Index3 period{};
  for (int a = 0; a < 3; ++a) {
    const double own = grid.spacing()[a];
    const double model = spacing ? (*spacing)[std::string_view("RLAPSI").find(codes[a]) / 2] : own;
    period[a] = static_cast<int>(std::clamp(std::round(2 * model / own), 1.0, 16.0));
  }
  return period;
}

// Notes which voxels of each channel are brain, and narrows the box to them.
void mask_brain(std::vector<ChannelImage>& channels, const Preprocessing& preprocessing, CaseImages& images) {
  const Normalisation normalisation = preprocessing.channels[0].normalisation;
  const Grid grid = images.source.cropped(images.source_box);
  std::vector<Brightness> brightness(channels.size());
  parallel_for(channels.size(), [&](int i) { brightness[i] = measure(channels[i], grid); });
  // Fluid is dark in FLAIR and bright in T2, so together they show the whole brain.
  Brightness greatest = brightness[0];
  for (const Brightness& other : std::span(brightness).subspan(1)) {
    std::uint8_t* const to = greatest.voxels.data();
    const std::uint8_t* const from = other.voxels.data();
    const std::int64_t count = grid.voxel_count();
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) to[i] = from[i] > to[i] ? from[i] : to[i];
  }
  const auto shared = std::make_shared<const Foreground>(find_brain(greatest, normalisation));
  const Foreground& found = *shared;
  images.has_skull = !found.box.empty() && has_skull(greatest, found);
  if (normalisation == Normalisation::kNonZero || found.box.empty()) return;

  parallel_for(channels.size(), [&](int i) { keep_brain(channels[i], brightness[i], shared); });
  images.source_box = match_voxels(grid, images.source)
                          .value()(normalisation == Normalisation::kInterior
                                       ? box_in_step(found, pooling_period(grid, preprocessing.spacing))
                                       : found.box);
}

// Takes the background from a row of the image, and clears all that is not brain.
void clean_row(const ChannelImage& channel, float* values, int count, const Index3& start) {
  const float zero = channel.image->header().zero_tolerance;
  if (!channel.kept) {
#pragma omp simd
    for (int x = 0; x < count; ++x) values[x] = holds_value(values[x], zero) ? values[x] : 0;
    return;
  }
  const Index3& corner = channel.survey.box.begin;
  const std::uint8_t* const kept =
      &channel.kept->at(start[0] - corner[0], start[1] - corner[1], start[2] - corner[2]);
  const float background = channel.levels.background;
#pragma omp simd
  for (int x = 0; x < count; ++x) {
    const float value = values[x] * static_cast<float>(kept[x]);
    const float above = value - background;
    values[x] = holds_value(value, zero) ? above : 0;
  }
}

// Converts only the voxels that land on `grid`, straight into their places.
GYRUS_WIDE_VECTORS Volume<float> extract(const ChannelImage& channel, const Grid& grid) {
  const AxisMap to_own = match_voxels(grid, channel.snapped).value();
  const ImageHeader& header = channel.image->header();
  const Box box = to_own({{}, grid.size}).within(channel.survey.box);
  const auto [origin, steps] = to_own.inverse_strides(grid);
  Volume<float> volume(grid);
  if (box.empty()) return volume;
  std::vector<float> row(header.grid.size[0]);
  for (int z = box.begin[2]; z < box.end[2]; ++z) {
    for (int y = box.begin[1]; y < box.end[1]; ++y) {
      if (channel.image->row_is_zero(y, z, channel.file.frame)) continue;
      channel.image->read_row(y, z, channel.file.frame, row.data());
      const std::span values = std::span(row).subspan(box.begin[0], box.end[0] - box.begin[0]);
      clean_row(channel, values.data(), box.size()[0], {box.begin[0], y, z});
      float* const target = &volume.voxels[origin + box.begin[0] * steps[0] + y * steps[1] + z * steps[2]];
      const auto place = [=](auto step) {
#pragma omp simd
        for (std::int64_t x = 0; x < std::ssize(values); ++x) target[x * step] = values[x];
      };
      // Nearly all files run along x, one way or the other, and a constant step runs in vectors.
      if (steps[0] == 1) {
        place(std::integral_constant<int, 1>());
      } else if (steps[0] == -1) {
        place(std::integral_constant<int, -1>());
      } else {
        place(steps[0]);
      }
    }
  }
  return volume;
}

// Removes the channels that a model can do without, and makes a problem of any other that is absent.
void leave_out_absent(std::vector<ChannelImage>& channels, const Case& scan_case, bool takes_subsets,
                      Findings& findings) {
  const bool has_enough = takes_subsets && std::ranges::any_of(channels, [](const ChannelImage& it) {
                            return !it.is_absent && shows_oedema(it.name);
                          });
  for (const ChannelImage& channel : channels) {
    findings.add(channel.findings);
    if (!channel.is_absent || (takes_subsets && !has_enough && !shows_oedema(channel.name))) continue;
    const std::string fact =
        channel.file.path.empty()
            ? fmt::format("{}: case {} has no {} image", scan_case.source.string(), scan_case.id,
                          channel.name)
            : fmt::format("{}: its {} is all zero", channel.file.path.string(), channel.name);
    if (has_enough) {
      findings.warnings.push_back(fact + ", so the model does without it");
    } else {
      findings.problems.push_back(fact + (takes_subsets ? ". The model needs FLAIR or T2"
                                                        : ". Add one, or use a model that does without it"));
    }
  }
  std::erase_if(channels, std::mem_fn(&ChannelImage::is_absent));
}

// Those of the case's images that are there. Nothing if any has a problem.
std::vector<ChannelImage> open_channels(const Case& scan_case, const Preprocessing& preprocessing,
                                        Findings& findings) {
  std::vector<ChannelImage> channels;
  for (const std::string& name : preprocessing.channel_names()) {
    ChannelImage& channel = channels.emplace_back(ChannelImage{name});
    channel.is_absent = !scan_case.images.contains(name);
    if (!channel.is_absent) channel.file = scan_case.images.at(name);
    channel.findings.problems = channel.file.problems;
  }
  read_channels(channels);
  Findings found;
  leave_out_absent(channels, scan_case, preprocessing.takes_subsets, found);
  findings.add(found);
  return found.problems.empty() ? channels : std::vector<ChannelImage>();
}

// Finds the box of the source's grid that holds all values. False if some channel's voxels are not that
// grid's.
bool place_on_source(std::vector<ChannelImage>& channels, CaseImages& images) {
  images.source_box = {};
  for (ChannelImage& channel : channels) {
    const Grid& own = channel.image->header().grid;
    const auto map = match_voxels(own, images.source);
    const Box box = map ? (*map)(channel.survey.box).within(images.source.size) : Box{};
    if (box.empty()) return false;
    images.source_box.include(box);
    channel.snapped = {own.size, images.source.to_world * map->affine()};
  }
  return true;
}

// Replaces each channel's image with a registered one and, for a head, with one that is stripped too.
void take_raw_steps(const Case& scan_case, std::vector<ChannelImage>& channels, CaseImages& images,
                    bool registers, bool strips) {
  if (images.raw.images.empty()) {
    ByChannel<std::shared_ptr<const Image>> as_they_came;
    for (const ChannelImage& channel : channels) as_they_came[channel.name] = channel.image;
    images.raw = align_images(scan_case, as_they_came, registers);
  }
  if (strips) find_brain_in_head(scan_case, images.raw);
  parallel_for(channels.size(), [&](int i) {
    ChannelImage& channel = channels[i];
    channel = {channel.name, {channel.file.path}, prepared_image(images.raw, channel.name)};
    channel.survey = survey_image(*channel.image, channel.file);
  });
  if (!place_on_source(channels, images)) {
    throw InputError("{}: an image of case {} lies wholly outside {}. Check that all are of one study",
                     scan_case.source.string(), scan_case.id, strips ? "the brain" : "the first");
  }
}

void require_room(const Case& scan_case, const CaseImages& images, std::size_t bytes_per_voxel) {
  require_memory(Grid{images.source_box.size()}.voxel_count() * bytes_per_voxel, "case " + scan_case.id);
}

// Does only the steps that the case needs, and leaves its channels on the source's grid with their brain
// marked.
void prepare(const Case& scan_case, const Preprocessing& preprocessing, std::vector<ChannelImage>& channels,
             CaseImages& images) {
  const RawOptions options = scan_case.raw ? *scan_case.raw : RawOptions();
  if (!place_on_source(channels, images) || options.always_registers)
    take_raw_steps(scan_case, channels, images, true, false);
  if (!preprocessing.is_of_brains()) return;

  require_room(scan_case, images, 3 * channels.size());
  mask_brain(channels, preprocessing, images);
  const bool has_given_mask = !options.brain_masks.empty();
  if (preprocessing.anatomy != Anatomy::kBrain ||
      !(has_given_mask || (images.has_skull && options.find_brain)))
    return;
  // A head's images come from the scanner, so the patient may have moved even if they share a grid.
  take_raw_steps(scan_case, channels, images, images.has_skull, true);
  mask_brain(channels, preprocessing, images);
  images.has_skull = images.has_skull && has_given_mask;  // the model's mask has passed its own check
}

CaseImages assemble(const Case& scan_case, const Preprocessing& preprocessing,
                    std::vector<ChannelImage>& channels) {
  CaseImages images;
  for (const ChannelImage& channel : channels) images.hashes[channel.name] = channel.survey.hash;
  images.source =
      std::ranges::min_element(channels, ChannelOrder(), &ChannelImage::name)->image->header().grid;
  prepare(scan_case, preprocessing, channels, images);

  require_room(scan_case, images, sizeof(float) * preprocessing.channels.size());
  const Grid grid = images.source.cropped(images.source_box).in_ras_order();
  images.channels.resize(preprocessing.channels.size());
  parallel_for(images.channels.size(), [&](int c) {
    const auto channel = std::ranges::find(channels, preprocessing.channels[c].name, &ChannelImage::name);
    images.channels[c] = channel == channels.end() ? Volume<float>(grid) : extract(*channel, grid);
    if (channel != channels.end()) channel->image.reset();
  });
  check_brain(scan_case, preprocessing, images);
  return images;
}

}  // namespace

std::optional<CaseImages> read_case_images(const Case& scan_case, const Preprocessing& preprocessing,
                                           Findings& findings) {
  std::vector<ChannelImage> channels = open_channels(scan_case, preprocessing, findings);
  std::optional<CaseImages> images;
  if (!channels.empty()) findings.attempt([&] { images = assemble(scan_case, preprocessing, channels); });
  return images;
}

}  // namespace gyrus
