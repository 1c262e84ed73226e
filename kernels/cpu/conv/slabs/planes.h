#pragma once

#include "kernels/cpu/conv/input_norm.h"
#include "kernels/cpu/conv/slabs/layout.h"
#include "kernels/cpu/conv/strips.h"

namespace gyrus::cpu::slabs {

// The channels in one of this processor's vectors.
template <class T>
int lanes() {
  return std::is_same_v<T, float> ? vector_width() : kWidestVector;
}

// One block's planes, as words (plane, strip, column, word). A "strip" is one vector of channels.
struct Planes {
  // A product may read so many columns past the last. What it makes of them is thrown away.
  static constexpr int kSlack = 2 * kTallestTile + 2;

  int count, strips, columns, column_words;

  // In bf16 a word holds two values: neighbouring channels or, if `pairs_slabs`, the same channel of two
  // slabs.
  template <class T>
  static Planes of(const Layout& layout, int rows, int channels, bool pairs_slabs) {
    return {layout.planes(), divide_up(channels, lanes<T>()), round_up(layout.columns(rows) + kSlack, 2),
            pairs_slabs ? lanes<T>() : lanes<T>() / kPerWord<T>};
  }

  int strip_step() const { return columns * column_words; }
  int offset(int plane, int strip, int column) const {
    return (plane * strips + strip) * strip_step() + column * column_words;
  }
  std::int64_t size() const { return round_up(offset(count, 0, 0), kWidestVector); }
};

// Some channels of a tensor, with the normalisation that they pass through.
struct Source {
  Operand tensor;
  InputNorm norm;
  int first_channel, channels;
};

// Copies a block into its planes, at `target`. Where they pair slabs, the block's slab is paired with the
// next.
void fill_planes(const Layout& layout, const Source& source, Block block, const Planes& planes,
                 float* target);

}  // namespace gyrus::cpu::slabs
