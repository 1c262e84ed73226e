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
// Half of the training crops are centred in the brain, so the model leans towards it. This cut, a probability
// of 0.7, gives the training heads their true volumes.
constexpr float kBrainLogit = 0.85F;
// Most of a brain lies deep inside, where the model has no doubt.
constexpr float kSureLogit = 3;
constexpr double kLeastSureShare = 0.5;
// Further images are left out once the network has seen this many pixels, which two 3D scans of a whole head
// give.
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
  Volume<float> logits(const Volume<float>& image, const std::string& name, bool all_planes,
                       std::int64_t& pixels) {
    const Preprocessing& preprocessing = network_.spec().task.preprocessing;
    Case alone{.id = name};
    alone.images[preprocessing.channels[0].name] = {
        .path = name, .source = hold_image(view_as_image(image.voxels, image.grid, name))};
    const Scan scan = load_scan(alone, preprocessing);

    pixels += scan.grid().voxel_count() * std::ssize(planes_of(scan, all_planes));
    const std::lock_guard turn(mutex_);
    const Logits found = segmenter_(scan, Grade::kUnknown, {.all_planes = all_planes});
    return realign(to_source_box(scan, found.values, 0), image.grid, Logits::kBackground);
  }

 private:
  std::unique_ptr<Device> device_;
  Network network_;
  ParameterStore store_;
  Segmenter segmenter_;
  std::mutex mutex_;
};

// Over the images that cover each voxel. The first counts everywhere, so that air is never left undecided.
Volume<float> mean_logits(BrainNetwork& network, const AlignedImages& images, const std::string& name) {
  Volume<float> mean(images.begin()->second->grid);
  std::vector<std::uint8_t> counts(mean.voxels.size());
  std::int64_t pixels = 0;
  for (const auto& [channel, image] : images) {
    if (pixels > kEnoughPixels) break;
    // Other contrasts are as good a second opinion as other planes.
    const Volume<float> logits = network.logits(*image, name, images.size() == 1, pixels);
    for (std::size_t i = 0; i < counts.size(); ++i) {
      if (counts[i] == 0 || image->voxels[i] != 0)
        mean.voxels[i] += (logits.voxels[i] - mean.voxels[i]) / static_cast<float>(++counts[i]);
    }
  }
  return mean;
}

// Whether the mask has about the size and shape of an ellipsoid that would fit into a head.
bool is_shaped_like_a_brain(const Mask& mask) {
  constexpr double kLongestMm = 240, kLeastShareOfBox = 0.3;  // an ellipsoid fills 0.52 of its box
  Box box;
  RunMask(mask.voxels, mask.grid.size, foreground())
      .for_each_row([&](int y, int z, std::span<const VoxelRun> runs) {
        for (const VoxelRun& run : runs) box.include({{run.begin, y, z}, {run.end, y + 1, z + 1}});
      });
  for (int a = 0; a < 3; ++a) {
    if (box.size()[a] * mask.grid.spacing()[a] > kLongestMm) return false;
  }
  return static_cast<double>(foreground().count(mask.voxels)) >=
         kLeastShareOfBox * static_cast<double>(Grid{box.size()}.voxel_count());
}

Mask find_brain(BrainNetwork& network, const AlignedImages& images, const std::string& name) {
  const Volume<float> logits = mean_logits(network, images, name);
  Mask brain(logits.grid);
  std::ranges::transform(logits.voxels, brain.voxels.begin(),
                         [](float logit) -> std::uint8_t { return logit > kBrainLogit; });
  const auto marked = static_cast<double>(foreground().count(brain.voxels));
  const auto sure =
      static_cast<double>(std::ranges::count_if(logits.voxels, [](float it) { return it > kSureLogit; }));
  const double mm3 = marked * brain.grid.voxel_mm3();
  const double millilitres = (mm3 - drop_small_components(brain.voxels, brain.grid, mm3 / 4).mm3) / 1000;

  const char* const fault = millilitres < kLeastBrainMl       ? "are too few"
                            : millilitres > kMostBrainMl      ? "are too many"
                            : sure < kLeastSureShare * marked ? "are mostly in doubt"
                            : !is_shaped_like_a_brain(brain)  ? "do not have its shape"
                                                              : nullptr;
  if (fault != nullptr) {
    throw InputError(
        "{} does not look like a head: the {:.0f} ml that may be brain {}. Check the files and their voxel "
        "sizes, "
        "or give --brain-mask",
        name, millilitres, fault);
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
