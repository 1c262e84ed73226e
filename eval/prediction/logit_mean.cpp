#include "eval/prediction/logit_mean.h"

#include <cmath>

namespace gyrus {
namespace {

constexpr int kRow = 64;  // the sums are flat, in rows that suit any width of pack

op::AddLogits settings_for(const Network& network) {
  const Task& task = network.spec().task;
  op::AddLogits settings{
      .cell = network.architecture().cell, .targets = 0, .is_exclusive = task.is_exclusive()};
  for (const Region& target : task.targets) settings.channels[settings.targets++] = network.output_of(target);
  return settings;
}

}  // namespace

void Logits::require_finite() const {
  const float* const logits = values.data();
  const std::size_t count = values.size();
  int is_bad = 0;
#pragma omp simd reduction(| : is_bad)
  for (std::size_t i = 0; i < count; ++i) is_bad |= static_cast<int>(!std::isfinite(logits[i]));
  if (is_bad != 0) throw Error("the network's output is not finite");
}

LogitMean::LogitMean(const Network& network, Device& device, std::int64_t voxels)
    : device_(device),
      settings_(settings_for(network)),
      shape_{static_cast<int>(divide_up<std::int64_t>(voxels * settings_.targets, kRow)), 1, 1, kRow},
      weights_(device.allocate(shape_.size() * sizeof(float))),
      logits_(device.allocate(shape_.size() * sizeof(float))) {
  if (network.spec().knows_flips && network.architecture().has_flip_logits)
    flips_ = device.allocate(shape_.size() * sizeof(float));
  mean_logits(tensors(division_graph_), Logits::kBackground);
  division_.emplace(division_graph_, device, Fusion::kOff);
}

LogitSumTensors LogitMean::tensors(Graph& graph) const {
  const auto tensor = [&](const Memory& sums) {
    return sums ? graph.external(sums.get(), shape_, DType::kF32) : Tensor();
  };
  return {tensor(weights_), tensor(logits_), tensor(flips_)};
}

void LogitMean::record(Tensor crops, const VolumeTensors& volumes, const NetworkOutput& output) const {
  add_logits(tensors(crops.graph()), crops, volumes, output.logits, output.flip_logits, settings_);
}

Logits LogitMean::take(std::int64_t voxels, bool is_last) {
  division_->run();
  if (is_last) weights_.reset();
  // A GPU is still working through its queue while the host clears these.
  const std::size_t count = voxels * settings_.targets;
  Logits means{std::vector<float>(count), std::vector<float>(flips_ ? count : 0)};
  device_.download(means.values.data(), logits_.get(), count * sizeof(float));
  if (flips_) device_.download(means.flips.data(), flips_.get(), count * sizeof(float));
  return means;
}

}  // namespace gyrus
