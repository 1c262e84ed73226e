#include "data/sampling/resident.h"

#include "base/log.h"

namespace gyrus {
namespace {

std::size_t aligned(std::size_t bytes) { return round_up<std::size_t>(bytes, 256); }

// With its entry.
std::size_t copied_bytes(std::size_t voxels, int channels) {
  return aligned(sizeof(op::VolumeEntry)) + aligned(voxels * channels * sizeof(std::int16_t)) +
         aligned(voxels);
}

std::size_t copied_bytes(std::span<const Example> examples) {
  std::size_t bytes = 0;
  for (const Example& example : examples)
    bytes += copied_bytes(example.labels.size(), example.scan->channels);
  return bytes;
}

// The rest is for the step.
std::size_t room_on(const Device& gpu) { return gpu.free_bytes() / 3 * 2; }

}  // namespace

ResidentScans::ResidentScans(Device& device, std::span<const Example> examples, Placement placement)
    : device_(device), entries_(examples.size()) {
  if (device.is_gpu() && placement == Placement::kWhereTheyFit) {
    if (fit_on_gpu(device, examples)) {
      copy_ = device.allocate(copied_bytes(examples));
    } else {
      warn(
          "the {} scans take {} MB, and the GPU has room for {} MB, so the host crops each batch while the "
          "GPU "
          "waits. Fewer --cases or a coarser --spacing would make each step faster",
          examples.size(), copied_bytes(examples) >> 20, room_on(device) >> 20);
    }
  }
  place(examples);
}

ResidentScans::ResidentScans(Device& device, std::int64_t voxels, int channels)
    : device_(device), capacity_(voxels), entries_(1) {
  if (device.is_gpu()) copy_ = device.allocate(copied_bytes(voxels, channels));
}

bool ResidentScans::fit_on_gpu(const Device& device, std::span<const Example> examples) {
  return device.is_gpu() && copied_bytes(examples) <= room_on(device);
}

std::size_t ResidentScans::device_bytes(const Device& device, std::span<const Scan> scans) {
  std::size_t bytes = 0;
  for (const Scan& scan : scans) bytes += copied_bytes(scan.labels.size(), scan.channels);
  // Of scans that do not all fit, one fold's still may.
  return device.is_gpu() ? std::min(bytes, room_on(device)) : 0;
}

void ResidentScans::hold(const Scan& scan, Grade grade) {
  if (std::ssize(scan.labels) > capacity_)
    throw Error("a scan does not fit the device memory set aside for it");
  const Example example(scan, grade);
  place({&example, 1});
}

void ResidentScans::place(std::span<const Example> examples) {
  const std::size_t entry_bytes = entries_.size() * sizeof(op::VolumeEntry);
  std::size_t used = aligned(entry_bytes);
  const auto address = [&]<class T>(const SharedArray<T>& values) {
    if (!copy_) return values.data();
    std::byte* const target = copy_.get() + std::exchange(used, used + aligned(values.size_bytes()));
    device_.upload(target, values.data(), values.size_bytes());
    return reinterpret_cast<const T*>(target);
  };
  borrowed_.clear();
  for (std::size_t i = 0; i < examples.size(); ++i) {
    const Scan& scan = *examples[i].scan;
    entries_[i] = {address(scan.voxels),
                   address(examples[i].labels),
                   {scan.size[0], scan.size[1], scan.size[2]},
                   scan.channels,
                   examples[i].grade == Grade::kHigh ? 1.0F : 0.0F};
    if (!copy_) borrowed_.emplace_back(scan.voxels, examples[i].labels);
  }
  if (copy_) device_.upload(copy_.get(), entries_.data(), entry_bytes);
}

VolumeTensors ResidentScans::tensors(Graph& graph) const {
  void* const entries =
      copy_ ? static_cast<void*>(copy_.get()) : const_cast<op::VolumeEntry*>(entries_.data());
  return {graph.external_bytes(entries, entries_.size() * sizeof(op::VolumeEntry)), !copy_};
}

}  // namespace gyrus
