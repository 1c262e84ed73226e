#pragma once

#include "kernels/cpu/conv/slabs/layout.h"

namespace gyrus::cpu::slabs {

// Prefetches the memory of the next block, a few cache lines at a time, while this block is being multiplied.
class Prefetcher {
 public:
  // The voxels of a tensor that a block reads, or writes.
  void add_source(const Layout& layout, const Operand& tensor, Block block) {
    const Axis &slab = layout.slab, &row = layout.row;
    const int slices =
        layout.transform == Transform::kOutputGradient ? kOutputs : layout.planes() / layout.phases();
    add(layout, tensor, block, {slab.source_step, slab.taps[0].source, slices},
        {row.source_step, row.taps[0].source, (block.rows + row.before() + row.after()) * row.source_step});
  }
  void add_target(const Layout& layout, const Operand& tensor, Block block) {
    const int slices = layout.slab.target_step, step = layout.row.target_step;
    add(layout, tensor, block, {slices, 0, slices}, {step, 0, block.rows * step});
  }
  void spread_over(int calls) { lines_per_call_ = divide_up(lines_, calls); }

  GYRUS_HD void operator()() {
    for (int wanted = lines_per_call_; wanted > 0 && next_ < count_;) {
      Slice& slice = slices_[next_];
      const int lines = std::min(wanted, slice.row_lines - line_);
      const std::byte* const start = slice.start + line_ * kLine;
      for (int i = 0; i < lines; ++i) __builtin_prefetch(start + i * kLine, 0, 2);
      wanted -= lines;
      line_ += lines;
      if (line_ < slice.row_lines) return;
      line_ = 0;
      slice.start += slice.row_step;
      if (--slice.rows == 0) ++next_;
    }
  }

 private:
  static constexpr std::int64_t kLine = 64;  // bytes
  static constexpr int kMostSlices = 32;

  // Along one axis: `count` voxels, from the block's position * step + offset on.
  struct Range {
    int step, offset, count;
  };
  struct Slice {
    const std::byte* start;
    std::int64_t row_step;
    int rows, row_lines;
  };

  void add(const Layout& layout, const Operand& tensor, Block block, Range across, Range down) {
    if (!tensor || block.slab >= layout.slabs()) return;
    const Volume volume = layout.volume(tensor.shape);
    const auto pitch = static_cast<std::int64_t>(tensor.pitch * size_of(tensor.type));
    const int sample = block.slab / layout.slab.side,
              first = block.slab % layout.slab.side * across.step + across.offset;
    const int top = block.first_row * down.step + down.offset, y = std::max(top, 0);
    const int rows = std::min(top + down.count, volume.rows) - y;
    const auto row_lines = static_cast<int>(divide_up(volume.columns * pitch, kLine));
    for (int z = std::max(first, 0);
         z < std::min(first + across.count, volume.slices) && count_ < kMostSlices; ++z) {
      slices_[count_++] = {tensor.as<std::byte>() + volume.pixel(sample, z, y) * pitch,
                           volume.row_step * pitch, rows, row_lines};
      lines_ += rows * row_lines;
    }
  }

  Slice slices_[kMostSlices];
  int count_ = 0, lines_ = 0, lines_per_call_ = 0;
  int next_ = 0, line_ = 0;  // the slice, and the line in its row
};

}  // namespace gyrus::cpu::slabs
