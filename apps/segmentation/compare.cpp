#include "apps/segmentation/compare.h"

#include <fmt/core.h>

#include "eval/scoring/comparison.h"

namespace gyrus {

int run_compare(const CompareOptions& options) {
  const Comparison comparison = compare_evaluations(options.a, options.b, options.seed, options.cases);
  if (options.json) {
    fmt::print("{}", comparison_json(comparison));
  } else {
    fmt::print("Dice of A ({}) against B ({}); p is one-sided, for A over B\n{}", options.a.string(),
               options.b.string(), comparison_table(comparison).text());
  }
  return 0;
}

}  // namespace gyrus
