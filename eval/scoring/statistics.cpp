#include "eval/scoring/statistics.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "base/error.h"
#include "base/random.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();
constexpr int kResamples = 2000;
// SciPy's limits on the sample size, zeros included, for the exact distribution.
constexpr std::size_t kMostExact = 50;
constexpr std::size_t kMostExactWithTies = 13;

bool has_nan(std::span<const double> values) {
  return std::any_of(values.begin(), values.end(), [](double value) { return std::isnan(value); });
}

// The chance that fair coins pick ranks that sum to `observed` or more.
double exact_tail(const std::vector<std::int64_t>& ranks, std::int64_t observed) {
  std::vector<double> chance(std::accumulate(ranks.begin(), ranks.end(), std::int64_t{1}), 0.0);
  chance[0] = 1;
  for (const std::int64_t rank : ranks) {
    for (std::int64_t sum = std::ssize(chance) - 1; sum >= 0; --sum) {
      chance[sum] = (chance[sum] + (sum >= rank ? chance[sum - rank] : 0)) / 2;
    }
  }
  return std::accumulate(chance.begin() + observed, chance.end(), 0.0);
}

// The same chance by the normal approximation. Taking the moments from the ranks corrects for ties.
double normal_tail(const std::vector<std::int64_t>& ranks, std::int64_t observed) {
  double expected = 0;
  double variance = 0;
  for (const std::int64_t rank : ranks) {
    const double half = static_cast<double>(rank) / 2;
    expected += half;
    variance += half * half;
  }
  return std::erfc((static_cast<double>(observed) - expected) / std::sqrt(2 * variance)) / 2;
}

using Groups = std::vector<std::vector<double>>;

Groups by_patient(std::span<const double> values, std::span<const std::string> patients) {
  if (values.size() != patients.size())
    throw Error("{} values are not those of {} cases", values.size(), patients.size());
  std::map<std::string, std::size_t> places;
  Groups groups;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto [place, is_new] = places.emplace(lower_case(patients[i]), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(values[i]);
  }
  return groups;
}

Estimate bootstrap(std::span<const double> values, const Groups& groups, std::uint64_t seed) {
  if (groups.size() < 2) return {mean(values), kUndefined, kUndefined};
  std::vector<double> means(kResamples), sample;
  Random random(seed);
  for (double& resampled : means) {
    sample.clear();
    for (std::size_t i = 0; i < groups.size(); ++i)
      std::ranges::copy(groups[random.below(std::ssize(groups))], std::back_inserter(sample));
    resampled = mean(sample);
  }
  return {mean(values), quantile(means, 0.025), quantile(means, 0.975)};
}

}  // namespace

double mean(std::span<const double> values) {
  if (values.empty()) return kUndefined;
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double quantile(std::vector<double> values, double share) {
  if (values.empty() || has_nan(values)) return kUndefined;
  const double position = share * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(position);
  std::nth_element(values.begin(), below, values.end());
  if (below + 1 == values.end()) return *below;
  return std::lerp(*below, *std::min_element(below + 1, values.end()), position - std::floor(position));
}

Estimate estimate_mean(std::span<const double> values, std::uint64_t seed) {
  Groups singles;
  for (const double value : values) singles.push_back({value});
  return bootstrap(values, singles, seed);
}

Estimate estimate_mean(std::span<const double> values, std::span<const std::string> patients,
                       std::uint64_t seed) {
  return bootstrap(values, by_patient(values, patients), seed);
}

std::vector<double> patient_means(std::span<const double> values, std::span<const std::string> patients) {
  const Groups groups = by_patient(values, patients);
  std::vector<double> means(groups.size());
  std::ranges::transform(groups, means.begin(), [](const std::vector<double>& group) { return mean(group); });
  return means;
}

double wilcoxon_p(std::span<const double> differences) {
  if (differences.empty() || has_nan(differences)) return kUndefined;
  std::vector<double> sorted(differences.begin(), differences.end());
  bool tied = std::erase(sorted, 0.0) > 0;
  if (sorted.empty()) return 1;
  std::sort(sorted.begin(), sorted.end(), [](double a, double b) { return std::abs(a) < std::abs(b); });

  std::vector<std::int64_t> ranks;  // doubled, so that the mean rank of a tie is whole
  std::int64_t observed = 0;
  for (std::int64_t first = 0, last = 0; first < std::ssize(sorted); first = last) {
    while (last < std::ssize(sorted) && std::abs(sorted[last]) == std::abs(sorted[first])) ++last;
    tied = tied || last - first > 1;
    for (std::int64_t i = first; i < last; ++i) {
      ranks.push_back(first + last + 1);
      if (sorted[i] > 0) observed += ranks.back();
    }
  }
  const bool exact = differences.size() <= (tied ? kMostExactWithTies : kMostExact);
  return exact ? exact_tail(ranks, observed) : normal_tail(ranks, observed);
}

PairedComparison compare_paired(std::span<const double> a, std::span<const double> b, std::uint64_t seed) {
  if (a.size() != b.size()) throw Error("{} scores cannot be paired with {}", a.size(), b.size());
  PairedComparison result;
  std::vector<double> differences;
  for (std::size_t i = 0; i < a.size(); ++i) {
    differences.push_back(a[i] - b[i]);
    ++(a[i] > b[i] ? result.wins : a[i] < b[i] ? result.losses : result.ties);
  }
  if (has_nan(differences)) throw Error("a score to compare is not a number");
  const int decided = result.wins + result.losses;
  result.better_percent = decided == 0 ? kUndefined : 100.0 * result.wins / decided;
  result.p = wilcoxon_p(differences);
  result.difference = estimate_mean(differences, seed);
  return result;
}

}  // namespace gyrus
