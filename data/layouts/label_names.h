#pragma once

#include "base/files.h"
#include "data/label_scheme.h"

// The labels of a Decathlon or nnU-Net dataset.json, which its author named in words of their own.
namespace gyrus {

// A region-based nnU-Net predicts other values than it learns from: those of `regions_class_order`.
enum class MaskSource : std::uint8_t { kTruth, kPrediction };

// Refuses a description without labels, and a name that could mean two things or none.
LabelScheme read_described_labels(const Path& description, MaskSource source);

}  // namespace gyrus
