#include "data/registration/itk_transform.h"

#include <fmt/format.h>

namespace gyrus {

std::string itk_transform_text(const Affine& to_moving) {
  const Affine flip = Affine::scaling({-1, -1, 1});  // between RAS and LPS, either way
  const Affine in_lps = flip * to_moving * flip;
  // The matrix by rows, then the shift. Adding 0 turns -0 into 0.
  std::string parameters;
  for (const auto& row : in_lps.rows)
    parameters += fmt::format(" {} {} {}", row[0] + 0.0, row[1] + 0.0, row[2] + 0.0);
  for (const auto& row : in_lps.rows) parameters += fmt::format(" {}", row[3] + 0.0);
  return fmt::format(
      "#Insight Transform File V1.0\n"
      "#Transform 0\n"
      "Transform: AffineTransform_double_3_3\n"
      "Parameters:{}\n"
      "FixedParameters: 0 0 0\n",
      parameters);
}

}  // namespace gyrus
