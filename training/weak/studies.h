#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "training/weak/supervision.h"

namespace gyrus {

enum class StageKind : std::uint8_t {
  kClassifier,
  kContours,         // fully supervised (FS)
  kContoursLast,     // the same at a low rate, after MIL
  kAllContours,      // the same with every mask and every clear slice
  kTopK,             // the paper's weakly supervised stage (WS)
  kSelfTraining,     // ours
  kFurtherContours,  // as many steps as ours, on the contours alone
};

std::string_view name(StageKind stage);
// Its part of a budget, relative to the others'.
double budget_weight(StageKind stage);

// One way to train: which labels, and which stages in which order.
struct Arm {
  Supervision supervision;
  std::vector<StageKind> stages;

  // The arm as far as its first `count` stages. Arms that begin alike share that work.
  Arm first(std::size_t count) const;
  std::string describe() const;
  // A name for its folder.
  std::string key() const;
  bool operator==(const Arm&) const = default;
};

// A study's arms, each once. The first is always the protocol itself, whose model is delivered.
std::vector<Arm> study_arms(std::string_view study, const Supervision& supervision, StageKind weak_stage);

// Every prefix of every arm, once each, and shorter ones first. These are the models that must be trained.
std::vector<Arm> distinct_beginnings(const std::vector<Arm>& arms);

}  // namespace gyrus
