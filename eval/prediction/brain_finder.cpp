#include "eval/prediction/brain_finder.h"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <mutex>

#include "base/error.h"
#include "data/preparation/scan.h"
#include "data/sampling/anchors.h"
#include "eval/prediction/segmenter.h"
#include "eval/scoring/components.h"
#include "kernels/open_device.h"
#include "models/built_in.h"

namespace gyrus {
namespace {

// From a small child's, or a slab through an adult's, to more than any adult's.
constexpr double kLeastBrainMl = 400, kMostBrainMl = 2400;
// Further images are left out once the network has seen this many pixels, which a 3D scan of a whole head
// gives.
constexpr std::int64_t kEnoughPixels = 1'000'000;

// The built-in model, in fp32 so that every machine finds the same brain.
class BrainNetwork {
 public:
  explicit BrainNetwork(const Model& model)
      : device_(open_device("cpu")),
        network_(model.spec),
        store_(network_.parameters(), *device_, DType::kF32),
        segmenter_(network_, store_, Fusion::kOn) {
    store_.load(model.arrays);
  }

  // For each voxel of the image, on its own grid. Adds the work to `pixels`.
  Volume<float> logits(const Volume<float>& image, const std::string& name, std::int64_t& pixels) {
    const Preprocessing& preprocessing = network_.spec().task.preprocessing;
    Case alone{.id = name};
    alone.images[preprocessing.channels[0].name] = {
        .path = name, .source = hold_image(view_as_image(image.voxels, image.grid, name))};
    const Scan scan = load_scan(alone, preprocessing);

    pixels += scan.grid().voxel_count() * std::ssize(planes_of(scan, true));
    const std::lock_guard turn(mutex_);
    const Logits found = segmenter_(scan, Grade::kUnknown);
    return realign(to_source_box(scan, found.values, 0), image.grid, Logits::kBackground);
  }

 private:
  std::unique_ptr<Device> device_;
  Network network_;
  ParameterStore store_;
  Segmenter segmenter_;
  std::mutex mutex_;
};

// The mean logit decides, over the images that cover a voxel. Then only the largest part stays.
Mask find_brain(BrainNetwork& network, const AlignedImages& images, const std::string& name) {
  const Grid& grid = images.begin()->second->grid;
  Volume<float> sums(grid);
  std::int64_t pixels = 0;
  for (const auto& [channel, image] : images) {
    if (pixels > kEnoughPixels) break;
    const bool is_first = pixels == 0;
    const Volume<float> logits = network.logits(*image, name, pixels);
    for (std::size_t i = 0; i < sums.voxels.size(); ++i)
      sums.voxels[i] += is_first || image->voxels[i] != 0 ? logits.voxels[i] : 0;
  }
  Mask brain(grid);
  std::ranges::transform(sums.voxels, brain.voxels.begin(),
                         [](float sum) -> std::uint8_t { return sum > 0; });
  const auto millilitres = [&] {
    return static_cast<double>(foreground().count(brain.voxels)) * grid.voxel_mm3() / 1000;
  };
  drop_small_components(brain.voxels, grid, 1000 * millilitres() / 4);

  if (const double found = millilitres(); found < kLeastBrainMl || found > kMostBrainMl) {
    throw InputError(
        "{} does not look like a head: {:.0f} ml of it look like brain, and a brain has {:g} to {:g}. Check "
        "the "
        "files and their voxel sizes, or give --brain-mask",
        name, found, kLeastBrainMl, kMostBrainMl);
  }
  return brain;
}

}  // namespace

std::shared_ptr<const RawOptions> raw_options(const RawSettings& settings) {
  const auto network = std::async(std::launch::deferred, [] {
                         return std::make_unique<BrainNetwork>(read_model(built_in_path("brain")));
                       }).share();
  return std::make_shared<const RawOptions>(RawOptions{
      .always_registers = settings.always_registers,
      .brain_masks = settings.brain_masks,
      .find_brain =
          [network](const AlignedImages& images, const std::string& name) {
            // Cases are loaded inside a parallel region, where the kernels would get no threads of their own.
            const auto work = [&, threads = omp_get_max_threads()] {
              omp_set_num_threads(threads);
              return find_brain(*network.get(), images, name);
            };
            return std::async(omp_get_level() > 0 ? std::launch::async : std::launch::deferred, work).get();
          },
      .finder_identity = built_in_identity("brain")});
}

void allow_raw_scans(std::vector<Case>& cases, const RawSettings& settings) {
  const Path& given = settings.brain_masks;
  if (!given.empty() && cases.size() > 1 && !std::filesystem::is_directory(given)) {
    throw InputError(
        "{}: is not a folder, and there are {} cases. Give a folder with CASE_brain.nii.gz for each",
        given.string(), cases.size());
  }
  const auto options = raw_options(settings);
  for (Case& scan_case : cases) scan_case.raw = options;
}

}  // namespace gyrus
