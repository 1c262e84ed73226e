#include "eval/reports/evaluation_report.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/error.h"
#include "data/brain/brain_mask.h"
#include "data/parallel.h"
#include "eval/scoring/summary.h"

namespace gyrus {
namespace {

constexpr std::size_t kMostProblems = 20;

void add_distributions(Report& report, const CaseGroup& group, const std::vector<Region>& regions) {
  const auto add = [&](double Scores::* score, DistributionChart chart) {
    for (const Region& region : regions) {
      Distribution row{region.name(), group.values(region, score)};
      for (const CaseScores* scored : group.scored_in(region).cases) row.labels.push_back(scored->id);
      chart.rows.push_back(std::move(row));
    }
    report.chart(chart);
  };
  report.heading(fmt::format("Scores case by case ({})", group.name))
      .paragraph(
          "Each dot is a case: rest the pointer on it for its name. The band spans the quartiles, and the "
          "bar is the median.");
  add(&Scores::dice, {"Dice", "higher is better", {}, AxisRange{}});
  add(&Scores::hd95, {"HD95", "mm, lower is better"});
  add(&Scores::lesion_dice, {"Lesion-wise Dice", "higher is better", {}, AxisRange{}});
  add(&Scores::sensitivity, {"Sensitivity", "higher is better", {}, AxisRange{}});
}

void add_volumes(Report& report, const CaseGroup& group, const std::vector<Region>& regions) {
  report.heading("Predicted against true volume")
      .paragraph("Each dot is a case. Above the dashed line too much was marked, and below it too little.");
  for (std::size_t place = 0; place < regions.size(); ++place) {
    const Region& region = regions[place];
    AgreementChart chart{.title = region.name(),
                         .x_label = "true, ml",
                         .y_label = "predicted, ml",
                         .cases = {region.name(), group.values(region, &Scores::truth_ml),
                                   group.values(region, &Scores::predicted_ml)},
                         .place = place};
    for (const CaseScores* scored : group.scored_in(region).cases) chart.labels.push_back(scored->id);
    if (!chart.labels.empty()) report.chart(chart);
  }
}

struct ShownCase {
  const char* rank;
  const CaseScores* scored;
  Png picture;
  std::string caption;
};

double mean_dice(const CaseScores* scored) {
  double total = 0;
  for (const auto& [region, scores] : scored->regions) total += scores.dice;
  return total / static_cast<double>(std::max<std::size_t>(scored->regions.size(), 1));
}

std::vector<ShownCase> choose_examples(std::vector<const CaseScores*> cases) {
  std::erase_if(cases, [](const CaseScores* scored) { return scored->missing; });
  std::stable_sort(cases.begin(), cases.end(),
                   [](const auto* a, const auto* b) { return mean_dice(a) > mean_dice(b); });
  std::vector<ShownCase> examples;
  for (const auto& [rank, title] : ranks_to_picture(cases.size())) examples.push_back({title, cases[rank]});
  return examples;
}

// Whether the image has a skull, so that a sagittal slice would show a profile.
bool shows_head(const Image& image, int frame) {
  const Box all{{}, image.header().grid.size};
  const Brightness brightness = measure_brightness(image, frame, all, measure_levels(image, frame, all));
  const Foreground found = find_brain(brightness, Normalisation::kInterior);
  return !found.box.empty() && has_skull(brightness, found);
}

// The first image on the masks' grid. Black, with the reason in `note`, where there is none.
Backdrop load_backdrop(const Case& scan_case, const Grid& grid, std::string& note, bool& is_head) {
  note = "No image was found";
  if (scan_case.images.empty()) return {grid, {}};
  try {
    const auto& [modality, file] = *scan_case.images.begin();
    const auto image = file.read();
    if (file.frame >= image->header().frames || !match_voxels(image->header().grid, grid)) {
      throw InputError("{}: does not match the masks", file.path.string());
    }
    note = fmt::format("Drawn on {}", modality);
    is_head = find_modality(modality) && shows_head(*image, file.frame);
    Backdrop backdrop = make_backdrop(image->read_frame(file.frame));
    if (backdrop.grey.empty()) return {grid, {}};
    Volume<std::uint8_t> grey;
    grey.grid = backdrop.grid;
    grey.voxels = std::move(backdrop.grey);
    return {grid, realign(grey, grid).voxels};
  } catch (const InputError& error) {
    note = fmt::format("No image is shown: {}", error.what());
    return {grid, {}};
  }
}

void draw(ShownCase& example, const ScoringTask& task) {
  const CaseScores& scored = *example.scored;
  const Case& scan_case = *std::find_if(task.cases().begin(), task.cases().end(),
                                        [&](const Case& it) { return it.id == scored.id; });
  const MaskPair masks = task.load(scan_case);
  const Grid grid = masks.truth.grid.in_ras_order();
  std::string note;
  const Mask truth = realign(masks.truth, grid);
  const Mask prediction = realign(masks.prediction.value(), grid);
  LabelScheme scheme = task.scheme();
  if (scheme.is_tumour)
    std::erase_if(scheme.regions, [&](const Region& it) { return !scored.regions.contains(it.name()); });
  bool is_head = false;
  const Backdrop backdrop = load_backdrop(scan_case, grid, note, is_head);
  const std::vector<Overlay> overlays{{"truth", truth.voxels}, {"prediction", prediction.voxels}};
  example.picture = is_head
                        ? draw_axial_slice(backdrop, scheme, fullest_slices(grid.size, overlays)[2], overlays)
                        : draw_three_planes(backdrop, scheme, overlays);
  example.caption = fmt::format("{}: {}. Dice", example.rank, scored.id);
  const char* separator = "";
  for (const auto& [region, scores] : scored.regions) {
    example.caption += fmt::format("{} {:.3f} {}", std::exchange(separator, ","), scores.dice, region);
  }
  example.caption += fmt::format(". {}.", note);
}

void add_examples(Report& report, const CaseGroup& group, const ScoringTask& task) {
  std::vector<ShownCase> examples = choose_examples(group.cases);
  if (examples.empty()) return;
  parallel_for(examples.size(), [&](int i) {
    ShownCase& example = examples[i];
    try {
      draw(example, task);
    } catch (const std::exception& error) {
      example.caption = fmt::format("{} cannot be drawn: {}", example.scored->id, error.what());
    }
  });
  report.heading("Examples")
      .paragraph(
          "Ranked by their mean Dice over the regions. The axial, coronal and sagittal slices are those with "
          "the most that is marked. R and L mark the patient's right and left, A and P the front and back.");
  for (const ShownCase& example : examples) {
    if (example.picture.bytes.empty()) {
      report.warning(example.caption);
    } else {
      report.picture(example.picture, example.caption);
    }
  }
}

}  // namespace

Report evaluation_report(const Evaluation& evaluation, const ScoringTask& task,
                         const EvaluationSettings& settings) {
  Report report("Evaluation");
  report.paragraph(fmt::format("The masks in {} against the truth in {}.", settings.predictions.string(),
                               settings.data.string()));
  if (!evaluation.model.empty()) report.paragraph("Model: " + evaluation.model);
  for (const std::string& warning : evaluation.warnings) report.warning(warning + ".");
  for (std::size_t i = 0; i < std::min(evaluation.problems.size(), kMostProblems); ++i)
    report.warning(evaluation.problems[i] + ".");
  if (evaluation.problems.size() > kMostProblems) {
    report.warning(fmt::format("{} lists all {} problems.", kSummaryFile, evaluation.problems.size()));
  }
  report.paragraph(
      fmt::format("Patients: {}. Lesions are as in BraTS {}.", evaluation.patients, evaluation.edition.name));
  if (!evaluation.controls.empty()) report.heading("Control cases").table(controls_table(evaluation));
  if (evaluation.cases.empty()) return report;

  report.heading("Means")
      .table(summary_table(evaluation))
      .paragraph(
          "The interval is a bootstrap over patients. A miss is a region that is empty in only one of the "
          "two "
          "masks, or a case with no prediction: "
          "it counts with a Dice of 0 and the image's diagonal as its HD95.");
  const CaseGroup headline = case_groups(evaluation).front();
  add_distributions(report, headline, evaluation.regions);
  add_volumes(report, headline, evaluation.regions);
  add_examples(report, headline, task);
  report.heading("Every case").table(cases_table(evaluation, 3));
  return report;
}

}  // namespace gyrus
