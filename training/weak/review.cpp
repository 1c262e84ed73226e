#include "training/weak/review.h"

#include <algorithm>

#include "base/progress.h"
#include "training/weak/model_labels.h"

namespace gyrus {

Review review_cases(Trainer& trainer, const Cohort& cohort, const CaseIndices& cases) {
  const ModelSpec& spec = trainer.network().spec();
  const std::vector<Example> examples = cohort.examples(cases);
  const OutlineRules rules = outline_rules(spec.task, examples);
  Review review;
  Progress progress("reviewing", "cases");
  for (std::size_t i = 0; i < examples.size(); ++i) {
    Example example = examples[i];
    Logits logits = trainer.segmenter()(*example.scan, example.grade);
    const ModelMarks marks = read_marks(spec.task, std::move(logits.values));
    const bool is_undrawn = std::ranges::contains(example.slices, SliceLabel::kTumour);
    if (is_undrawn || std::ranges::contains(example.slices, SliceLabel::kDrawn))
      review.peak_logits.push_back(std::ranges::max(marks.logits));
    if (is_undrawn) {
      add_model_labels(example, marks, rules);
      review.next_contours.add(cohort.data.cases[cases[i]].id, example, marks.logits);
    }
    progress.update(static_cast<int>(i) + 1, std::ssize(examples));
  }
  return review;
}

}  // namespace gyrus
