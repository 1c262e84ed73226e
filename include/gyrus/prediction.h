#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

// Segments images with a trained model. Failures are std::runtime_error, whose message names the cause.
namespace gyrus {

// Where voxels lie. In every array x runs fastest, as in a NIfTI file.
struct Geometry {
  std::array<int, 3> size{};  // x, y, z
  // The top three rows of the matrix from a voxel's index to mm towards right, anterior and superior.
  std::array<std::array<double, 4>, 3> affine{{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}};
};

struct Segmentation {
  Geometry geometry;                                       // the input's
  std::vector<std::uint8_t> mask;                          // in the values of the model's labels
  std::vector<std::pair<std::string, double>> volumes_ml;  // by region
  std::vector<std::string> notes;                          // warnings, and what post-processing removed

  // As a NIfTI file, in place of any that is there.
  void save(const std::filesystem::path& file) const;
};

struct PredictorOptions {
  std::string device = "auto";  // cpu, cuda or cuda:N
  bool full_precision = false;  // fp32, also where bf16 is faster
  bool flips = false;           // average with mirror images
  bool post_process = true;
};

// Owns its device and its models. It starts no process, so it is safe inside a host such as Python, and
// threads may share it.
class Predictor {
 public:
  // From a run's folder, a model file or the name of a built-in model.
  explicit Predictor(const std::filesystem::path& model = "built-in:glioma",
                     const PredictorOptions& options = {});
  Predictor(Predictor&&) noexcept;
  ~Predictor();

  // The names of the images that it takes. Most tumour models need only FLAIR or T2.
  std::vector<std::string> channels() const;

  // From an array for each channel, all on one grid.
  Segmentation predict(const std::map<std::string, std::span<const float>>& images,
                       const Geometry& geometry) const;
  // From one case's folder.
  Segmentation predict(const std::filesystem::path& case_folder) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gyrus
