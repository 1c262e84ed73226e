#pragma once

#include "base/files.h"
#include "data/label_scheme.h"

// The labels of a Decathlon or nnU-Net dataset.json, which its author named in words of their own.
namespace gyrus {

// If the channels and most of the names are those of brain tumours, this is a tumour's scheme, and a name
// that could mean two things or none is refused. Otherwise each label is a region under its own name.
LabelScheme read_described_labels(const Path& description, const std::vector<std::string>& channels);

// The same for the masks that nnU-Net predicted, to be scored against `truth`. A region-based nnU-Net writes
// other values than it learns from: those of `regions_class_order`.
LabelScheme read_predicted_labels(const Path& description, const LabelScheme& truth);

}  // namespace gyrus
