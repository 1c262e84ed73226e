#include "data/images/gzip.h"
#include "data/images/nifti.h"
#include "tests/fuzz/harness.h"

namespace gyrus::fuzz {
namespace {

// NIfTI-2, which write_nifti does not make: 2x2x2 bytes, with neither qform nor sform.
std::string second_version() {
  std::string bytes(544 + 8, '\0');
  bytes.replace(0, 13, std::string_view("\x1c\x02\0\0n+2\0\r\n\x1a\n\x02", 13));
  for (int axis = 0; axis < 4; ++axis) bytes[16 + 8 * axis] = axis == 0 ? 3 : 2;
  return bytes;
}

}  // namespace

std::vector<std::string> seeds(const Path& scratch) {
  const Grid grid{{4, 3, 2}, Affine::scaling({-1, 2, 3}, {4, 5, 6})};
  write_nifti(scratch, Volume<std::int16_t>(grid, 7), NiftiHeader::for_grid(grid));
  const std::string plain = read_file(scratch, 1 << 10);
  return {plain, gzip(plain), second_version()};
}

void read_input(std::string_view bytes, const Path& /*scratch*/) {
  // Compressed here as well, since a mutated stream seldom passes gzip's checksum.
  const NiftiImage image(bytes.ends_with('z') ? gzip(bytes) : std::string(bytes), "input");
  const Volume<float> last = image.read_frame(image.header().frames - 1);
  image.row_is_zero(last.grid.size[1] - 1, last.grid.size[2] - 1, image.header().frames - 1);
  // Whatever grid is accepted must survive the geometry that loading a scan does.
  realign(realign(last, last.grid.in_ras_order()), last.grid);
}

}  // namespace gyrus::fuzz
