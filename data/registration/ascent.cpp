#include "data/registration/ascent.h"

#include <cmath>
#include <numeric>

namespace gyrus::rigid {
namespace {

constexpr int kMostSteps = 25;
constexpr double kDamping = 0.01;  // of the mean curvature: keeps steps short where the images say nothing

double dot(const Step& a, const Step& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

Step scaled(Step step, double factor) {
  for (double& part : step) part *= factor;
  return step;
}

// Solves (curvature + damping) step = gradient by Gauss-Jordan elimination. The matrix is positive definite,
// so it needs no pivoting.
Step newton_step(StepMatrix curvature, Step gradient) {
  double damping = 1e-12;
  for (int p = 0; p < 6; ++p) damping += kDamping * curvature[p][p] / 6;
  for (int p = 0; p < 6; ++p) curvature[p][p] += damping;
  for (int p = 0; p < 6; ++p) {
    for (int row = 0; row < 6; ++row) {
      if (row == p) continue;
      const double factor = curvature[row][p] / curvature[p][p];
      for (int q = 0; q < 6; ++q) curvature[row][q] -= factor * curvature[p][q];
      gradient[row] -= factor * gradient[p];
    }
  }
  for (int p = 0; p < 6; ++p) gradient[p] /= curvature[p][p];
  return gradient;
}

// BFGS: B += y y^T / (y . s) - (B s) (B s)^T / (s . B s), for a step s over which the gradient fell by y.
// Where it hardly fell, y is mixed with B s (Powell's damping), which keeps B positive definite.
void learn_curvature(StepMatrix& curvature, const Step& step, Step fall) {
  Step expected{};
  for (int p = 0; p < 6; ++p) expected[p] = dot(curvature[p], step);
  const double expected_along = dot(expected, step);
  if (!(expected_along > 0)) return;
  if (const double seen = dot(fall, step); seen < 0.2 * expected_along) {
    const double trust = 0.8 * expected_along / (expected_along - seen);
    for (int p = 0; p < 6; ++p) fall[p] = std::lerp(expected[p], fall[p], trust);
  }
  const double along = dot(fall, step);
  for (int p = 0; p < 6; ++p) {
    for (int q = 0; q < 6; ++q)
      curvature[p][q] += fall[p] * fall[q] / along - expected[p] * expected[q] / expected_along;
  }
}

}  // namespace

Affine ascend(MutualInformation& information, const Affine& start, const Extent& anatomy, double resolution,
              double tolerance) {
  Affine pose = start;
  double height = information.measure(pose);
  Step gradient = information.gradient();
  StepMatrix curvature = information.curvature();
  for (int i = 0; i < kMostSteps; ++i) {
    Step step = newton_step(curvature, gradient);
    const double length = std::sqrt(dot(step, step));
    if (length > resolution) step = scaled(step, resolution / length);
    // Shortens the step until it leads up. The first ones may be short only because the curvature is a guess.
    for (const double shortest = i < 3 ? tolerance / 8 : tolerance;; step = scaled(step, 0.3)) {
      if (!(dot(step, step) > shortest * shortest)) return pose;
      const Affine next = pose * motion_of(step, anatomy);
      if (const double reached = information.measure(next); reached > height) {
        pose = next;
        height = reached;
        break;
      }
    }
    Step fall = gradient;
    gradient = information.gradient();
    for (int p = 0; p < 6; ++p) fall[p] -= gradient[p];
    learn_curvature(curvature, step, fall);
  }
  return pose;
}

}  // namespace gyrus::rigid
