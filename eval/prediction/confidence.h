#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/preparation/scan.h"

// Whether a scan has a tumour at all. A network that learnt from patients alone marks the brightest tissue of
// a healthy brain, but is nowhere as sure of it as it is in the middle of a tumour. So a scan's mask stands
// only if its peak logit comes near those of the training cases.
namespace gyrus {

// The most training cases that are predicted to find the least peak.
inline constexpr std::size_t kCalibrationCases = 9;
// A model is also less sure of scans unlike its own, and must not lose a plain tumour in one. False alarms
// in healthy brains reach about 20 ml.
inline constexpr double kLargestDoubtfulMl = 25;

// Whether the model has learnt from T1ce and the scan has none, so that only its whole tumour shows.
bool lacks_contrast(const Task& task, const Scan& scan);

// The greatest logit of the first region. `logits` is (voxel, region).
float peak_logit(std::span<const float> logits, std::size_t regions);

// The training cases whose peaks are measured, as places in `tumour_voxels`, which has each case's count.
// They are a few, spread evenly from the smallest tumour to the largest.
std::vector<int> calibration_cases(const std::vector<std::int64_t>& tumour_voxels);

// The peak under which a mask is doubtful, from the peaks of those cases. Logits grow as training goes on,
// so no one number would suit every model. Zero, which doubts nothing, if the cases are too few.
float least_peak_logit(std::vector<float> training_peaks);

struct Confidence {
  float peak = 0;        // of this scan
  float least_peak = 0;  // of the model
};

// Post-processing: clears a mask whose peak is under the least, unless it is too large to be a false alarm.
// Then it returns a note for the user. `labels` are 0 where nothing is marked.
std::optional<std::string> drop_doubtful_mask(std::span<std::uint8_t> labels, const Grid& grid,
                                              Confidence confidence);

}  // namespace gyrus
