#include "eval/prediction/segmenter.h"

#include <malloc.h>
#include <omp.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>

#include "base/interruption.h"
#include "data/parallel.h"
#include "eval/prediction/confidence.h"
#include "eval/prediction/label_decision.h"
#include "eval/prediction/slice_windows.h"
#include "eval/scoring/components.h"
#include "kernels/cpu/tasks.h"

namespace gyrus {
namespace {

// Each plan has an arena, and an ensemble has plans for each of its models.
constexpr std::size_t kMostGpuPlans = 8, kLeastFreeBytes = std::size_t{4} << 30;

// A lane is a thread with a plan and memory of its own. On a CPU each takes whole slices, so that none waits
// for another and no data changes cores. A large net's slices would take too much memory for that, and its
// kernels are long enough to share.
int lane_count(const Network& network, const Device& device) {
  return device.is_gpu() || network.architecture().is_large ? 1 : omp_get_max_threads();
}

bool takes_crops(const Network& network) { return network.architecture().input == InputForm::kSliceCrops; }

// A CPU is fastest on a batch that stays in its cache, and a GPU on one that fills it.
int batch_pixels(const Network& network, bool on_gpu) {
  if (takes_crops(network)) return on_gpu ? 1 << 19 : 1 << 12;
  return on_gpu ? 1 << 22 : 1 << 17;
}

// A GPU's plans cost much to make and its pixels little, so it takes squares of a few sizes: one plan serves
// all three planes of nearly all brains. The size depends on the scan alone, so other cases change no result.
std::vector<SliceGroup> groups_of(const Network& network, const Scan& scan, int normal, bool on_gpu) {
  const int multiple = network.architecture().size_multiple;
  if (takes_crops(network) && !on_gpu) return slice_windows(scan, normal, multiple);
  const int side = round_up(std::ranges::max(scan.size), std::lcm(64, multiple));
  SliceGroup all{takes_crops(network) ? Framing{{side, side}} : network.architecture().frame, {}};
  for (int slice = 0; slice < scan.size[normal]; ++slice)
    all.anchors.push_back(slice_anchor(scan, 0, normal, slice, all.framing));
  return {all};
}

// The slices of one size, as a run of whole batches in a scan's list of crops.
struct Batches {
  Framing framing;
  std::size_t batch, first, end;
};

Batches append_group(std::vector<op::Crop>& crops, const Network& network, const SliceGroup& group,
                     const SegmentOptions& options, bool on_gpu) {
  const Framing framing = group.framing;
  const std::size_t batch =
      std::clamp(batch_pixels(network, on_gpu) / (framing.height * framing.width), 1, 32);
  const std::size_t first = crops.size();
  for (const op::Anchor& anchor : group.anchors) {
    crops.emplace_back(anchor);
    if (options.flips && network.spec().mirrors()[op::column_axis(anchor.normal)])
      crops.emplace_back(anchor).turn[0][0] = -1;
  }
  crops.resize(first + round_up(crops.size() - first, batch), op::Anchor{.slice = -1});  // these add nothing
  return {framing, batch, first, crops.size()};
}

}  // namespace

// Crops a batch of slices, runs the network, and adds its logits to the mean.
struct Segmenter::Plan {
  Graph graph;
  Tensor crops;
  std::optional<Program> program;

  explicit Plan(const ParameterStore& store) : graph(Mode::kInference, store.precision(), &store) {}

  // `batch` is on the device, so a GPU is not waited for.
  void run(const std::byte* batch) {
    stop_if_interrupted();
    const Operand target = program->bind(crops);
    program->device().copy_within(target.data, batch, target.bytes());
    program->run();
  }
};

// The device's memory for scans of up to some size, and the plans that hold its addresses.
class Segmenter::Workspace {
 public:
  Workspace(const Segmenter& owner, std::int64_t voxels)
      : owner_(owner),
        device_(owner.store_.device()),
        resident_(device_, voxels, owner.network_.image_form().stored_channels),
        mean_(owner.network_, device_, voxels),
        lanes_(lane_count(owner.network_, device_)) {}

  std::int64_t capacity() const { return resident_.capacity(); }
  // For the next scan. A CPU's plans are quickly made, and an ensemble could not keep one for each model and
  // thread.
  bool is_kept() const { return device_.is_gpu(); }

  Logits segment(const Scan& scan, Grade grade, const SegmentOptions& options) {
    const Network& network = owner_.network_;
    std::vector<op::Crop> crops;
    std::vector<std::vector<Batches>> planes;
    for (const int normal : planes_of(scan, takes_crops(network) && options.all_planes)) {
      planes.emplace_back();
      for (const SliceGroup& group : groups_of(network, scan, normal, device_.is_gpu()))
        planes.back().push_back(append_group(crops, network, group, options, device_.is_gpu()));
    }
    resident_.hold(scan, grade);
    upload(std::as_bytes(std::span(crops)));

    for (const std::vector<Batches>& plane : planes) add(plane, options.flips);
    if (!is_kept()) lanes_.clear();  // makes room for the result
    return mean_.take(std::ssize(scan.labels), !is_kept());
  }

 private:
  struct Lane {
    // A CPU has one plan at a time. They use this arena in turn, since fresh memory would first be cleared.
    Memory arena;
    std::size_t arena_bytes = 0;
    std::map<std::pair<int, int>, std::unique_ptr<Plan>> plans;  // by image size
  };

  void upload(std::span<const std::byte> crops) {
    if (crops.size() > crop_bytes_) {
      crop_bytes_ = 2 * crops.size();
      crops_ = device_.allocate(crop_bytes_);
    }
    device_.upload(crops_.get(), crops.data(), crops.size());
  }

  // The slices of one plane share no voxel, so lanes may take them in any order.
  void add(const std::vector<Batches>& plane, bool has_mirrors) {
    struct Share {
      const Batches* group;
      std::size_t first, end;
    };
    std::vector<Share> shares;
    for (const Batches& group : plane) {
      // A slice and its mirror image stay in one lane, since they add to the same voxels.
      const std::size_t size = has_mirrors ? 2 * group.batch : group.batch;
      for (std::size_t first = group.first; first < group.end; first += size)
        shares.push_back({&group, first, std::min(first + size, group.end)});
    }
    // Each lane starts on its own run of them, and so needs plans for few of the sizes.
    const auto lanes = static_cast<int>(lanes_.size());
    cpu::Tasks tasks(static_cast<int>(shares.size()), lanes);
    parallel_for(lanes, [&](int lane) {
      tasks.share([&](int index) {
        const Share& share = shares[index];
        Plan& plan = plan_for(*share.group, lanes_[lane]);
        for (std::size_t first = share.first; first < share.end; first += share.group->batch)
          plan.run(crops_.get() + first * sizeof(op::Crop));
      });
    });
  }

  Plan& plan_for(const Batches& group, Lane& lane) const {
    auto& plans = lane.plans;
    const std::pair size{group.framing.height, group.framing.width};
    if (const auto found = plans.find(size); found != plans.end()) return *found->second;
    if (!device_.is_gpu() || plans.size() == kMostGpuPlans || device_.free_bytes() < kLeastFreeBytes)
      plans.clear();

    const Network& network = owner_.network_;
    auto plan = std::make_unique<Plan>(owner_.store_);
    plan->crops = crops_input(plan->graph, static_cast<int>(group.batch));
    const VolumeTensors volumes = resident_.tensors(plan->graph);
    mean_.record(plan->crops, volumes,
                 network(crop_images(plan->crops, volumes, group.framing, network.image_form())));
    plan->program.emplace(plan->graph, device_, owner_.fusion_);
    if (!device_.is_gpu()) {
      if (plan->program->arena_bytes() > lane.arena_bytes) {
        lane.arena_bytes = plan->program->arena_bytes();
        lane.arena = device_.allocate(lane.arena_bytes);
      }
      plan->program->borrow_arena(lane.arena.get());
    }
    return *(plans[size] = std::move(plan));
  }

  const Segmenter& owner_;
  Device& device_;
  ResidentScans resident_;
  LogitMean mean_;
  Memory crops_;  // of the whole scan
  std::size_t crop_bytes_ = 0;
  std::vector<Lane> lanes_;  // each runs its own slices
};

Segmenter::Segmenter(const Network& network, const ParameterStore& store, Fusion fusion)
    : network_(network), store_(store), fusion_(fusion) {}

Segmenter::~Segmenter() = default;

Logits Segmenter::operator()(const Scan& scan, Grade grade, const SegmentOptions& options) {
  Logits logits = unchecked(scan, grade, options);
  logits.require_finite();
  return logits;
}

Logits Segmenter::unchecked(const Scan& scan, Grade grade, const SegmentOptions& options) {
  const bool on_gpu = store_.device().is_gpu();
  const std::int64_t voxels = std::ssize(scan.labels);
  if (network_.architecture().input == InputForm::kPatches) {
    const bool mirrors = (options.all_planes || options.flips) && network_.spec().mirrors()[0];
    if (windows_ && !windows_->can_take(voxels, mirrors)) windows_.reset();
    if (!windows_) windows_ = std::make_unique<SlidingWindow>(network_, store_, fusion_, 2 * voxels, mirrors);
    return (*windows_)(scan, grade);
  }
  // Held here, so that an exception takes the half-made sums with it.
  std::unique_ptr<Workspace> workspace = std::move(workspace_);
  if (workspace && workspace->capacity() < voxels) workspace.reset();
  // A CPU's device memory is mapped afresh, so the heap first gives back what loading the scan has freed.
  if (!on_gpu) malloc_trim(0);
  // Room for larger brains spares a GPU new plans.
  if (!workspace) workspace = std::make_unique<Workspace>(*this, on_gpu ? 2 * voxels : voxels);
  Logits logits = workspace->segment(scan, grade, options);
  if (workspace->is_kept()) workspace_ = std::move(workspace);
  return logits;
}

std::vector<std::uint8_t> to_labels(const Scan& scan, const Logits& logits, const ModelSpec& spec) {
  LabelDecision decision(spec.task.targets, std::ssize(scan.labels));
  for (const int target : decision.order()) decision.add(&logits.values[target], spec.task.targets.size());
  std::vector<std::uint8_t> labels = decision.labels();
  drop_doubtful_mask(labels, scan.grid(),
                     {peak_logit(logits.values, spec.task.targets.size()), spec.least_peak_logit});
  drop_small_components(labels, scan.grid(), spec.smallest_lesion_mm3);
  return labels;
}

}  // namespace gyrus
