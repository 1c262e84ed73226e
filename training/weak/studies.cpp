#include "training/weak/studies.h"

#include <algorithm>
#include <cctype>

namespace gyrus {
namespace {

struct StageTraits {
  std::string_view name;
  double budget_weight;
};

constexpr StageTraits kStages[] = {{"classifier", 1}, {"FS", 2},   {"late FS", 2}, {"full FS", 7},
                                   {"MIL", 2},        {"ours", 5}, {"more FS", 5}};

}  // namespace

std::string_view name(StageKind stage) { return kStages[static_cast<int>(stage)].name; }

double budget_weight(StageKind stage) { return kStages[static_cast<int>(stage)].budget_weight; }

Arm Arm::first(std::size_t count) const {
  Arm beginning{supervision, {stages.begin(), stages.begin() + static_cast<std::ptrdiff_t>(count)}};
  // The classifier sees no contours, so their number does not tell two of them apart.
  if (beginning.stages == std::vector{StageKind::kClassifier})
    beginning.supervision.contours = Supervision::kAll;
  return beginning;
}

std::string Arm::describe() const {
  std::string text;
  for (const StageKind stage : stages) text += fmt::format("{}{}", text.empty() ? "" : " > ", name(stage));
  return text;
}

std::string Arm::key() const {
  std::string text;
  for (const char letter : supervision.describe() + " " + describe()) {
    if (std::isalnum(letter) != 0) {
      text += static_cast<char>(std::tolower(letter));
    } else if (!text.ends_with('-')) {
      text += '-';
    }
  }
  return text;
}

std::vector<Arm> study_arms(std::string_view study, const Supervision& supervision, StageKind weak_stage) {
  using enum StageKind;
  const std::vector protocol{kClassifier, kContours, weak_stage};
  std::vector<Arm> arms{{supervision, protocol}};
  const Arm all_masks{{.min_tumour = supervision.min_tumour}, {kClassifier, kAllContours}};
  if (study == "contours") {
    for (const int contours : {50, 100, 150, 250, 500}) {
      arms.push_back({{contours, supervision.patients, supervision.min_tumour}, protocol});
    }
  } else if (study == "sets") {
    for (const double share : {0.01, 0.05, 0.10})
      arms.push_back({{supervision.contours, supervision.patients, share}, protocol});
  } else if (study == "no-classifier") {
    arms.push_back({supervision, {kContours, weak_stage}});
  } else if (study == "reversed") {
    arms.push_back({supervision, {kClassifier, kTopK, kContoursLast}});
    arms.push_back({supervision, {kTopK, kContoursLast}});
  } else if (study == "baseline") {
    arms.push_back(all_masks);
  } else if (study == "objectives") {
    for (const StageKind last : {kTopK, kSelfTraining, kFurtherContours}) {
      arms.push_back({supervision, {kClassifier, kContours, last}});
    }
    arms.push_back(all_masks);
  } else if (study == "paper") {
    for (const char* each : {"baseline", "no-classifier", "reversed", "contours", "sets"})
      arms.append_range(study_arms(each, supervision, weak_stage));
  } else if (study != "protocol") {
    throw InputError("--study {}: no such study", study);
  }
  arms.erase(std::remove(arms.begin() + 1, arms.end(), arms[0]), arms.end());
  return arms;
}

std::vector<Arm> distinct_beginnings(const std::vector<Arm>& arms) {
  std::vector<Arm> found;
  for (const Arm& arm : arms) {
    for (std::size_t count = 1; count <= arm.stages.size(); ++count) {
      if (!std::ranges::contains(found, arm.first(count))) found.push_back(arm.first(count));
    }
  }
  return found;
}

}  // namespace gyrus
