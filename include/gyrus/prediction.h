#pragma once

#include <gyrus/array_view.h>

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
// Warnings go to standard error, or to a Monitor: see <gyrus/monitor.h>.
namespace gyrus {

// The top three rows of the matrix from a voxel's index to mm towards right, anterior and superior.
using AffineRows = std::array<std::array<double, 4>, 3>;

// Where voxels lie. In a flat array x runs fastest, as in a NIfTI file.
struct Geometry {
  std::array<int, 3> size{};  // x, y, z
  AffineRows affine{{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}};
};

struct Segmentation {
  Geometry geometry;                                       // the input's
  std::vector<std::uint8_t> mask;                          // in the values that `gyrus predict` would write
  std::vector<std::pair<std::string, double>> volumes_ml;  // by region
  std::vector<std::string> notes;                          // warnings, and what post-processing removed

  // As a NIfTI file, in place of any that is there.
  void save(const std::filesystem::path& file) const;
};

// The last axis runs fastest.
struct FloatArray {
  std::vector<std::int64_t> shape;
  std::vector<float> values;
};

// As the options of `gyrus predict`.
struct PredictorOptions {
  std::string device = "auto";     // cpu, cuda or cuda:N
  std::string precision = "auto";  // fp32, bf16 or fp16
  int threads = 0;                 // 0: all
  bool flips = false;              // average with mirror images
  bool post_process = true;
  std::string grade{};  // hgg or lgg, for models that need it
};

// Owns its device and its models. It never forks, so it is safe inside a host such as Python, and threads may
// share it.
class Predictor {
 public:
  // From a run's folder, a model file or the name of a built-in model.
  explicit Predictor(const std::filesystem::path& model = "built-in:glioma",
                     const PredictorOptions& options = {});
  Predictor(Predictor&&) noexcept;
  ~Predictor();

  // The names of the images that it takes. Most tumour models need only FLAIR or T2.
  std::vector<std::string> channels() const;

  // From an array for each channel, all on one grid. The arrays are not copied.
  Segmentation predict(const std::map<std::string, std::span<const float>>& images,
                       const Geometry& geometry) const;
  // The same from arrays of any order and type, indexed (x, y, z).
  Segmentation predict_arrays(const std::map<std::string, ArrayView>& images, const AffineRows& affine) const;
  // From one case's folder.
  Segmentation predict(const std::filesystem::path& case_folder) const;
  // Every case of a data set, by name. It reads some while the network runs on others.
  std::map<std::string, Segmentation> predict_all(const std::filesystem::path& data) const;

  // The network alone, always in fp32, from images (N, C, [D,] H, W) to their logits (N, outputs, [D,] H, W).
  // The images go in as they are, and the dense nets take C = 5 slices x channels, slice by slice.
  FloatArray forward(const ArrayView& images) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gyrus
