#include <gyrus/prediction.h>

#include "data/images/nifti.h"
#include "eval/prediction/brain_finder.h"
#include "eval/prediction/ensemble.h"
#include "eval/scoring/metrics.h"
#include "kernels/open_device.h"
#include "weights/child_process.h"

namespace gyrus {
namespace {

Compute open_compute(const PredictorOptions& options) {
  forbid_forking();
  Compute compute{open_device(options.device)};
  compute.precision = options.full_precision ? DType::kF32 : compute.device->default_precision();
  return compute;
}

}  // namespace

struct Predictor::State {
  Compute compute;
  Ensemble ensemble;
  PredictionSettings settings;
  std::shared_ptr<const RawOptions> raw = raw_options({});

  State(const Path& model, const PredictorOptions& options)
      : compute(open_compute(options)),
        ensemble({model}, compute),
        settings{.flips = options.flips, .post_process = options.post_process} {}

  Segmentation predict(Case scan_case) {
    scan_case.raw = raw;
    // Nothing is logged, since the notes hold it all.
    Prediction prediction = ensemble.predict(scan_case, settings, [](const Effect&) {});
    const Grid& grid = prediction.mask.grid;
    Segmentation result{.geometry = {grid.size, grid.to_world.rows}, .notes = std::move(prediction.notes)};
    for (const Region& region : prediction.regions)
      result.volumes_ml.emplace_back(region.name(), volume_ml(prediction.mask.voxels, grid, region));
    result.mask = std::move(prediction.mask.voxels);
    for (std::uint8_t& voxel : result.mask) voxel = ensemble.scheme().encode(voxel);
    return result;
  }
};

void Segmentation::save(const std::filesystem::path& file) const {
  Volume<std::uint8_t> volume({geometry.size, {geometry.affine}});
  if (mask.size() != volume.voxels.size())
    throw Error("{}: the mask does not fill its geometry", file.string());
  volume.voxels = mask;
  write_nifti(file, volume, NiftiHeader::for_grid(volume.grid));
}

Predictor::Predictor(const std::filesystem::path& model, const PredictorOptions& options)
    : state_(std::make_unique<State>(model, options)) {}
Predictor::Predictor(Predictor&&) noexcept = default;
Predictor::~Predictor() = default;

std::vector<std::string> Predictor::channels() const {
  return state_->ensemble.principal().task.preprocessing.channel_names();
}

Segmentation Predictor::predict(const std::map<std::string, std::span<const float>>& images,
                                const Geometry& geometry) const {
  Case scan_case{.id = "given", .source = "the arrays"};
  for (const auto& [name, values] : images) {
    const ImageFile file{
        .path = name, .source = hold_image(view_as_image(values, {geometry.size, {geometry.affine}}, name))};
    if (!scan_case.images.emplace(channel_name(name), file).second)
      throw InputError("two arrays are both the {}", channel_name(name));
  }
  return state_->predict(scan_case);
}

Segmentation Predictor::predict(const std::filesystem::path& case_folder) const {
  const Dataset data = open_dataset(case_folder, state_->ensemble.channel_hints());
  if (data.cases.size() != 1)
    throw InputError("{}: holds {} cases. Name the folder of one", case_folder.string(), data.cases.size());
  return state_->predict(data.cases[0]);
}

}  // namespace gyrus
