#include "training/weak/supervision.h"

#include <algorithm>
#include <set>

#include "base/random.h"

namespace gyrus {
namespace {

constexpr double kValidationShare = 0.2;

struct SlicePlace {
  Example* example;
  int z;
};

void hide_contour(const SlicePlace& slice, SliceLabel remaining) {
  slice.example->slices[slice.z] = remaining;
}

void erase_hidden_contours(Example& example) {
  if (example.slices == example.scan->slices) return;
  std::vector<std::uint8_t> labels = example.labels.to_vector();
  for (std::size_t z = 0; z < example.slices.size(); ++z) {
    if (example.slices[z] == example.scan->slices[z]) continue;
    for (std::uint8_t& label : std::span(labels).subspan(z * example.slice_area(), example.slice_area()))
      label = (label & kInside) | kUnlabelled;
  }
  example.labels = example.scan->keep(std::move(labels));
}

bool has_contour(const Scan& scan, double min_tumour) {
  for (int z = 0; z < std::ssize(scan.slices); ++z) {
    if (scan.slices[z] == SliceLabel::kDrawn && tumour_share(scan, z) >= min_tumour) return true;
  }
  return false;
}

CaseIndices choose_contoured(const Cohort& cohort, CaseIndices cases, const Supervision& supervision,
                             Random random) {
  const int patients = supervision.patients;
  std::erase_if(cases, [&](int i) { return !has_contour(cohort.scans[i], supervision.min_tumour); });
  random.shuffle(cases);
  std::set<std::string> chosen;
  std::erase_if(cases, [&](int i) {
    const std::string& patient = cohort.data.cases[i].patient;
    if (patients == Supervision::kAll || std::ssize(chosen) < patients) chosen.insert(patient);
    return !chosen.contains(patient);
  });
  if (chosen.size() < 2) {
    throw InputError(
        "{}: for \"{}\" a training side has contours of {} patients, and needs two: one to learn from and "
        "one to validate on. `gyrus train --slices` does without validation",
        cohort.data.source.string(), supervision.describe(), chosen.size());
  }
  std::ranges::sort(cases);
  return cases;
}

// Hides what the set and the choice of patients rule out. Returns the drawn slices that remain.
std::vector<SlicePlace> restrict_labels(std::vector<Example>& examples, const CaseIndices& indices,
                                        const CaseIndices& contoured, double min_tumour) {
  std::vector<SlicePlace> drawn;
  for (std::size_t i = 0; i < examples.size(); ++i) {
    Example& example = examples[i];
    for (int z = 0; z < std::ssize(example.slices); ++z) {
      if (min_tumour > 0 && example.slices[z] == SliceLabel::kTumour) {
        throw InputError("a set of slices by tumour size needs full masks. Leave out --slices");
      }
      if (example.slices[z] != SliceLabel::kDrawn) continue;
      if (tumour_share(*example.scan, z) < min_tumour) {
        hide_contour({&example, z}, SliceLabel::kUnknown);
      } else if (!std::ranges::binary_search(contoured, indices[i])) {
        hide_contour({&example, z}, SliceLabel::kTumour);
      } else {
        drawn.push_back({&example, z});
      }
    }
  }
  return drawn;
}

void keep_contours(std::vector<SlicePlace> drawn, int count, Random random) {
  random.shuffle(drawn);
  for (std::size_t i = count; i < drawn.size(); ++i) hide_contour(drawn[i], SliceLabel::kTumour);
}

}  // namespace

std::string Supervision::describe() const {
  std::string text = contours == kAll ? "all masks" : fmt::format("{} contours", contours);
  if (patients != kAll) text += fmt::format(" of {} patients", patients);
  if (min_tumour > 0) text += fmt::format(", {:g}% set", min_tumour * 100);
  return text;
}

SupervisedSide supervise(const Cohort& cohort, const CaseIndices& side, const Supervision& supervision,
                         std::uint64_t seed) {
  const CaseIndices contoured = choose_contoured(cohort, side, supervision, Random(seed, 1));
  const Split split = take_validation(cohort.data.cases, side, kValidationShare, seed, contoured);
  SupervisedSide result{cohort.examples(split.train), cohort.examples(split.test)};
  const auto training = restrict_labels(result.training, split.train, contoured, supervision.min_tumour);
  const auto validation = restrict_labels(result.validation, split.test, contoured, supervision.min_tumour);

  const auto available = static_cast<int>(training.size() + validation.size());
  result.contours =
      supervision.contours == Supervision::kAll ? available : std::min(supervision.contours, available);
  const int for_validation = std::clamp(
      static_cast<int>(result.contours * std::ssize(validation) / available), 1, result.contours - 1);
  keep_contours(training, result.contours - for_validation, Random(seed, 2));
  keep_contours(validation, for_validation, Random(seed, 3));
  for (auto* examples : {&result.training, &result.validation})
    std::ranges::for_each(*examples, erase_hidden_contours);
  return result;
}

double tumour_share(const Scan& scan, int z) {
  const auto area = static_cast<std::size_t>(scan.size[0]) * scan.size[1];
  const LabelView slice = scan.labels.subspan(z * area, area);
  return static_cast<double>(foreground().count(slice)) /
         static_cast<double>(std::max<std::ptrdiff_t>(std::ranges::count_if(slice, is_inside), 1));
}

}  // namespace gyrus
