#include "eval/reports/patient/case_views.h"

#include <fmt/core.h>

#include <algorithm>

#include "data/preparation/case_images.h"

namespace gyrus {
namespace {

constexpr double kFaceMm = 100;
constexpr double kSquareMm = 25;  // of the chequerboard
// The only slices that are shown with a skull, as shares of the brain's height.
constexpr std::array kHeadSlices{0.2, 0.4, 0.6, 0.8};
constexpr double kAlignmentSlice = kHeadSlices[2];

std::string channel_title(const std::string& name) {
  constexpr std::array kTitles{"FLAIR", "T1", "T1ce", "T2"};
  const std::size_t place = std::ranges::find(kModalities, name) - kModalities.begin();
  return place < kTitles.size() ? kTitles[place] : name;
}

// Values that mean the same in every case, as CT's do, are shown in one window: that of what the model marks,
// with half as much again on each side.
Backdrop to_backdrop(const Volume<float>& image, const Channel& channel) {
  const float width = channel.window.high - channel.window.low;
  if (channel.normalisation != Normalisation::kFixed || !(width > 0)) return make_backdrop(image);
  const float black = channel.window.low - width / 2, gain = 255 / (2 * width);
  Backdrop backdrop{image.grid, std::vector<std::uint8_t>(image.voxels.size())};
  std::ranges::transform(image.voxels, backdrop.grey.begin(), [&](float value) {
    return static_cast<std::uint8_t>(std::clamp((value - black) * gain, 0.0F, 255.0F));
  });
  return backdrop;
}

// The whole slice of `volume` that lies at that share of the height of `box`.
template <class T>
Volume<T> slice_of(const Volume<T>& volume, const Grid& box, double share) {
  const Grid grid = volume.grid.in_ras_order();
  const int z = match_voxels(box, grid).value().start[2] + static_cast<int>(share * box.size[2]);
  return realign(volume, grid.cropped({{0, 0, z}, {grid.size[0], grid.size[1], z + 1}}));
}

Backdrop chequerboard(Backdrop first, Backdrop second) {
  const Grid& grid = first.grid;
  const Vector3 mm = grid.spacing();
  const double side = std::min(kSquareMm, grid.size[0] * mm[0] / 4);
  first.grey.resize(grid.voxel_count());
  second.grey.resize(grid.voxel_count());
  for (int y = 0; y < grid.size[1]; ++y) {
    for (int x = 0; x < grid.size[0]; ++x) {
      if ((static_cast<int>(x * mm[0] / side) + static_cast<int>(y * mm[1] / side)) % 2 == 1)
        first.grey[grid.offset(x, y, 0)] = second.grey[grid.offset(x, y, 0)];
    }
  }
  return first;
}

}  // namespace

CaseViews view_case(const CaseImages& images, const Preprocessing& preprocessing) {
  CaseViews views{.grid = images.channels[0].grid};
  ByChannel<std::size_t> places;
  for (std::size_t i = 0; i < preprocessing.channels.size(); ++i) {
    if (images.hashes.contains(preprocessing.channels[i].name)) places[preprocessing.channels[i].name] = i;
  }
  std::vector<std::string> shown;
  for (const auto& entry : places) shown.push_back(entry.first);
  std::ranges::stable_sort(shown, {}, [](const std::string& name) {
    return name == "flair" ? 0 : name == "t1ce" ? 1 : name == "t2" ? 2 : 3;
  });
  shown.resize(std::min<std::size_t>(shown.size(), 2));
  for (const std::string& name : shown) {
    const std::size_t i = places.at(name);
    views.channels.push_back(
        {channel_title(name), to_backdrop(images.channels[i], preprocessing.channels[i])});
  }

  const Vector3 mm = views.grid.spacing();
  views.may_show_face = (images.has_skull || !preprocessing.is_of_brains()) &&
                        std::max(views.grid.size[0] * mm[0], views.grid.size[1] * mm[1]) > kFaceMm;

  const auto slice = [&](const std::string& name, double share) {
    const std::size_t i = places.at(name);
    const bool is_raw = images.raw.images.contains(name);
    return to_backdrop(slice_of(is_raw ? *images.raw.images.at(name) : images.channels[i], views.grid, share),
                       preprocessing.channels[i]);
  };
  const std::string& first = places.begin()->first;
  for (const auto& entry : places) {
    if (entry.first == first) continue;
    views.alignment.push_back(
        {fmt::format("{} and {}", channel_title(first), channel_title(entry.first)),
         chequerboard(slice(first, kAlignmentSlice), slice(entry.first, kAlignmentSlice))});
  }
  if (!images.raw.brain) return views;
  for (const double share : kHeadSlices) {
    views.brain.push_back({fmt::format("{}, {:.0f}% up the brain", channel_title(first), 100 * share),
                           slice(first, share), slice_of(*images.raw.brain, views.grid, share).voxels});
  }
  return views;
}

}  // namespace gyrus
