#include "data/sampling/anchors.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/random.h"

namespace gyrus {
namespace {

constexpr int kMostCropsPerExample = 1024, kLeastCropsPerExample = 16;

bool is_known_inside(std::uint8_t label) { return is_inside(label) && !is_unlabelled(label); }

// The voxels whose label is wanted, in storage order. They are counted by row, which is quicker than a list.
template <bool (*kWanted)(std::uint8_t)>
class Candidates {
 public:
  explicit Candidates(const Example& example) : labels_(example.labels), size_(example.scan->size) {
    for (std::size_t start = 0; start < labels_.size(); start += size_[0]) {
      const std::uint8_t* const row = &labels_[start];
      int count = 0;
#pragma omp simd reduction(+ : count)
      for (int x = 0; x < size_[0]; ++x) count += static_cast<int>(kWanted(row[x]));
      before_row_.push_back(before_row_.back() + count);
    }
  }

  std::int64_t size() const { return before_row_.back(); }
  Index3 operator[](std::int64_t rank) const {
    const auto row = std::ranges::upper_bound(before_row_, rank) - before_row_.begin() - 1;
    int x = -1;
    for (std::int64_t seen = before_row_[row]; seen <= rank;)
      seen += static_cast<int>(kWanted(labels_[row * size_[0] + ++x]));
    return {x, static_cast<int>(row % size_[1]), static_cast<int>(row / size_[1])};
  }

 private:
  std::span<const std::uint8_t> labels_;
  Index3 size_;
  std::vector<std::int64_t> before_row_{0};
};

template <bool (*kWanted)(std::uint8_t)>
void add_crops(Pool& pool, const Example& example, int volume, int count, Random random) {
  const Candidates<kWanted> candidates(example);
  const std::vector<int> planes = planes_of(*example.scan, true);
  for (int i = 0; i < count && candidates.size() > 0; ++i) {
    const Index3 voxel = candidates[random.below(candidates.size())];
    const int normal = planes[random.below(std::ssize(planes))];
    // Crops have even sizes, so their middle lies between voxels.
    const auto between = [&](int axis) { return static_cast<float>(voxel[axis]) + 0.5F; };
    pool.anchors.push_back(
        {volume, normal, voxel[normal], {between(op::column_axis(normal)), between(op::row_axis(normal))}});
  }
}

// For each class of foreground in an example, about `count` of its voxels. Patches are centred on each class
// equally often, so that small ones are learnt too.
std::vector<std::vector<Index3>> voxels_by_class(const Example& example, int count) {
  std::array<std::int64_t, 256> totals{}, passed{};
  for (const std::uint8_t label : example.labels) ++totals[label];
  std::map<std::uint8_t, std::vector<Index3>> voxels;
  const Index3& size = example.scan->size;
  for (std::int64_t i = 0; i < std::ssize(example.labels); ++i) {
    const std::uint8_t label = example.labels[i];
    if (!is_foreground(label) || passed[label]++ % (totals[label] / count + 1) != 0) continue;
    voxels[class_of(label)].push_back({static_cast<int>(i % size[0]), static_cast<int>(i / size[0] % size[1]),
                                       static_cast<int>(i / size[0] / size[1])});
  }
  std::vector<std::vector<Index3>> classes;
  classes.reserve(voxels.size());
  for (auto& entry : voxels) classes.push_back(std::move(entry.second));
  return classes;
}

op::Anchor patch_near(const Index3& voxel, const Scan& scan, int volume, const CropSize& patch,
                      Random& random) {
  const Index3 sides{patch.width, patch.height, patch.depth};
  Index3 first{};
  for (int a = 0; a < 3; ++a) {
    const int spare = scan.size[a] - sides[a], overhang = sides[a] / 32;
    const int lowest = std::min(spare, 0) - overhang, highest = std::max(spare, 0) + overhang;
    // The voxel lies in the patch's middle three quarters, if the scan allows.
    const int low = std::clamp(voxel[a] - sides[a] * 7 / 8, lowest, highest);
    const int high = std::clamp(voxel[a] - sides[a] / 8, lowest, highest);
    first[a] = low + static_cast<int>(random.below(high - low + 1));
  }
  return patch_anchor(volume, first, patch);
}

int crops_per_example(std::size_t examples, int most) {
  return std::clamp<int>(most / std::max<std::size_t>(examples, 1), kLeastCropsPerExample,
                         kMostCropsPerExample);
}

// Takes the anchors of the chosen examples, and `share` of the pool's places, into a pool of their own.
Pool split_off(Pool& pool, int share, std::span<const Example> examples, bool (*is_chosen)(const Example&)) {
  Pool chosen;
  const auto moves = [&](const op::Anchor& anchor) { return is_chosen(examples[anchor.volume]); };
  const auto count = std::ranges::count_if(pool.anchors, moves);
  share = std::min(share, pool.share - 1);
  if (share <= 0 || count == 0 || count == std::ssize(pool.anchors)) return chosen;
  std::ranges::copy_if(pool.anchors, std::back_inserter(chosen.anchors), moves);
  std::erase_if(pool.anchors, moves);
  chosen.share = share;
  pool.share -= chosen.share;
  return chosen;
}

bool is_fully_drawn(const Example& example) {
  return !std::ranges::contains(example.slices, SliceLabel::kTumour);
}

bool has_model_labels(const Example& example) {
  for (int z = 0; z < std::ssize(example.slices); ++z) {
    if (example.slices[z] == SliceLabel::kTumour && foreground().count(example.slice_labels(z)) > 0)
      return true;
  }
  return false;
}

}  // namespace

std::vector<int> planes_of(const Scan& scan, bool all_three) {
  const auto thickest = static_cast<int>(std::ranges::max_element(scan.spacing) - scan.spacing.begin());
  if (scan.thick[thickest]) return {thickest};
  return all_three ? std::vector{kAxial, 1, 0} : std::vector{kAxial};
}

op::Anchor slice_anchor(const Scan& scan, int volume, int normal, int slice, const Framing& framing) {
  op::Anchor anchor{volume, normal, slice};
  const int voxels[] = {scan.size[op::column_axis(normal)], scan.size[op::row_axis(normal)]};
  const int pixels[] = {framing.width, framing.height}, box[] = {framing.box_width, framing.box_height};
  for (int axis = 0; axis < 2; ++axis) {
    const int spanned = box[axis] > 0 ? box[axis] : voxels[axis];
    const int margin = box[axis] > 0 ? 0 : (pixels[axis] - spanned) / 2;
    anchor.centre[axis] = static_cast<float>(voxels[axis] - 1) / 2;
    anchor.pivot[axis] = static_cast<float>(2 * margin + spanned - pixels[axis]) / 2;
    anchor.scale[axis] = static_cast<float>(voxels[axis]) / static_cast<float>(spanned);
  }
  return anchor;
}

op::Anchor patch_anchor(int volume, const Index3& corner, const CropSize& patch) {
  const auto middle = [](int first, int side) {
    return static_cast<float>(first) + static_cast<float>(side - 1) / 2;
  };
  return {volume,
          kAxial,
          corner[2] + patch.depth / 2,
          {middle(corner[0], patch.width), middle(corner[1], patch.height)}};
}

PoolPair drawn_slices(std::span<const Example> examples, const Framing& framing) {
  PoolPair pools;
  for (int volume = 0; volume < std::ssize(examples); ++volume) {
    const Example& example = examples[volume];
    const Scan& scan = *example.scan;
    const int normal = planes_of(scan, false)[0];
    std::vector<bool> has_foreground(scan.size[normal]), has_unknown(scan.size[normal]);
    const std::uint8_t* label = example.labels.data();
    for (int z = 0; z < scan.size[2]; ++z) {
      for (int y = 0; y < scan.size[1]; ++y) {
        for (int x = 0; x < scan.size[0]; ++x, ++label) {
          if (class_of(*label) != 0)
            (is_foreground(*label) ? has_foreground : has_unknown)[Index3{x, y, z}[normal]] = true;
        }
      }
    }
    for (int slice = 0; slice < scan.size[normal]; ++slice) {
      if (has_unknown[slice] && !has_foreground[slice]) continue;
      (has_foreground[slice] ? pools.foreground : pools.other)
          .anchors.push_back(slice_anchor(scan, volume, normal, slice, framing));
    }
  }
  return pools;
}

PoolPair labelled_slices(std::span<const Example> examples, const Framing& framing, int top_k) {
  PoolPair pools;
  for (int volume = 0; volume < std::ssize(examples); ++volume) {
    const Example& example = examples[volume];
    for (int z = 0; z < std::ssize(example.slices); ++z) {
      if (example.slices[z] == SliceLabel::kUnknown) continue;
      const bool is_clear = example.slices[z] == SliceLabel::kClear;
      op::Anchor anchor = slice_anchor(*example.scan, volume, kAxial, z, framing);
      anchor.top_k = is_clear ? 0 : top_k;
      (is_clear ? pools.other : pools.foreground).anchors.push_back(anchor);
    }
  }
  return pools;
}

PoolPair random_crops(std::span<const Example> examples, std::uint64_t seed, int most) {
  const int each = crops_per_example(examples.size(), most);
  PoolPair pools;
  for (Pool* pool : {&pools.foreground, &pools.other}) pool->anchors.reserve(examples.size() * each);
  for (int volume = 0; volume < std::ssize(examples); ++volume) {
    add_crops<is_foreground>(pools.foreground, examples[volume], volume, each, Random(seed, volume, 0));
    add_crops<is_known_inside>(pools.other, examples[volume], volume, each, Random(seed, volume, 1));
  }
  return pools;
}

PoolPair random_patches(std::span<const Example> examples, const CropSize& patch, std::uint64_t seed) {
  const int each = crops_per_example(examples.size(), kMostCrops);
  PoolPair pools;
  for (int volume = 0; volume < std::ssize(examples); ++volume) {
    const Example& example = examples[volume];
    const std::vector<std::vector<Index3>> classes = voxels_by_class(example, each);
    const Candidates<is_known_inside> anywhere(example);
    Random random(seed, volume);
    const auto add = [&](Pool& pool, const auto& voxels) {
      const Index3 voxel = voxels[random.below(static_cast<std::int64_t>(voxels.size()))];
      pool.anchors.push_back(patch_near(voxel, *example.scan, volume, patch, random));
    };
    for (int i = 0; i < each; ++i) {
      if (!classes.empty()) add(pools.foreground, classes[i % classes.size()]);
      if (anywhere.size() > 0) add(pools.other, anywhere);
    }
  }
  return pools;
}

std::vector<Pool> share_batch(PoolPair pools, int batch, std::span<const Example> examples, bool mix_grades) {
  if (pools.foreground.anchors.empty() && pools.other.anchors.empty())
    throw InputError("no slice has labels to learn from");
  pools.foreground.share = pools.foreground.anchors.empty() ? 0
                           : pools.other.anchors.empty()    ? batch
                                                            : divide_up(batch, 2);
  pools.other.share = batch - pools.foreground.share;

  std::vector<Pool> shared{std::move(pools.foreground), std::move(pools.other)};
  if (mix_grades && batch >= 4) {
    const auto is_low = [](const Example& example) { return example.grade == Grade::kLow; };
    const double low_share =
        static_cast<double>(std::ranges::count_if(examples, is_low)) / std::ssize(examples);
    const int low = std::clamp(static_cast<int>(std::lround(batch * low_share)), 1, batch - 1);
    shared.push_back(split_off(shared[0], divide_up(low, 2), examples, is_low));
    shared.push_back(split_off(shared[1], low - shared[2].share, examples, is_low));
  } else if (std::ranges::any_of(examples, has_model_labels)) {
    // Only real contours are sure of a tumour's parts, so every batch has one.
    const auto drawn = std::ranges::count_if(
        shared[0].anchors, [&](const op::Anchor& anchor) { return is_fully_drawn(examples[anchor.volume]); });
    const auto places = std::max<std::ptrdiff_t>(
        shared[0].share * drawn / std::max<std::ptrdiff_t>(std::ssize(shared[0].anchors), 1), 1);
    shared.push_back(split_off(shared[0], static_cast<int>(places), examples, is_fully_drawn));
  }
  std::erase_if(shared, [](const Pool& pool) { return pool.share == 0; });
  return shared;
}

Sampler::Sampler(Device& device, std::span<const Pool> pools, const op::Augmentation& augmentation,
                 std::uint64_t seed)
    : settings_{.seed = seed, .augmentation = augmentation} {
  if (pools.size() > op::kMaxPools) throw Error("a batch draws from at most {} pools", op::kMaxPools);
  std::vector<op::Anchor> anchors;
  for (std::size_t i = 0; i < pools.size(); ++i) {
    settings_.pools[i] = {static_cast<int>(anchors.size()), static_cast<int>(pools[i].anchors.size()),
                          pools[i].share};
    anchors.insert(anchors.end(), pools[i].anchors.begin(), pools[i].anchors.end());
  }
  bytes_ = anchors.size() * sizeof(op::Anchor);
  anchors_ = device.copy_of<op::Anchor>(anchors);
}

DrawnCrops Sampler::draw(Tensor step_state, op::BatchPart part) const {
  op::DrawCrops settings = settings_;
  settings.part = part;
  return draw_crops(step_state.graph().external_bytes(anchors_.get(), bytes_), step_state, settings);
}

}  // namespace gyrus
