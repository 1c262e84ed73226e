#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/sampling/resident.h"
#include "eval/reports/table.h"

namespace gyrus {

// Ranks the slices that are most worth drawing next. A case's uncertainty is
//
//   sum over its undrawn tumour slices of |p - outline|, divided by the outline's volume
//
// where p is the model's probability, and the outline is that of add_model_labels.
class NextContours {
 public:
  // `labelled` has the model's labels, which were made from these foreground logits.
  void add(const std::string& id, const Example& labelled, std::span<const float> logits);

  // Columns: rank, case, slice, uncertainty. Slices are the image file's own, numbered from `slice_base`.
  Table table(int slice_base) const;

 private:
  struct Suggestion {
    std::string id;
    int slice;
    double uncertainty, priority;
  };
  std::vector<Suggestion> suggestions_;
};

}  // namespace gyrus
