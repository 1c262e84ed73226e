#include "training/grade/results.h"

#include <algorithm>
#include <cmath>
#include <list>
#include <set>

#include "eval/scoring/comparison.h"
#include "eval/scoring/statistics.h"

namespace gyrus {
namespace {

using ArmScores = std::array<std::vector<CaseDice>, kGradeArms.size()>;

struct Published {
  double better_percent, p;
};

struct Contrast {
  std::string_view name;
  std::vector<GradeArm> arms;
  std::array<Published, 3> paper;  // by tumour region, on the 285 cases of BraTS 2018
};

const std::vector<Contrast>& contrasts() {
  using enum GradeArm;
  static const std::vector<Contrast> all{
      {"LGG", {kLow}, {{{54.7, 0.208}, {49.3, 0.454}, {41.7, 0.877}}}},
      {"HGG", {kHigh}, {{{46.7, 0.877}, {70.3, 5.659e-9}, {58.4, 0.005}}}},
      {"HGG/LGG", {kHigh, kLow}, {{{48.8, 0.725}, {64.9, 1.441e-5}, {54.6, 0.127}}}},
      {"type-aware", {kTypeAware}, {{{52.6, 0.231}, {53.9, 0.028}, {53.4, 0.321}}}},
  };
  return all;
}

struct Pairs {
  std::vector<double> arm, baseline;
  std::vector<std::string> patients;

  PairedComparison compare() const {
    return compare_paired(patient_means(arm, patients), patient_means(baseline, patients));
  }
};

Pairs pair_up(const Cohort& cohort, const ArmScores& scores, const Contrast& contrast,
              const std::string& region, int progress) {
  Pairs pairs;
  for (const CaseDice& base : scores[static_cast<int>(GradeArm::kBaseline)]) {
    if (base.progress != progress) continue;
    for (const GradeArm arm : contrast.arms) {
      for (const CaseDice& other : scores[static_cast<int>(arm)]) {
        if (other.index != base.index || other.progress != progress) continue;
        pairs.arm.push_back(other.dice.at(region));
        pairs.patients.push_back(cohort.data.cases[base.index].patient);
        pairs.baseline.push_back(base.dice.at(region));
      }
    }
  }
  return pairs;
}

// In the paper's order: enhancing first.
std::vector<std::string> regions_of(const ArmScores& scores) {
  std::vector<std::string> regions;
  if (scores[0].empty()) return regions;
  for (const auto& entry : scores[0][0].dice) regions.insert(regions.begin(), entry.first);
  return regions;
}

LineChart progress_chart(const Cohort& cohort, const ArmScores& scores, const Contrast& contrast) {
  std::set<int> points;
  for (const CaseDice& result : scores[0]) points.insert(result.progress);
  LineChart chart{fmt::format("{} against the baseline", contrast.name),
                  "% of training",
                  "% of cases better",
                  {},
                  AxisRange{0, 100},
                  50};
  for (const std::string& region : regions_of(scores)) {
    Series& series = chart.series.emplace_back(Series{region});
    for (const int progress : points) {
      const Pairs pairs = pair_up(cohort, scores, contrast, region, progress);
      series.x.push_back(progress);
      series.y.push_back(pairs.compare().better_percent);
    }
  }
  return chart;
}

}  // namespace

std::string_view name(GradeArm arm) {
  constexpr std::string_view kNames[] = {"baseline", "hgg", "lgg", "type-aware"};
  return kNames[static_cast<int>(arm)];
}

void GradeResults::add(GradeArm arm, const std::vector<CaseDice>& scores) {
  std::ranges::copy(scores, std::back_inserter(scores_[static_cast<int>(arm)]));
}

void GradeResults::add_pictures(const Experiment& experiment) {
  std::vector<CaseDice> ranked = scores_[static_cast<int>(GradeArm::kBaseline)];
  std::erase_if(ranked, [](const CaseDice& result) { return result.progress < 100; });
  if (ranked.empty()) return;
  std::ranges::sort(ranked, std::greater(), &CaseDice::mean);
  std::list<std::vector<std::uint8_t>> predicted;
  std::vector<PicturedCase> cases;
  for (const auto& [rank, title] : ranks_to_picture(ranked.size())) {
    const int index = ranked[rank].index;
    const auto fold = std::ranges::find_if(
        cohort_.folds, [&](const Fold& each) { return std::ranges::contains(each.split.test, index); });
    const Model model =
        read_model(experiment.folder.path() / name(GradeArm::kBaseline) / fold->folder / kModelFile);
    const Scan& scan = cohort_.scans[index];
    const Logits logits =
        Trainer(model, experiment.compute, experiment.recipe).segmenter()(scan, Grade::kUnknown);
    predicted.push_back(to_labels(scan, logits, model.spec));
    cases.push_back({cohort_.data.cases[index].id, ranked[rank].mean(), &scan, predicted.back()});
  }
  pictures_ = picture_best_median_worst(cases, cohort_.scheme);
}

Table GradeResults::table() const {
  Table table({"arm", "region", "cases", "dice", "baseline", "wins", "ties", "losses", "better_percent", "p",
               "paper_percent", "paper_p"});
  for (const Contrast& contrast : contrasts()) {
    for (const std::string& region : regions_of(scores_)) {
      const Pairs pairs = pair_up(cohort_, scores_, contrast, region, 100);
      const PairedComparison found = pairs.compare();
      const Region* const known = cohort_.scheme.is_tumour ? find_region(tumour_regions(), region) : nullptr;
      const Published paper =
          known != nullptr ? contrast.paper[known - tumour_regions().data()] : Published{NAN, NAN};
      table.add_row({contrast.name,
                     region,
                     pairs.arm.size(),
                     {mean(pairs.arm), 3},
                     {mean(pairs.baseline), 3},
                     found.wins,
                     found.ties,
                     found.losses,
                     {found.better_percent, 1},
                     p_cell(found.p),
                     {paper.better_percent, 1},
                     p_cell(paper.p)});
    }
  }
  return table;
}

Report GradeResults::report() const {
  Report report("Stratify or inject");
  for (const Grade grade : {Grade::kHigh, Grade::kLow}) {
    if (const std::string caution = cohort_.few_cases_warning(grade); !caution.empty())
      report.warning(caution);
  }
  report.heading("Table 1").paragraph(
      "The share of patients whose Dice is better than under the baseline, ties left out, with a one-sided "
      "Wilcoxon p. HGG/LGG scores each case with its own grade's model. The paper's figures (Meier et al. "
      "2019) are for all of BraTS 2018.");
  report.table(table());
  report.heading("Figure 1")
      .paragraph("The same share over the course of training. Before the end, prediction uses one plane.");
  for (const Contrast& contrast : contrasts()) report.chart(progress_chart(cohort_, scores_, contrast));
  report.heading("Dice by arm")
      .paragraph("Each arm's folder has a report for each fold, with its curve and pictures.");
  for (const GradeArm arm : kGradeArms) {
    if (scores_[static_cast<int>(arm)].empty()) continue;
    DistributionChart chart = dice_chart(cohort_, scores_[static_cast<int>(arm)]);
    chart.title = name(arm);
    report.chart(chart);
  }
  if (!pictures_.empty()) report.heading("The baseline's cases");
  for (const auto& [picture, caption] : pictures_) report.picture(picture, caption);
  return report;
}

}  // namespace gyrus
