#pragma once

#include <optional>
#include <vector>

#include "data/images/mask.h"
#include "data/layouts/dataset.h"
#include "data/preparation/raw_steps.h"
#include "data/tables/slice_labels.h"

namespace gyrus {

// What is known about a case's voxels, on one grid in RAS order.
struct ScanLabels {
  Mask mask;  // kUnlabelled alone on the slices that are neither drawn nor clear
  std::vector<SliceLabel> slices;
};

// A case's mask and slice notes, checked against each other, on the grid of its images.
struct SourceLabels {
  Grid grid;
  std::optional<Mask> mask;
  std::vector<SliceLabel> slices;  // along the grid's axial axis
  bool is_tumour = false;          // as LabelScheme::is_tumour
};
SourceLabels read_source_labels(const Case& scan_case, const Grid& source, const LabelScheme& scheme,
                                Findings& findings, const ByChannel<Alignment>& alignments = {});

// Crops them to `box`, which is part of their grid in RAS order, and resamples that onto `grid`.
ScanLabels resample_labels(const SourceLabels& source, const Grid& box, const Grid& grid);

}  // namespace gyrus
