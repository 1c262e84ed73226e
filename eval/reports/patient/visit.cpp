#include "eval/reports/patient/visit.h"

#include <fmt/core.h>

#include <algorithm>

#include "eval/reports/markup.h"
#include "eval/reports/palette.h"
#include "eval/reports/patient/slice_svg.h"
#include "eval/reports/patient/viewer.h"
#include "eval/reports/table.h"

namespace gyrus {
namespace {

constexpr std::size_t kMostLesionsListed = 5;
constexpr double kMeasurableMm = 10;  // RANO's limit for both diameters

std::string element(std::string_view tag, std::string_view style, std::string_view text) {
  return fmt::format("<{0} class=\"{1}\">{2}</{0}>\n", tag, style, escape_markup(text));
}

std::string diameters_text(const Lesion& lesion) {
  return fmt::format("{:.0f} × {:.0f}", lesion.longest.length(), lesion.perpendicular.length());
}

// A mask on the grid that is shown, and its lesions by region.
struct Measures {
  Mask mask;
  Grid source;
  NamedList<std::vector<Lesion>> lesions;

  int number(const Lesion& lesion) const { return slice_number(mask.grid, lesion.slice, source); }
};

Measures measure(const Mask& mask, const Grid& grid, const LabelScheme& scheme) {
  Measures measures{realign(mask, grid), mask.grid};
  for (const Region& region : scheme.regions)
    measures.lesions[region.name()] = measure_lesions(RunMask(measures.mask.voxels, grid.size, region), grid);
  return measures;
}

std::string regions_table(const Visit& visit, const Measures& measures, const LabelScheme& scheme) {
  Table table({"Region", "Volume, ml", scheme.is_tumour ? "Lesions" : "Separate parts",
               "Largest diameters, mm", "Product, mm²", "On slice"});
  for (const auto& [region, lesions] : measures.lesions) {
    const double ml = visit.ml.at(region);
    // A tumour's inner regions lie in scattered pieces, which are not lesions of their own.
    const bool is_counted = !scheme.is_tumour || region == scheme.regions[0].name();
    std::vector<Cell> cells{
        title_of(region, scheme), {ml, ml < 10 ? 2 : 1}, is_counted ? Cell(lesions.size()) : Cell("")};
    if (!lesions.empty())
      cells.insert(cells.end(),
                   {diameters_text(lesions[0]), {lesions[0].product_mm2(), 0}, measures.number(lesions[0])});
    cells.resize(6, "");
    table.add_row(std::move(cells));
  }
  return R"(<div class="table regions">)" + table.html() + "</div>\n";
}

std::string lesions_table(const Measures& measures) {
  const std::vector<Lesion>& lesions = measures.lesions.front().second;
  if (lesions.size() < 2) return "";
  Table table({"Lesion", "Volume, ml", "Largest diameters, mm", "On slice"});
  for (std::size_t i = 0; i < std::min(lesions.size(), kMostLesionsListed); ++i)
    table.add_row({i + 1, {lesions[i].ml, 2}, diameters_text(lesions[i]), measures.number(lesions[i])});
  return element("h3", "", lesions.size() > kMostLesionsListed ? "The largest lesions" : "Each lesion") +
         R"(<div class="table lesions">)" + table.html() + "</div>\n";
}

std::string measurable_disease(const std::vector<Lesion>& enhancing) {
  int count = 0;
  double sum = 0;
  for (const Lesion& lesion : enhancing) {
    if (lesion.perpendicular.length() < kMeasurableMm) continue;
    ++count;
    sum += lesion.product_mm2();
  }
  if (count == 0) return "No enhancing part reaches 10 × 10 mm.";
  return fmt::format("Enhancing parts of at least 10 × 10 mm: {}. The sum of their products is {:.0f} mm².",
                     count, sum);
}

std::string check_figures(const std::vector<CheckView>& checks) {
  std::string html = R"(<div class="checks">)";
  for (const auto& [caption, image, brain] : checks) {
    std::string outline;
    if (!brain.empty()) {
      outline = fmt::format(R"(<path class="brain" d="{}"/>)",
                            outline_path(RunMask(brain, image.grid.size, foreground()), 0));
    }
    html += slice_figure(image.grid, slice_address(image, 0), outline, caption);
  }
  return html + "</div>\n";
}

std::string checks(const VisitDetails& details) {
  const CaseViews& views = details.views;
  std::string html = element("h3", "", "What was read and done") + "<ul>";
  for (const std::string& step : details.steps) html += element("li", "", step);
  const Vector3 mm = views.grid.spacing();
  html += element("li", "",
                  fmt::format("the mask has voxels of {:.3g} × {:.3g} × {:.3g} mm", mm[0], mm[1], mm[2]));
  html += "</ul>\n";
  if (!views.alignment.empty()) {
    html += element("h3", "", "Check the alignment") +
            element("p", "text",
                    "The squares alternate between two images. Edges should run on from one to the next.") +
            check_figures(views.alignment);
  }
  if (!views.brain.empty()) {
    html +=
        element("h3", "", "Check the brain mask") +
        element("p", "text",
                "The line should hold all of the brain and the tumour. Nothing outside it was searched.") +
        check_figures(views.brain);
  }
  return html;
}

}  // namespace

std::string visit_section(const Visit& visit, const VisitDetails& details, const Mask& mask,
                          const LabelScheme& scheme) {
  const CaseViews& views = details.views;
  const bool has_pictures = !views.channels.empty();
  const Measures measures = measure(mask, has_pictures ? views.grid : mask.grid.in_ras_order(), scheme);
  std::string html = R"(<section class="visit">)" +
                     element("h2", "", visit.date.empty() ? visit.id : visit.date + " · " + visit.id);
  for (const std::string& note : visit.notes) html += element("p", "warning", note);
  if (details.is_seen)
    html +=
        element("p", "warning", "the model trained on this patient, so it does better here than on others");
  if (scheme.regions.empty()) return html + "</section>\n";

  html += regions_table(visit, measures, scheme);
  if (scheme.is_tumour && measures.lesions.contains("enhancing"))
    html += element("p", "text", measurable_disease(measures.lesions.at("enhancing")));
  if (!has_pictures) {
    return html + lesions_table(measures) +
           element("p", "text", "Predict this case again to see its images.") + "</section>\n";
  }
  std::vector<Lesion> drawn;
  for (const auto& [region, lesions] : measures.lesions) {
    // Those of the core would lie on top of those of the enhancing tumour.
    const bool is_hidden = scheme.is_tumour && region == "core" && scheme.has_region("enhancing");
    if (!lesions.empty() && !is_hidden) drawn.push_back(lesions[0]);
  }
  html += slice_viewer(views, measures.mask.voxels, scheme, drawn, mask.grid);
  if (scheme.is_tumour) html += lesions_table(measures);
  return html.append(checks(details)).append("</section>\n");
}

Png draw_preview(const std::string& id, const CaseViews& views, const Mask& mask, const LabelScheme& scheme) {
  const Backdrop black{mask.grid.in_ras_order()};
  const Backdrop& backdrop = views.channels.empty() ? black : views.channels[0].image;
  const Mask shown = realign(mask, backdrop.grid);
  if (!views.may_show_face)
    return draw_three_planes(backdrop, scheme, {{id, shown.voxels}}, Lettering::kInPixels);
  // A sagittal slice would show a profile.
  const std::vector<Overlay> overlays{{id, {}}, {"mask", shown.voxels}};
  return draw_axial_slice(backdrop, scheme, fullest_slices(shown.grid.size, overlays)[2], overlays,
                          Lettering::kInPixels);
}

}  // namespace gyrus
