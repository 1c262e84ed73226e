// NRRD and MetaImage.
#include <fstream>

#include "data/images/formats.h"
#include "data/images/gzip.h"
#include "tests/fuzz/harness.h"

namespace gyrus::fuzz {

std::vector<std::string> seeds(const Path& /*scratch*/) {
  const std::string nrrd =
      "NRRD0004\ntype: short\ndimension: 4\nspace: RAS\nsizes: 2 2 2 2\nendian: big\n"
      "space directions: none (1,0,0) (0,2,0) (0,0,3)\nspace origin: (4,5,6)\n"
      "Segment0_LabelValue:=257\nSegment1_LabelValue:=257\nSegment1_Layer:=1\nencoding: ";
  const std::string meta =
      "NDims = 3\nDimSize = 2 2 2\nElementSpacing = 1 2 3\nElementNumberOfChannels = 2\n"
      "CompressedData = False\nElementType = MET_SHORT\nElementDataFile = LOCAL\n";
  const std::string voxels(32, '\1');
  return {nrrd + "raw\n\n" + voxels, nrrd + "gzip\n\n" + gzip(voxels), meta + voxels};
}

void read_input(std::string_view bytes, const Path& scratch) {
  const Path file = scratch.string() + (bytes.starts_with("NRRD") ? ".nrrd" : ".mha");
  std::ofstream(file, std::ios::binary) << bytes;
  const auto image = read_image(file);
  const Volume<float> last = image->read_frame(image->header().frames - 1);
  realign(last, last.grid.in_ras_order());
}

}  // namespace gyrus::fuzz
