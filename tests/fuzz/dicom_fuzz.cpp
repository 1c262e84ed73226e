// The tags that Gyrus reads itself. The pixels are dcm2niix's.
#include <fstream>

#include "data/dicom/sequence_names.h"
#include "tests/fuzz/harness.h"
#include "tests/support/dicom_writer.h"

namespace gyrus::fuzz {

std::vector<std::string> seeds(const Path& scratch) {
  std::vector<std::string> files;
  for (const bool has_types : {false, true}) {
    testing::DicomSeries series = testing::usual_series("flair");
    series.has_types = has_types;
    series.is_one_file = true;
    const Path file = write_dicom(scratch.string() + ".seeds", Volume<float>(Grid{{2, 2, 4}}), series)[0];
    files.push_back(read_file(file, 1 << 16));
  }
  return files;
}

void read_input(std::string_view bytes, const Path& scratch) {
  std::ofstream(scratch, std::ios::binary) << bytes;
  const std::optional<DicomFile> file = read_dicom_file(scratch);
  if (!file) return;
  const std::vector<ImageSeries> study = sort_into_series({*file});
  name_sequence(study[0]);
  measure_stack(study[0], study);
}

}  // namespace gyrus::fuzz
