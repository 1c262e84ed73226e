#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

// Whatever a sample is too small to define is NaN.
namespace gyrus {

double mean(std::span<const double> values);

// With linear interpolation between the two nearest values; `share` is in [0, 1].
double quantile(std::vector<double> values, double share);

// A mean with its 95% confidence interval.
struct Estimate {
  double mean = 0;
  double low = 0;
  double high = 0;
};

// By the percentile bootstrap. The interval needs two values.
Estimate estimate_mean(std::span<const double> values, std::uint64_t seed = 0);

// The same for values of which some are one patient's, and so not independent: whole patients are drawn.
Estimate estimate_mean(std::span<const double> values, std::span<const std::string> patients,
                       std::uint64_t seed);

// The mean of each patient's values, in the order of their first ones.
std::vector<double> patient_means(std::span<const double> values, std::span<const std::string> patients);

// The one-sided Wilcoxon signed-rank test that the differences tend to be positive, as SciPy's default
// computes it. 1 if every difference is zero.
double wilcoxon_p(std::span<const double> differences);

struct PairedComparison {
  int wins = 0;  // a > b
  int ties = 0;
  int losses = 0;
  double better_percent = 0;  // wins among wins and losses
  double p = 1;               // one-sided, for a > b
  Estimate difference;        // a - b
};

// a[i] and b[i] are the same patient's scores, and higher is better.
PairedComparison compare_paired(std::span<const double> a, std::span<const double> b, std::uint64_t seed = 0);

}  // namespace gyrus
