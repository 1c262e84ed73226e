#include "data/preparation/inspection.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "data/images/formats.h"
#include "data/layouts/case_names.h"
#include "data/parallel.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

// The channels that every case should have: all four sequences in BraTS, else any that occurs. None where
// there are only masks.
Preprocessing expected_input(const Dataset& data, const std::optional<LabelScheme>& scheme,
                             std::vector<std::string> channels, Findings& findings) {
  const std::optional<LabelScheme>& labels = scheme ? scheme : data.scheme;
  const bool is_of_brains = has_modality(data.channels) && (!labels || labels->is_tumour);
  const bool are_required = !channels.empty();
  if (!are_required) {
    const bool is_brats = data.layout == Layout::kBrats2018 || data.layout == Layout::kBrats2023;
    channels = is_of_brains ? tumour_channels(data, findings) : data.channels;
    if (is_of_brains && is_brats && data.challenge != "meningioma-rt")
      channels.assign(kModalities.begin(), kModalities.end());
  }
  if (is_of_brains)
    return {.channels = channels_named(channels),
            .anatomy = Anatomy::kHead,
            .takes_subsets = !are_required && std::ranges::any_of(channels, shows_oedema)};
  return {.channels = channels_named(channels, Normalisation::kPerImage), .anatomy = Anatomy::kAny};
}

CaseSummary inspect_case(const Case& scan_case, Preprocessing preprocessing,
                         const std::optional<LabelScheme>& scheme, const CaseVisitor& visit) {
  CaseSummary summary;
  Findings& findings = summary.findings;
  if (scan_case.raw && preprocessing.anatomy == Anatomy::kHead) preprocessing.anatomy = Anatomy::kBrain;
  const auto images = read_case_images(scan_case, preprocessing, findings);
  if (images) summary.steps = describe_steps(images->raw);
  for (const auto& entry : images ? images->hashes : ByChannel<ImageHash>())
    entry.second.add_to(summary.content);
  if (images) summary.grid = images->source;
  if (!images) findings.attempt([&] { summary.grid = case_grid(scan_case); });

  SourceLabels labels;
  findings.attempt([&] {
    if (scan_case.mask && !scheme) {
      read_mask_values(*scan_case.mask);
    } else if (scan_case.mask || summary.grid) {
      const Grid grid = summary.grid ? *summary.grid : read_image_header(*scan_case.mask).grid;
      labels = read_source_labels(scan_case, grid, scheme.value_or(LabelScheme()), findings,
                                  images ? images->raw.alignments : ByChannel<Alignment>());
    }
  });
  if (labels.mask) {
    for (const Region& region : scheme->regions) summary.voxels.push_back(region.count(labels.mask->voxels));
  }
  if (images && visit) visit(scan_case, *images, labels, scheme.value_or(LabelScheme()), findings);
  return summary;
}

}  // namespace

ImageSummary summarise_image(const Path& path) {
  const std::shared_ptr<const Image> image = read_image(path);
  constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
  ImageSummary summary{read_stored_header(path), kNone, kNone};
  for (int frame = 0; frame < summary.header.frames; ++frame) {
    for (const double value : image->read_frame(frame).voxels) {
      if (!std::isfinite(value)) {
        ++summary.non_finite;
        continue;
      }
      if (!(summary.min <= value)) summary.min = value;
      if (!(summary.max >= value)) summary.max = value;
      summary.sum += value;
    }
  }
  if (summary.non_finite > 0) summary.header.warnings.push_back(non_finite_warning(path, summary.non_finite));
  return summary;
}

Inspection inspect_dataset(const InspectionSettings& settings, const CaseVisitor& visit) {
  Inspection inspection;
  Findings& findings = inspection.findings;
  Dataset& data = inspection.data =
      open_dataset(settings.path, findings, {.names = settings.channels, .series = settings.series});
  inspection.scheme = settings.labels;
  if (!settings.labels && std::ranges::any_of(data.cases, &Case::has_mask))
    findings.attempt([&] { inspection.scheme = mask_scheme(data, findings); });
  const Preprocessing preprocessing = expected_input(data, inspection.scheme, settings.channels, findings);
  if (!settings.slices.empty()) {
    findings.attempt([&] { read_slice_notes(settings.slices, settings.slice_base, data.cases, findings); });
  }
  if (!settings.cases.empty()) findings.attempt([&] { select_cases(data, settings.cases); });

  if (settings.allow_raw_scans) findings.attempt([&] { settings.allow_raw_scans(data.cases); });
  inspection.cases.resize(data.cases.size());
  parallel_with_progress("checking", data.cases.size(), [&](int i) {
    inspection.cases[i] = inspect_case(data.cases[i], preprocessing, inspection.scheme, visit);
  });
  for (std::size_t i = 0; i < data.cases.size(); ++i) {
    findings.add(inspection.cases[i].findings);
    data.cases[i].content = inspection.cases[i].content;
  }
  join_copies(data.cases, findings);

  std::vector<std::string> unlabelled;
  for (const Case& scan_case : data.cases) {
    if (!scan_case.mask && !scan_case.slices) unlabelled.push_back(scan_case.id);
  }
  if (!unlabelled.empty() && unlabelled.size() < data.cases.size()) {
    findings.warnings.push_back("no mask and no slice labels, unlike the other cases: " +
                                join_few(unlabelled));
  }
  return inspection;
}

}  // namespace gyrus
