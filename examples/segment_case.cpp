// Segments one case with a trained model, and prints the volume of each region.
#include "eval/prediction/ensemble.h"
#include "eval/scoring/metrics.h"
#include "kernels/open_device.h"

using namespace gyrus;

int main(int argc, char** argv) try {
  if (argc != 4) throw InputError("usage: segment_case RUN_OR_MODEL CASE_FOLDER MASK.nii.gz");
  if (std::filesystem::exists(argv[3])) throw InputError("{}: exists already", argv[3]);

  const Compute compute{open_device("auto")};
  Ensemble models({argv[1]}, compute);                       // one model, or a cross-validation's
  const Case scan_case = open_dataset(argv[2]).cases.at(0);  // finds the modalities by their names

  // The model says how to resample and normalise. The mask comes back on the input's own grid.
  const Prediction prediction = models.predict(scan_case, {.flips = true});
  write_mask(argv[3], prediction.mask, models.scheme(), prediction.scan.source);

  for (const Region region : models.regions()) {
    fmt::print("{}: {:.1f} ml\n", name(region),
               volume_ml(prediction.mask.voxels, prediction.mask.grid, label_bit(region)));
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
