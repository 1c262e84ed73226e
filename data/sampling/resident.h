#pragma once

#include <span>
#include <vector>

#include "data/preparation/scan.h"
#include "kernels/device.h"
#include "nn/batch_ops.h"

namespace gyrus {

// A scan with the labels that training may see, which can be fewer than the scan's own, or a model's.
struct Example {
  const Scan* scan = nullptr;
  Grade grade = Grade::kUnknown;
  Labelling labels;  // the scan's own, until Scan::keep gives others
  std::vector<SliceLabel> slices;

  Example(const Scan& source, Grade case_grade)
      : scan(&source), grade(case_grade), labels(source.labels), slices(source.slices) {}

  std::size_t slice_area() const { return static_cast<std::size_t>(scan->size[0]) * scan->size[1]; }
  std::span<const std::uint8_t> slice_labels(int z) const {
    return labels.subspan(z * slice_area(), slice_area());
  }
};

enum class Placement : std::uint8_t { kWhereTheyFit, kOnHost };

// Scans where the batch ops can crop them. A GPU gets a copy if it has room. Otherwise, and on the CPU, they
// are cropped where they lie, in the host's memory or in mapped files.
class ResidentScans {
 public:
  // Warns if a GPU has no room for them.
  ResidentScans(Device& device, std::span<const Example> examples,
                Placement placement = Placement::kWhereTheyFit);
  // For one scan at a time, of at most that many voxels.
  ResidentScans(Device& device, std::int64_t voxels, int channels);

  // Whether the device is a GPU that would get a copy.
  static bool fit_on_gpu(const Device& device, std::span<const Example> examples);
  // How much of the device's free memory these scans would take.
  static std::size_t device_bytes(const Device& device, std::span<const Scan> scans);

  // Replaces the contents with one scan.
  void hold(const Scan& scan, Grade grade);
  std::int64_t capacity() const { return capacity_; }
  VolumeTensors tensors(Graph& graph) const;

 private:
  void place(std::span<const Example> examples);

  Device& device_;
  std::int64_t capacity_ = 0;
  std::vector<op::VolumeEntry> entries_;  // never resized, since graphs hold its address
  std::vector<std::pair<SharedArray<std::int16_t>, Labelling>> borrowed_;
  Memory copy_;  // on a GPU: the entries, then each scan's voxels and labels
};

}  // namespace gyrus
