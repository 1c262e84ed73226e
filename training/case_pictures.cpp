#include "training/case_pictures.h"

#include <fmt/core.h>

#include <algorithm>

namespace gyrus {

std::vector<CaptionedPng> picture_best_median_worst(std::vector<PicturedCase> cases,
                                                    const LabelScheme& scheme) {
  std::ranges::sort(cases, std::greater(), &PicturedCase::dice);
  std::vector<CaptionedPng> pictures;
  for (const auto& [rank, title] : ranks_to_picture(cases.size())) {
    const PicturedCase& shown = cases[rank];
    pictures.push_back({draw_three_planes(make_backdrop(*shown.scan), scheme,
                                          {{"truth", shown.scan->labels}, {"prediction", shown.predicted}}),
                        fmt::format("{}: {}, Dice {:.3f}", title, shown.name, shown.dice)});
  }
  return pictures;
}

}  // namespace gyrus
