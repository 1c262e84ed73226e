#include "data/brain/brain_checks.h"

#include <algorithm>
#include <cmath>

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
  for (std::size_t c = 0; c < samples.size(); ++c) {
    if (!brain.hashes.contains(modalities[c])) continue;
    check_channel(scan_case, modalities[c], samples[c]);
    for (std::size_t other = 0; other < c; ++other) {
      if (!(correlation(samples[other], samples[c]) > kSameImage)) continue;
      throw InputError(
          "{}: case {} has the same image as its {} and its {}. Give each modality its own, or use a model "
          "without the missing one",
          file(c).string(), scan_case.id, modalities[other], modalities[c]);
    }
  }
}

}  // namespace gyrus
