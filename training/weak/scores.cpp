#include "training/weak/scores.h"

#include <algorithm>

#include "training/weak/supervision.h"

namespace gyrus {

std::vector<Labelling> segment_all(Trainer& trainer, std::span<const Example> examples) {
  std::vector<Labelling> predicted;
  for (const Example& example : examples) {
    const Logits logits = trainer.segmenter()(*example.scan, example.grade);
    predicted.push_back(example.scan->keep(to_labels(*example.scan, logits, trainer.network().spec())));
  }
  return predicted;
}

Overlap slice_overlap(const Example& example, const Labelling& predicted, int z) {
  const std::size_t area = example.slice_area();
  return count_overlap(std::span(example.labels).subspan(z * area, area),
                       std::span(predicted).subspan(z * area, area), foreground());
}

void SliceScores::add(std::span<const Example> examples, std::span<const Labelling> predicted,
                      double min_tumour) {
  for (std::size_t i = 0; i < examples.size(); ++i) {
    const Example& example = examples[i];
    if (std::ranges::all_of(example.slices, voxels_known)) {
      volume_dice.push_back(count_overlap(example.labels, predicted[i], foreground()).dice());
    }
    for (int z = 0; z < std::ssize(example.slices); ++z) {
      const Overlap overlap = slice_overlap(example, predicted[i], z);
      if (example.slices[z] == SliceLabel::kClear) clear_marks.push_back(overlap.predicted > 0 ? 1 : 0);
      if (example.slices[z] == SliceLabel::kDrawn && tumour_share(*example.scan, z) >= min_tumour)
        slice_dice.push_back(overlap.dice());
    }
  }
}

double estimated_dice(std::span<const Example> examples, std::span<const Labelling> predicted) {
  Overlap on_drawn;
  double false_marks = 0, drawn = 0, undrawn = 0;
  for (std::size_t i = 0; i < examples.size(); ++i) {
    for (int z = 0; z < std::ssize(examples[i].slices); ++z) {
      const SliceLabel label = examples[i].slices[z];
      if (label == SliceLabel::kDrawn) on_drawn += slice_overlap(examples[i], predicted[i], z);
      if (label == SliceLabel::kClear)
        false_marks += static_cast<double>(slice_overlap(examples[i], predicted[i], z).predicted);
      drawn += label == SliceLabel::kDrawn ? 1 : 0;
      undrawn += label == SliceLabel::kTumour ? 1 : 0;
    }
  }
  return 2 * static_cast<double>(on_drawn.both) /
         (static_cast<double>(on_drawn.truth + on_drawn.predicted) + false_marks * drawn / (drawn + undrawn));
}

}  // namespace gyrus
