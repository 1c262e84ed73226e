#include "data/registration/registration.h"

#include "base/error.h"
#include "data/registration/edge_agreement.h"
#include "data/registration/search.h"

namespace gyrus {
namespace {

using rigid::Effort;
using rigid::Outline;
using rigid::Surveyed;

// On real scans the edges agree by 0.3 to 0.7 for one patient, and by up to 0.16 for two or at a false peak.
constexpr double kLeastAgreement = 0.2;
constexpr double kSureAgreement = 0.27;  // no other plan is tried
constexpr double kLeastOverlap = 0.2;    // of the anatomy of the image that has less
constexpr double kMostTurnDegrees = 35;  // 15 about each axis make 27
constexpr double kMuchLarger = 1.3;      // in volume, as a head is than its brain

struct Attempt {
  rigid::Match match;  // from the fixed image to the moving one
  double agreement = 0;
};

struct Plan {
  bool samples_moving = false;
  Outline outline = Outline::kUsed;
  Effort effort = Effort::kThorough;
};

Attempt attempt(const Surveyed& fixed, const Surveyed& moving, const Plan& plan) {
  const rigid::Pair pair = plan.samples_moving ? prepare_pair(moving, fixed, plan.outline)
                                               : prepare_pair(fixed, moving, plan.outline);
  rigid::Match match = search(pair, plan.effort);
  const double agreement = edge_agreement(pair, match.to_target);
  if (plan.samples_moving) match.to_target = match.to_target.inverse();
  return {match, agreement};
}

// The image with less anatomy is sampled: a stripped brain then never meets the other's skull, nor a slab
// what lies beyond it. Nearly every pair needs only the first plan.
std::vector<Plan> plans_for(const rigid::Survey& fixed, const rigid::Survey& moving) {
  const bool samples_moving = fixed.anatomy.volume > kMuchLarger * moving.anatomy.volume;
  const rigid::Survey& source = samples_moving ? moving : fixed;
  const rigid::Survey& target = samples_moving ? fixed : moving;
  const bool outlines_differ = source.is_stripped && !target.is_stripped;
  const Outline first = outlines_differ ? Outline::kCoarseOnly : Outline::kUsed;
  std::vector<Plan> plans{{.samples_moving = samples_moving, .outline = first, .effort = Effort::kQuick},
                          {.samples_moving = samples_moving, .outline = first}};
  if (source.is_stripped) plans.push_back({.samples_moving = samples_moving, .outline = Outline::kIgnored});
  plans.push_back({.samples_moving = !samples_moving});
  return plans;
}

void check(const Attempt& best, double overlap, double turn_deg, const std::string& name) {
  if (overlap < kLeastOverlap) {
    throw InputError(
        "{}: cannot be aligned with the first image: they have too little anatomy in common. Check that both "
        "cover the same part of the body",
        name);
  }
  if (!(best.agreement >= kLeastAgreement)) {
    throw InputError(
        "{}: cannot be aligned with the first image: at the best position found, their edges do not match "
        "(agreement {:.2f}, where {} is needed). "
        "One of them shows another patient, another part of the body or only noise, or they are turned by "
        "far more than 15 degrees. "
        "Check both in a viewer, and replace the wrong one or correct its orientation",
        name, std::max(best.agreement, 0.0), kLeastAgreement);
  }
  if (turn_deg > kMostTurnDegrees) {
    throw InputError(
        "{}: is turned by {:.0f} degrees against the first image, far more than a patient moves between "
        "scans. Check the orientation in both headers",
        name, turn_deg);
  }
}

}  // namespace

Registration register_rigidly(const Volume<float>& fixed, const Volume<float>& moving,
                              const std::string& name) {
  const std::optional<rigid::Survey> of_fixed = rigid::survey(fixed), of_moving = rigid::survey(moving);
  if (!of_fixed || !of_moving) {
    throw InputError(
        "{}: cannot be aligned with the first image: {} is blank, with one value nearly everywhere. Export "
        "that scan again",
        name, of_fixed ? "it" : "the first image");
  }
  Attempt best{.agreement = -1};
  double overlap = 0;
  for (const Plan& plan : plans_for(*of_fixed, *of_moving)) {
    const Attempt next = attempt({fixed, *of_fixed}, {moving, *of_moving}, plan);
    overlap = std::max(overlap, next.match.overlap);
    if (next.match.overlap >= kLeastOverlap && next.agreement > best.agreement) best = next;
    if (best.agreement >= kSureAgreement) break;
  }
  const Affine& to_moving = best.match.to_target;
  const Vector3& middle = of_fixed->anatomy.centre;
  const Registration registration{.to_moving = to_moving,
                                  .shift_mm = rigid::distance(middle, to_moving(middle)),
                                  .turn_deg = rigid::turn_degrees(to_moving),
                                  .similarity = best.match.similarity};
  check(best, overlap, registration.turn_deg, name);
  return registration;
}

}  // namespace gyrus
