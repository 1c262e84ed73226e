#include "training/weak/results.h"

#include <algorithm>

#include "eval/scoring/statistics.h"

namespace gyrus {

WeakResults::Row& WeakResults::row(const Arm& arm) {
  const auto found = std::ranges::find(rows_, arm, &Row::arm);
  return found != rows_.end() ? *found : rows_.emplace_back(Row{arm});
}

void WeakResults::add_cases(const Cohort& cohort, const CaseIndices& test,
                            std::span<const Labelling> predicted) {
  std::vector<PicturedCase> cases;
  for (std::size_t i = 0; i < test.size(); ++i) {
    const Scan& scan = cohort.scans[test[i]];
    if (!std::ranges::contains(scan.slices, SliceLabel::kDrawn)) continue;
    cases.push_back({cohort.data.cases[test[i]].id,
                     count_overlap(scan.labels, predicted[i], foreground()).dice(), &scan, predicted[i]});
  }
  std::ranges::move(picture_best_median_worst(cases, cohort.scheme), std::back_inserter(cases_));
}

void WeakResults::add_changes(const Cohort& cohort, const CaseIndices& test,
                              std::span<const Labelling> before, std::span<const Labelling> after) {
  constexpr double kSmallestTumour = 0.02;  // of the brain; Dice swings wildly on less
  struct Change {
    double before, after;
    int example, z;

    double gain() const { return after - before; }
  };
  const std::vector<Example> examples = cohort.examples(test);
  std::vector<Change> best, worst;  // of each case
  for (int i = 0; i < std::ssize(examples); ++i) {
    std::vector<Change> changes;
    for (int z = 0; z < std::ssize(examples[i].slices); ++z) {
      if (examples[i].slices[z] != SliceLabel::kDrawn || tumour_share(*examples[i].scan, z) < kSmallestTumour)
        continue;
      changes.push_back({slice_overlap(examples[i], before[i], z).dice(),
                         slice_overlap(examples[i], after[i], z).dice(), i, z});
    }
    if (changes.empty()) continue;
    const auto [lowest, highest] = std::ranges::minmax(changes, {}, &Change::gain);
    if (highest.gain() > 0) best.push_back(highest);
    if (lowest.gain() < 0) worst.push_back(lowest);
  }

  for (std::vector<Change>* changes : {&best, &worst}) {
    std::ranges::sort(*changes, std::greater(), [](const Change& change) { return std::abs(change.gain()); });
    for (const Change& change : std::span(*changes).first(std::min<std::size_t>(changes->size(), 2))) {
      const Scan& scan = *examples[change.example].scan;
      changes_.push_back(
          {draw_axial_slice(
               make_backdrop(scan), cohort.scheme, change.z,
               {{"truth", scan.labels}, {"FS", before[change.example]}, {"WS", after[change.example]}}),
           fmt::format("{}: {}, Dice {:.2f} to {:.2f}", change.gain() > 0 ? "Improved" : "Harmed",
                       cohort.data.cases[test[change.example]].id, change.before, change.after)});
    }
  }
}

Table WeakResults::table() const {
  Table table(
      {"labels", "stages", "contours", "steps", "validation", "per slice", "per volume", "clear marked %"});
  for (const Row& result : rows_) {
    table.add_row({result.arm.supervision.describe(),
                   result.arm.describe(),
                   result.contours,
                   result.steps,
                   {mean(result.validation_dice), 3},
                   {mean(result.test.slice_dice), 3},
                   {mean(result.test.volume_dice), 3},
                   {100 * mean(result.test.clear_marks), 1}});
  }
  return table;
}

Report WeakResults::report() const {
  Report report("Weak supervision");
  report.paragraph(
      "Whole-tumour Dice after each stage: on the validation patients, then on the test cases per tumour "
      "slice and per volume. FS learns from contours. MIL, the paper's weak stage, and ours also learn from "
      "slice labels.");
  report.table(table());
  for (const std::string& note : notes_) report.paragraph(note);
  DistributionChart volumes{.title = "Dice per test volume", .value_label = "Dice", .range = AxisRange()};
  for (const Row& result : rows_) {
    if (result.test.volume_dice.empty()) continue;
    volumes.rows.push_back(
        {fmt::format("{} (row {})", name(result.arm.stages.back()), volumes.rows.size() + 1),
         result.test.volume_dice});
  }
  if (!volumes.rows.empty()) report.chart(volumes);
  if (!cases_.empty()) report.heading("The delivered model");
  for (const auto& [picture, caption] : cases_) report.picture(picture, caption);
  if (!changes_.empty()) report.heading("What the weak stage changed");
  for (const auto& [picture, caption] : changes_) report.picture(picture, caption);
  report.heading("Training");
  for (const LineChart& curve : curves_) report.chart(curve);
  return report;
}

}  // namespace gyrus
