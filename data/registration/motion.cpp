#include "data/registration/motion.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace gyrus::rigid {
namespace {

// The trace of a rotation by t is 1 + 2 cos t.
double turn_radians(const Affine& motion) {
  const double trace = motion.rows[0][0] + motion.rows[1][1] + motion.rows[2][2];
  return std::acos(std::clamp((trace - 1) / 2, -1.0, 1.0));
}

}  // namespace

Affine motion_of(const Step& step, const Extent& anatomy) {
  Affine motion;
  if (const double arc = std::hypot(step[3], step[4], step[5]); arc > 0) {
    // Rodrigues' formula for a turn by t about the unit vector u: R v = v cos t + u x v sin t + u (u . v) (1
    // - cos t).
    const Vector3 u{step[3] / arc, step[4] / arc, step[5] / arc};
    const double cosine = std::cos(arc / anatomy.radius);
    const double sine = std::sin(arc / anatomy.radius);
    for (int a = 0; a < 3; ++a) {
      const int b = (a + 1) % 3, c = (a + 2) % 3;
      motion.rows[a][a] = u[a] * u[a] * (1 - cosine) + cosine;
      motion.rows[a][b] = u[a] * u[b] * (1 - cosine) - u[c] * sine;
      motion.rows[a][c] = u[a] * u[c] * (1 - cosine) + u[b] * sine;
    }
  }
  const Vector3 turned = motion(anatomy.centre);
  for (int a = 0; a < 3; ++a) motion.rows[a][3] = anatomy.centre[a] - turned[a] + step[a];
  return motion;
}

double turn_degrees(const Affine& motion) { return turn_radians(motion) * 180 / std::numbers::pi; }

double distance(const Vector3& a, const Vector3& b) {
  return std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]);
}

double distance(const Affine& a, const Affine& b, const Extent& anatomy) {
  return std::hypot(distance(a(anatomy.centre), b(anatomy.centre)),
                    turn_radians(a.inverse() * b) * anatomy.radius);
}

}  // namespace gyrus::rigid
