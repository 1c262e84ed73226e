#include "eval/prediction/model_mean.h"

#include <algorithm>
#include <cmath>

#include "data/parallel.h"
#include "eval/prediction/label_decision.h"

namespace gyrus {
namespace {

float sigmoid(float logit) { return 1 / (1 + std::exp(-logit)); }

// One voxel's logits become probabilities: exp(z) / (1 + the sum of exp(z)) under a softmax, in which the 1
// is the background's, and otherwise sigmoid(z).
void to_probabilities(std::span<float> logits, bool is_exclusive) {
  if (!is_exclusive) {
    for (float& value : logits) value = value <= Logits::kBackground ? 0 : sigmoid(value);
    return;
  }
  const float largest = std::max(std::ranges::max(logits), 0.0F);
  float total = std::exp(-largest);
  for (float& value : logits) total += value = value <= Logits::kBackground ? 0 : std::exp(value - largest);
  for (float& value : logits) value /= total;
}

std::vector<float> chance_of_error(const Logits& logits, const Task& task) {
  std::vector<float> chances = logits.flips.empty() ? logits.values : logits.flips;
  const bool shares_softmax = logits.flips.empty() && task.is_exclusive();
  for (std::size_t i = 0; i < chances.size() && shares_softmax; i += task.targets.size())
    to_probabilities(std::span(chances).subspan(i, task.targets.size()), true);
  for (float& value : chances)
    value = shares_softmax ? std::min(value, 1 - value)
                           : sigmoid(logits.flips.empty() ? -std::abs(value) : value);
  return chances;
}

// `share` is the new values' part of the weight of all so far.
void add_to_mean(std::vector<float>& mean, std::vector<float> values, float share) {
  if (mean.empty()) {
    mean = std::move(values);
    return;
  }
  for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += (values[i] - mean[i]) * share;
}

}  // namespace

void ModelMean::add(const Task& task, const Scan& scan, Logits logits) {
  auto group = std::ranges::find_if(groups_, [&](const Group& it) {
    return it.task->preprocessing == task.preprocessing && it.task->targets == task.targets;
  });
  if (group == groups_.end()) group = groups_.insert(group, {&task, scan});
  const float share = 1 / ++group->models;
  if (keeps_errors_) add_to_mean(group->errors, chance_of_error(logits, task), share);
  add_to_mean(group->logits, std::move(logits.values), share);
}

bool ModelMean::has(const Region& region) const {
  return std::ranges::any_of(
      groups_, [&](const Group& it) { return std::ranges::contains(it.task->visible_targets(), region); });
}

Volume<float> ModelMean::mean_of(std::vector<float> Group::* values, const Region& region, float fill) const {
  Volume<float> mean;
  mean.grid = box_;
  float models = 0;
  for (const Group& group : groups_) {
    if (!std::ranges::contains(group.task->visible_targets(), region)) continue;
    const std::vector<Region>& targets = group.task->targets;
    Volume<float> own =
        to_source_box(group.scan, group.*values, std::ranges::find(targets, region) - targets.begin());
    if (!is_aligned(own.grid, box_)) own = realign(own, box_, fill);
    models += group.models;
    add_to_mean(mean.voxels, std::move(own.voxels), group.models / models);
  }
  return mean;
}

Mask ModelMean::decide(const std::vector<Region>& regions) const {
  constexpr std::size_t kAtOnce = 3;  // targets that are interpolated side by side
  LabelDecision decision(regions, box_.voxel_count());
  for (std::size_t first = 0; first < regions.size(); first += kAtOnce) {
    std::vector<Volume<float>> logits(std::min(kAtOnce, regions.size() - first));
    parallel_for(logits.size(), [&](int i) {
      logits[i] = mean_of(&Group::logits, regions[decision.order()[first + i]], Logits::kBackground);
    });
    for (const Volume<float>& target : logits) decision.add(target.voxels.data());
  }
  Mask mask;
  mask.grid = box_;
  mask.voxels = decision.labels();
  return mask;
}

std::vector<Volume<float>> ModelMean::probabilities(const std::vector<Region>& regions) const {
  std::vector<Volume<float>> maps(regions.size());
  parallel_for(maps.size(),
               [&](int i) { maps[i] = mean_of(&Group::logits, regions[i], Logits::kBackground); });
  const bool is_exclusive = groups_[0].task->is_exclusive();
  std::vector<float> voxel(maps.size());
  for (std::int64_t i = 0; i < box_.voxel_count(); ++i) {
    for (std::size_t r = 0; r < maps.size(); ++r) voxel[r] = maps[r].voxels[i];
    to_probabilities(voxel, is_exclusive);
    for (std::size_t r = 0; r < maps.size(); ++r) maps[r].voxels[i] = voxel[r];
  }
  for (Volume<float>& map : maps) map = realign(map, source_);
  return maps;
}

std::vector<Volume<float>> ModelMean::uncertainties(const std::vector<Region>& regions) const {
  std::vector<Volume<float>> maps(regions.size());
  parallel_for(maps.size(),
               [&](int i) { maps[i] = realign(mean_of(&Group::errors, regions[i], 0), source_); });
  return maps;
}

}  // namespace gyrus
