// Segments one case with a trained model, and prints the volume of each region.
#include <gyrus/prediction.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("usage: segment_case RUN_OR_MODEL CASE_FOLDER MASK.nii.gz");
  if (std::filesystem::exists(argv[3])) throw std::runtime_error(std::string(argv[3]) + ": exists already");

  // The model says which images it needs, and how to resample and normalise them.
  const gyrus::Predictor predictor(argv[1], {.flips = true});
  // The mask comes back on the input's own grid. predict() takes arrays too.
  const gyrus::Segmentation result = predictor.predict(argv[2]);
  result.save(argv[3]);

  for (const auto& [region, millilitres] : result.volumes_ml)
    std::cout << region << ": " << millilitres << " ml\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
