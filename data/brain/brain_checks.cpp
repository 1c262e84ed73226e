#include "data/brain/brain_checks.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/error.h"

namespace gyrus {
namespace {

// A newborn's brain is about 100 mm long. A slab thinner than the other limit holds no whole tumour.
constexpr double kLeastLengthMm = 60, kLeastThicknessMm = 20, kMostLengthMm = 1000;
constexpr double kLeastCoverage = 0.5;
constexpr double kLeastContrast = 0.01;  // the quartiles' distance over the median; brains have 0.1 or more
constexpr double kSameImage = 0.9995;    // a correlation; T1 and T1ce stay under 0.99

using Sample = std::vector<float>;

// The same even sample of the brain's voxels from each channel.
std::vector<Sample> sample_brain(const std::vector<Volume<float>>& channels) {
  std::vector<Sample> samples(channels.size());
  const std::size_t count = channels[0].voxels.size();
  for (std::size_t i = 0; i < count; i += (count >> 13) | 1) {
    if (std::ranges::all_of(channels, [&](const Volume<float>& it) { return it.voxels[i] == 0; })) continue;
    for (std::size_t c = 0; c < channels.size(); ++c) samples[c].push_back(channels[c].voxels[i]);
  }
  return samples;
}

// Pearson's.
double correlation(const Sample& a, const Sample& b) {
  double sum_a = 0, sum_b = 0, aa = 0, bb = 0, ab = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double x = a[i], y = b[i];
    sum_a += x, sum_b += y, aa += x * x, bb += y * y, ab += x * y;
  }
  const auto n = static_cast<double>(a.size());
  return (ab - sum_a * sum_b / n) / std::sqrt((aa - sum_a * sum_a / n) * (bb - sum_b * sum_b / n));
}

void check_size(const Case& scan_case, const Path& file, const Grid& box) {
  Vector3 mm = box.spacing();
  for (int a = 0; a < 3; ++a) mm[a] *= box.size[a];
  const bool is_too_large = std::ranges::max(mm) > kMostLengthMm;
  if (!is_too_large && std::ranges::max(mm) >= kLeastLengthMm && std::ranges::min(mm) >= kLeastThicknessMm)
    return;
  throw InputError(
      "{}: case {} measures {:.3g} x {:.3g} x {:.3g} mm, which is too {} for a brain. Repair the voxel size "
      "or units in its header, or give the whole scan",
      file.string(), scan_case.id, mm[0], mm[1], mm[2], is_too_large ? "large" : "small");
}

void check_channel(const Case& scan_case, const std::string& modality, Sample values) {
  const std::string about = fmt::format("{}: the {} of case {}", scan_case.images.at(modality).path.string(),
                                        modality, scan_case.id);
  const auto brain = static_cast<double>(values.size());
  std::erase(values, 0.0F);
  if (const double coverage = static_cast<double>(values.size()) / std::max(brain, 1.0);
      coverage < kLeastCoverage) {
    throw InputError("{} covers only {:.0f}% of the brain. Replace it, or use a model without that modality",
                     about, 100 * coverage);
  }
  std::ranges::sort(values);
  const auto quartile = [&](std::size_t which) -> double { return values[values.size() * which / 4]; };
  if (quartile(3) - quartile(1) <= kLeastContrast * std::abs(quartile(2)))
    throw InputError("{} is constant, as a mask is, and shows no anatomy. Check that it is the right file",
                     about);
}

// Something that one sequence shows bright and another dark. It fills several per cent of a brain, and the
// reverse hardly occurs.
struct Contrast {
  const char *bright, *dark, *what;
  float ratio;  // of their brightness, where each image's median is 1
};
constexpr Contrast kContrasts[] = {{"t2", "flair", "fluid", 2},
                                   {"t2", "t1", "fluid", 2.5},
                                   {"t2", "t1ce", "fluid", 2.5},
                                   {"t1ce", "t1", "the contrast agent", 1.5}};

// The share of the voxels that are bright in `a`, and `ratio` times brighter than in `b`. Zero if either has
// been z-scored, since ratios then mean nothing.
double share_brighter(const Sample& a, const Sample& b, float ratio) {
  constexpr float kBright = 1.2F;
  const auto median = [](Sample values) {
    std::erase(values, 0.0F);
    std::ranges::sort(values);
    return values[values.size() / 10] > 0 ? values[values.size() / 2] : NAN;
  };
  const float median_a = median(a), median_b = median(b);
  double count = 0;
  for (const auto [x, y] : std::views::zip(a, b))
    count += static_cast<double>(y > 0 && x / median_a > kBright && x / median_a > ratio * y / median_b);
  return count / static_cast<double>(a.size());
}

void check_contrasts(const Case& scan_case, const ByChannel<Sample>& samples) {
  constexpr double kLeastShare = 0.015, kLeastOdds = 5;
  for (const auto& [bright, dark, what, ratio] : kContrasts) {
    if (!samples.contains(bright) || !samples.contains(dark)) continue;
    const double usual = share_brighter(samples.at(bright), samples.at(dark), ratio);
    const double reversed = share_brighter(samples.at(dark), samples.at(bright), ratio);
    if (reversed < kLeastShare || reversed < kLeastOdds * usual) continue;
    throw InputError(
        "{}: the {} and the {} of case {} seem to be swapped: {} is bright in the first and dark in the "
        "second. "
        "Correct their names, or choose DICOM series with --series",
        scan_case.images.at(dark).path.string(), dark, bright, scan_case.id, what);
  }
}

}  // namespace

void check_brain(const Case& scan_case, const Preprocessing& preprocessing, const CaseImages& brain) {
  if (preprocessing.anatomy == Anatomy::kAny) return;
  const std::vector<std::string> modalities = preprocessing.channel_names();
  const auto file = [&](std::size_t c) { return scan_case.images.at(modalities[c]).path; };
  const Path& first = scan_case.images.at(brain.hashes.begin()->first).path;
  check_size(scan_case, first, brain.channels[0].grid);
  if (brain.has_skull && preprocessing.anatomy == Anatomy::kBrain) {
    throw InputError(
        "{}: case {} is not skull-stripped, and the model learnt from stripped brains. Strip the skull from "
        "every modality, or leave out a --brain-mask that keeps it",
        first.string(), scan_case.id);
  }
  const std::vector<Sample> samples = sample_brain(brain.channels);
  ByChannel<Sample> present;
  for (std::size_t c = 0; c < samples.size(); ++c) {
    if (!brain.hashes.contains(modalities[c])) continue;
    check_channel(scan_case, modalities[c], present[modalities[c]] = samples[c]);
    for (std::size_t other = 0; other < c; ++other) {
      if (!(correlation(samples[other], samples[c]) > kSameImage)) continue;
      throw InputError(
          "{}: case {} has the same image as its {} and its {}. Give each modality its own, or use a model "
          "without the missing one",
          file(c).string(), scan_case.id, modalities[other], modalities[c]);
    }
  }
  check_contrasts(scan_case, present);
}

}  // namespace gyrus
