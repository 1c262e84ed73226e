#include "training/supervised.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/progress.h"
#include "data/tables/spreadsheet.h"
#include "diagnostics/trials.h"
#include "eval/prediction/confidence.h"
#include "eval/scoring/metrics.h"
#include "eval/scoring/statistics.h"
#include "training/case_pictures.h"
#include "training/weak/self_training.h"

namespace gyrus {
namespace {

using Labellings = std::map<int, Labelling>;  // by case

// Cases with only slice labels have no Dice.
bool can_be_scored(const Scan& scan) {
  return std::ranges::contains(scan.slices, SliceLabel::kDrawn) ||
         std::ranges::all_of(scan.slices, voxels_known);
}

// As in `predict`, a case without the T1ce that the model takes has only its whole tumour marked.
std::span<const Region> scored_regions(const Task& task, const Scan& scan) {
  return std::span(task.targets).first(lacks_contrast(task, scan) ? 1 : task.targets.size());
}

// Of the case that has them all.
std::vector<std::string> region_names(const std::vector<CaseDice>& scores) {
  std::vector<std::string> names;
  for (const auto& entry :
       std::ranges::max_element(scores, {}, [](const CaseDice& it) { return it.dice.size(); })->dice)
    names.push_back(entry.first);
  return names;
}

void write_scores(const Path& file, const Cohort& cohort, const std::vector<CaseDice>& scores) {
  Table table({"case", "progress", "seen", "region", "dice"});
  for (const CaseDice& result : scores) {
    for (const auto& [region, dice] : result.dice) {
      table.add_row(
          {cohort.data.cases[result.index].id, result.progress, result.is_seen ? 1 : 0, region, {dice, 9}});
    }
  }
  write_file(file, table.csv());
}

std::vector<CaseDice> read_scores(const Path& folder, const Cohort& cohort) {
  // A job with no case to score has no rows.
  if (!std::filesystem::exists(folder / kScoresFile) ||
      std::ranges::count(read_file(folder / kScoresFile, 1 << 28), '\n') < 2)
    return {};
  const Spreadsheet sheet =
      read_spreadsheet(folder / kScoresFile, {"case", "progress", "seen", "region", "dice"});
  const CaseFinder find_case(cohort.data.cases);
  std::map<std::pair<int, int>, CaseDice> by_progress_and_case;
  for (const SheetRow& row : sheet.rows()) {
    const std::optional<int> index = find_case(unguard_csv_text(sheet.cell(row, "case")));
    const std::string region = unguard_csv_text(sheet.cell(row, "region"));
    if (!index || !cohort.scheme.has_region(region))
      throw InputError("{}: names no case and region of this run", sheet.where(row));
    const CaseDice blank{*index, static_cast<int>(sheet.number(row, "progress")),
                         sheet.number(row, "seen") != 0};
    by_progress_and_case.try_emplace({blank.progress, *index}, blank).first->second.dice[region] =
        sheet.number(row, "dice");
  }
  std::vector<CaseDice> scores;
  scores.reserve(by_progress_and_case.size());
  for (const auto& entry : by_progress_and_case) scores.push_back(entry.second);
  return scores;
}

bool has_final_scores(const TrainingJob& job, const Cohort& cohort) {
  const Path file = job.folder / kScoresFile;
  std::vector<CaseDice> scores;
  if (!Findings().attempt([&] { scores = read_scores(job.folder, cohort); })) return false;
  // A file that was cut within its last number still parses.
  if (!scores.empty() && !read_file(file, 1 << 28).ends_with('\n')) return false;
  return std::ranges::all_of(job.test, [&](int index) {
    return !can_be_scored(cohort.scans[index]) || std::ranges::any_of(scores, [&](const CaseDice& it) {
      return it.index == index && it.progress == 100 &&
             it.dice.size() == scored_regions(job.start.spec.task, cohort.scans[index]).size();
    });
  });
}

// Replaces the scores from `progress` on, which a resumed job may have made before, and writes them all.
Labellings score(Trainer& trainer, const Cohort& cohort, const TrainingJob& job, int progress,
                 std::vector<CaseDice>& scores) {
  Progress shown("scoring", "cases");
  std::erase_if(scores, [=](const CaseDice& result) { return result.progress >= progress; });
  Labellings predicted;
  for (const int index : job.test) {
    if (!can_be_scored(cohort.scans[index])) continue;
    const Logits logits = trainer.segmenter()(cohort.scans[index], cohort.data.cases[index].grade,
                                              {.all_planes = progress % 100 == 0});
    const auto& labels = predicted[index] =
        cohort.scans[index].keep(to_labels(cohort.scans[index], logits, job.start.spec));
    const bool is_seen = job.start.spec.has_seen(cohort.data.cases[index]);
    CaseDice& result = scores.emplace_back(CaseDice{index, progress, is_seen});
    for (const Region& region : scored_regions(job.start.spec.task, cohort.scans[index])) {
      result.dice[region.name()] = count_overlap(cohort.scans[index].labels, labels, region).dice();
    }
    shown.update(std::ssize(predicted), std::ssize(job.test));
  }
  write_scores(job.folder / kScoresFile, cohort, scores);
  return predicted;
}

// Logs the loss on a few fixed batches of the held-out cases as it goes. That steers nothing, and takes about
// 2% of the time.
void train_with_validation(Trainer& trainer, const Cohort& cohort, const TrainingJob& job,
                           TrainingRun& training_run) {
  CaseIndices held_out = job.test;
  std::erase_if(held_out, [&](int index) {
    return std::ranges::contains(job.train, index) || !can_be_scored(cohort.scans[index]);
  });
  const int checks = held_out.empty() ? 0 : std::clamp(job.steps / 100, 1, 20);
  const int batches = std::clamp(job.steps / 400, 4, 16);

  // Only the first of several processes validates, so it is set up when it is first needed.
  std::optional<Stage> stage;
  std::optional<ValidationLoss> loss;
  const auto validate = [&](double /*progress*/) {
    if (!loss) {
      stage.emplace(trainer.validation_stage(cohort.examples(held_out)));
      loss.emplace(trainer.store(), stage->objective(), batches, trainer.compute().fusion);
    }
    return (*loss)();
  };
  trainer.anneal(trainer.pixel_stage(cohort.examples(job.train)), job.title, job.steps, training_run, checks,
                 validate);
}

// A few cases of each tumour size. Slice labels give no sizes, so with them it is every case with a tumour.
CaseIndices cases_to_calibrate_on(const Cohort& cohort, const CaseIndices& train) {
  CaseIndices cases;
  if (has_weak_labels(cohort.examples(train))) {
    for (const int index : train) {
      const auto& slices = cohort.scans[index].slices;
      if (std::ranges::contains(slices, SliceLabel::kTumour) ||
          std::ranges::contains(slices, SliceLabel::kDrawn))
        cases.push_back(index);
    }
    return cases;
  }
  std::vector<std::int64_t> tumour_voxels;
  tumour_voxels.reserve(train.size());
  for (const int index : train) tumour_voxels.push_back(foreground().count(cohort.scans[index].labels));
  for (const int place : calibration_cases(tumour_voxels)) cases.push_back(train[place]);
  return cases;
}

// Predicts training cases, to see how sure the model is of a real tumour.
float calibrate(Trainer& trainer, const Cohort& cohort, const TrainingJob& job) {
  const CaseIndices cases = cases_to_calibrate_on(cohort, job.train);
  Progress shown("calibrating", "cases");
  std::vector<float> peaks;
  for (const int index : cases) {
    const Logits logits = trainer.segmenter()(cohort.scans[index], cohort.data.cases[index].grade);
    peaks.push_back(peak_logit(logits.values, job.start.spec.task.targets.size()));
    shown.update(std::ssize(peaks), std::ssize(cases));
  }
  return least_peak_logit(peaks);
}

// The final scores of the held-out cases or, if there are none, of those seen in training.
std::vector<CaseDice> headline(std::vector<CaseDice> scores) {
  std::erase_if(scores, [](const CaseDice& result) { return result.progress < 100; });
  if (!std::ranges::all_of(scores, &CaseDice::is_seen))
    std::erase_if(scores, std::mem_fn(&CaseDice::is_seen));
  return scores;
}

void add_overlays(Report& report, const Cohort& cohort, const std::vector<CaseDice>& scores,
                  const Labellings& predicted) {
  std::vector<PicturedCase> cases;
  for (const CaseDice& result : headline(scores)) {
    cases.push_back({cohort.data.cases[result.index].id + (result.is_seen ? " (seen in training)" : ""),
                     result.mean(), &cohort.scans[result.index], predicted.at(result.index)});
  }
  for (const CaptionedPng& picture : picture_best_median_worst(cases, cohort.scheme))
    report.picture(picture.png, picture.caption);
}

Report report_so_far(const TrainingJob& job, const TrainingLog& training_log, bool is_finished) {
  Report report(fmt::format("Training: {}", job.folder.string()));
  report.paragraph(
      fmt::format("A {} net on {} cases: {} steps{}", job.start.spec.architecture->name, job.train.size(),
                  training_log.steps(),
                  is_finished ? "." : fmt::format(" of about {}. Reload this page for more.", job.steps)));
  report.heading("Curve").chart(training_log.chart("Loss"));
  return report;
}

}  // namespace

double CaseDice::mean() const {
  double total = 0;
  for (const auto& entry : dice) total += entry.second;
  return total / static_cast<double>(dice.size());
}

double TrainingJob::closing_scans(const Cohort& cohort) const {
  const bool is_calibrated = start.spec.task.preprocessing.is_of_brains();
  return static_cast<double>(test.size() + (is_calibrated ? cases_to_calibrate_on(cohort, train).size() : 0));
}

void TrainingJob::keep_grade(const Cohort& cohort, Grade grade) {
  start.spec.only_grade = grade;
  train = cohort.of_grade(train, grade);
  test = cohort.of_grade(test, grade);
}

void run_job(const Experiment& experiment, TrainingJob job) {
  const Cohort& cohort = experiment.cohort;
  const auto has_scores = [&] {
    if (has_final_scores(job, cohort)) return true;
    if (job.curve_points == 1) return false;
    throw InputError(
        "{}: is gone or cut short, and only training can give its curve. Remove {} to train that model again",
        (job.folder / kScoresFile).string(), job.folder.string());
  };
  if (experiment.is_finished(job.folder, has_scores)) return;
  job.start = experiment.having_seen(std::move(job.start), job.train);
  const auto budget = job.folds_left > 0
                          ? experiment.budget_for_a_fold(job.folds_left, job.steps, job.closing_scans(cohort))
                          : std::nullopt;
  const bool leads = experiment.group.leads();
  Trainer trainer(job.start, experiment.compute, experiment.recipe);
  TrainingRun training_run(
      experiment, job.start, {job.folder},
      [&](const TrainingLog& now) {
        write_file(job.folder / kReportFile, report_so_far(job, now, false).html());
        if (job.on_refresh) job.on_refresh(now.chart(job.title));
      },
      budget);
  // Scores are written as they come, and so before any checkpoint that is past them.
  std::vector<CaseDice> scores;
  // Without a curve, all can be made again.
  if (leads && training_run.is_resumed() && job.curve_points > 1) scores = read_scores(job.folder, cohort);
  if (leads && job.scores_start && scores.empty()) score(trainer, cohort, job, 0, scores);

  const std::vector<Example> examples = cohort.examples(job.train);
  if (has_weak_labels(examples)) {
    learn_from_slice_labels(trainer, examples, job.steps, training_run);
  } else if (job.curve_points > 1) {
    trainer.anneal(trainer.pixel_stage(examples), job.title, job.steps, training_run, job.curve_points,
                   [&](double done) {
                     // Rounded to the curve's own points, so that models with other step counts share them.
                     const int point = static_cast<int>(std::lround(done * job.curve_points));
                     if (point > 0 && point < job.curve_points)
                       score(trainer, cohort, job, 100 * point / job.curve_points, scores);
                     return std::nullopt;
                   });
  } else {
    train_with_validation(trainer, cohort, job, training_run);
  }
  if (!leads) return;

  if (job.start.spec.task.preprocessing.is_of_brains() && !experiment.recipe.is_format_1)
    job.start.spec.least_peak_logit = calibrate(trainer, cohort, job);
  const Labellings predicted = score(trainer, cohort, job, 100, scores);
  scores = read_scores(job.folder, cohort);  // with the digits that a resumed job has
  Report report = report_so_far(job, training_run.training_log(), true);
  if (!scores.empty()) {
    report.heading("Dice").table(dice_table(scores)).chart(dice_chart(cohort, scores)).heading("Cases");
    add_overlays(report, cohort, scores, predicted);
  }
  write_file(job.folder / kReportFile, report.html());
  training_run.finish(trainer.store(), job.start.spec);
}

std::optional<std::vector<CaseDice>> finished_scores(const TrainingJob& job, const Cohort& cohort,
                                                     bool is_final) {
  if (!Experiment::has_results(job.folder, is_final)) return std::nullopt;
  if (!has_final_scores(job, cohort)) {
    if (!is_final) return std::nullopt;
    throw InputError("{}: is gone or cut short. Run the command without --fold, which makes it again",
                     (job.folder / kScoresFile).string());
  }
  return read_scores(job.folder, cohort);
}

Table dice_table(const std::vector<CaseDice>& scores) {
  std::vector<std::string> columns{"Dice", "cases"};
  columns.append_range(region_names(scores));
  Table table(columns);
  const bool has_start = std::ranges::contains(scores, 0, &CaseDice::progress);
  for (const bool seen : {false, true}) {
    for (const int progress : {0, 100}) {
      NamedList<std::vector<double>> values;
      for (const CaseDice& result : scores) {
        if (result.is_seen != seen || result.progress != progress) continue;
        for (const auto& [region, dice] : result.dice) values[region].push_back(dice);
      }
      if (values.empty()) continue;
      const char* when = progress == 0 ? ", before" : ", after";
      std::vector<Cell> row{
          fmt::format("{}{}", seen ? "seen in training" : "held out", has_start ? when : ""),
          values.begin()->second.size()};
      for (const auto& entry : values) row.emplace_back(mean(entry.second), 3);
      row.resize(columns.size(), "");
      table.add_row(std::move(row));
    }
  }
  return table;
}

DistributionChart dice_chart(const Cohort& cohort, const std::vector<CaseDice>& scores) {
  const std::vector<CaseDice> shown = headline(scores);
  DistributionChart chart{.title = shown.at(0).is_seen ? "Dice by training case" : "Dice by held-out case",
                          .value_label = "Dice",
                          .range = AxisRange()};
  for (const std::string& region : region_names(shown)) {
    Distribution& row = chart.rows.emplace_back(Distribution{region});
    for (const CaseDice& result : shown) {
      if (!result.dice.contains(region)) continue;
      row.values.push_back(result.dice.at(region));
      row.labels.push_back(cohort.data.cases[result.index].id);
    }
  }
  return chart;
}

}  // namespace gyrus
