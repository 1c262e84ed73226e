#pragma once

#include <array>
#include <vector>

#include "training/case_pictures.h"
#include "training/supervised.h"

namespace gyrus {

enum class GradeArm : std::uint8_t { kBaseline, kHigh, kLow, kTypeAware };
inline constexpr std::array kGradeArms{GradeArm::kBaseline, GradeArm::kHigh, GradeArm::kLow,
                                       GradeArm::kTypeAware};

// Also the name of its folder.
std::string_view name(GradeArm arm);

// The arms' scores, as the Table 1 and Figure 1 of Meier et al. 2019.
class GradeResults {
 public:
  explicit GradeResults(const Cohort& cohort) : cohort_(cohort) {}

  void add(GradeArm arm, const std::vector<CaseDice>& scores);

  // Each comparison with the baseline by region, over the cases that both have scored so far.
  Table table() const;
  Report report() const;
  // Segments the baseline's best, median and worst case again, for the report.
  void add_pictures(const Experiment& experiment);

 private:
  const Cohort& cohort_;
  std::array<std::vector<CaseDice>, kGradeArms.size()> scores_;
  std::vector<CaptionedPng> pictures_;
};

}  // namespace gyrus
