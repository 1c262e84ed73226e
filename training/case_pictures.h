#pragma once

#include <string>
#include <vector>

#include "eval/reports/picture.h"

namespace gyrus {

struct PicturedCase {
  std::string name;
  double dice = 0;
  const Scan* scan = nullptr;
  LabelView predicted;
};

struct CaptionedPng {
  Png png;
  std::string caption;
};

// Truth and prediction in three planes, for up to three of the cases.
std::vector<CaptionedPng> picture_best_median_worst(std::vector<PicturedCase> cases,
                                                    const LabelScheme& scheme);

}  // namespace gyrus
