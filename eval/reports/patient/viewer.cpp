#include "eval/reports/patient/viewer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "eval/reports/markup.h"
#include "eval/reports/palette.h"
#include "eval/reports/patient/slice_svg.h"

namespace gyrus {
namespace {

constexpr double kUnmarkedStepMm = 4;
constexpr int kMostSlicesWithFace = 7;

// Every slice that has something marked, and one every few mm of the rest.
std::set<int> choose_slices(const CaseViews& views, LabelView labels, int first_shown) {
  const Grid& grid = views.grid;
  const std::size_t area = labels.size() / grid.size[2];
  std::vector<int> marked;
  for (int z = 0; z < grid.size[2]; ++z) {
    if (!is_background(labels.subspan(z * area, area))) marked.push_back(z);
  }
  std::set<int> slices{first_shown};
  if (views.may_show_face) {
    constexpr int kOthers = kMostSlicesWithFace - 1;
    for (int i = 0; i < kOthers && !marked.empty(); ++i)
      slices.insert(marked[(2 * i + 1) * marked.size() / kOthers / 2]);
    return slices;
  }
  slices.insert(marked.begin(), marked.end());
  const int step = std::max(1, static_cast<int>(std::lround(kUnmarkedStepMm / grid.spacing()[2])));
  for (int z = 0; z < grid.size[2]; z += step) slices.insert(z);
  return slices;
}

// Addresses and paths need no escaping.
void append_json_list(std::string& json, const std::vector<std::string>& items) {
  json += '[';
  for (const std::string& item : items) json.append(&item == items.data() ? "\"" : ",\"").append(item) += '"';
  json += ']';
}

std::string legend(const std::vector<Ink>& inks) {
  std::string html = R"(<p class="legend">)";
  for (const Ink& ink : inks) {
    html += fmt::format(R"(<span><i style="background:{}"></i>{}</span>)", css_colour(ink.colour),
                        escape_markup(ink.region.name()));
  }
  return html + R"(<span><i class="dashes"></i>largest diameters</span></p>)";
}

}  // namespace

int slice_number(const Grid& grid, int z, const Grid& source) {
  const AxisMap map = match_voxels(grid, source).value();
  return map.start[2] + map.step[2] * z + 1;
}

std::string slice_viewer(const CaseViews& views, LabelView labels, const LabelScheme& scheme,
                         const std::vector<Lesion>& measured, const Grid& source) {
  const Grid& grid = views.grid;
  const std::vector<Ink> inks = inks_for(scheme);
  std::vector<RunMask> masks;
  masks.reserve(inks.size());
  for (const Ink& ink : inks) masks.emplace_back(labels, grid.size, ink.region);
  const int first_shown = measured.empty() ? grid.size[2] / 2 : measured[0].slice;
  const std::set<int> slices = choose_slices(views, labels, first_shown);

  std::string json, figures;
  for (const int z : slices) {
    std::vector<std::string> images, paths;
    for (const ChannelView& channel : views.channels) images.push_back(slice_address(channel.image, z));
    for (const RunMask& mask : masks) paths.push_back(outline_path(mask, z));
    paths.emplace_back();
    for (const Lesion& lesion : measured) {
      if (lesion.slice == z) paths.back() += diameters_path(lesion, grid);
    }
    json +=
        fmt::format(R"({}{{"number":{},"images":)", json.empty() ? '[' : ',', slice_number(grid, z, source));
    append_json_list(json, images);
    append_json_list(json += R"(,"paths":)", paths);
    json += "}\n";
    if (z != first_shown) continue;

    // This slice also shows where scripts do not run.
    std::string drawn;
    for (std::size_t i = 0; i < inks.size(); ++i)
      drawn +=
          fmt::format(R"(<path class="outline" color="{}" d="{}"/>)", css_colour(inks[i].colour), paths[i]);
    drawn += fmt::format(R"(<path class="diameters" d="{}"/>)", paths.back());
    for (std::size_t i = 0; i < images.size(); ++i)
      figures += slice_figure(grid, images[i], drawn, views.channels[i].title);
  }
  std::string html = fmt::format(
      R"(<div class="viewer" tabindex="0"><div class="slices">{}</div><div class="controls">)"
      R"(<input type="range" aria-label="Slice" min="0" max="{}" value="{}" autocomplete="off">)"
      R"(<span>Slice <output>{}</output> of {}</span>)"
      R"(<label><input type="checkbox" checked autocomplete="off"> Outlines</label></div>{})"
      R"(<p class="hint">Step with the slider, the wheel or the arrow keys. O hides the outlines. {}</p>)"
      R"(<script type="application/json">)",
      figures, slices.size() - 1, std::distance(slices.begin(), slices.find(first_shown)),
      slice_number(grid, first_shown, source), source.in_ras_order().size[2], legend(inks),
      views.may_show_face ? "These images may hold a face, so only a few slices are here."
                          : "Every slice with an outline is here, and some of the others.");
  return html.append(json) + "]</script></div>\n";
}

}  // namespace gyrus
