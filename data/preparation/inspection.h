#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "data/layouts/dataset.h"
#include "data/preparation/case_images.h"
#include "data/preparation/scan_labels.h"

// Reads input as training would, but goes on past each problem.
namespace gyrus {

// Over the finite voxels of every volume, after scaling. Without any, `min` and `max` are NaN.
struct ImageSummary {
  NiftiHeader header;
  double min = 0;
  double max = 0;
  double sum = 0;
  std::int64_t non_finite = 0;
};
ImageSummary summarise_image(const Path& path);

struct InspectionSettings {
  Path path;
  std::optional<LabelScheme> labels;  // if not the layout's
  std::vector<std::string> channels;  // those that every case must have; empty for those of the data set
  Path cases;                         // empty for all
  Path slices;                        // empty for none
  std::optional<int> slice_base;
  ByChannel<std::string> series;                            // as in ChannelHints
  std::function<void(std::vector<Case>&)> allow_raw_scans;  // without it, heads are taken as they are
};

struct CaseSummary {
  std::optional<Grid> grid;
  std::vector<std::int64_t> voxels;  // in each of the scheme's regions; empty without a mask
  Content content;
  std::vector<std::string> steps;  // that it needed as a raw scan
  Findings findings;
};

struct Inspection {
  Dataset data;
  std::optional<LabelScheme> scheme;
  std::vector<CaseSummary> cases;  // as data.cases
  Findings findings;               // those of the cases included
};

// Sees each case whose images can be read, from any thread.
using CaseVisitor =
    std::function<void(const Case&, const CaseImages&, const SourceLabels&, const LabelScheme&, Findings&)>;

Inspection inspect_dataset(const InspectionSettings& settings, const CaseVisitor& visit = {});

}  // namespace gyrus
