#pragma once

#include "kernels/conv_call.h"
#include "kernels/cpu/conv/input_norm.h"
#include "kernels/cpu/conv/winograd/transforms.h"
#include "kernels/cpu/conv/winograd_1d.h"

// 3x3 convolutions in bf16, with any dilation. An output is cut into bands of four rows, a dilation
// apart. Winograd's transform works down each column of a band, and the three taps across are a plain
// product.
//
// The bands of a batch are laid end to end, with the padding's zeros between them:
//
//   0 a a a a 0 b b b b 0 c c c c 0      output column j reads columns j, j + dilation and j + 2 * dilation
//
// So a product never meets an edge. The few outputs that fall between two bands are thrown away.
namespace gyrus::cpu::bands {

using namespace winograd_1d;

inline constexpr int kHeight = kOutputs, kLanes = 16;

using Vector = Pack<kLanes>;
template <int N>
using Vectors = std::array<Vector, N>;
using Tensor = portable::View<BFloat16>;

// The columns that a product takes at a time.
inline constexpr int kChunk = 24;

inline bool suits(const ConvCall& conv) {
  const Shape& weights = conv.weights.shape;
  const auto& [stride, dilation, padding] = conv.geometry;
  return weights.d == 1 && weights.h == kTaps && weights.w == kTaps && stride.is_unset() &&
         2 * dilation.w < kChunk &&  // so that every chunk has an output
         padding.d == 0 && padding.h <= 2 * dilation.h && padding.w <= 2 * dilation.w;
}

struct Band {
  int slice, y;  // of its first output row
};

// The start of each row that a band reads; null for one in the padding.
template <int N>
using RowStarts = std::array<const BFloat16*, N>;

struct Layout {
  Shape output;
  op::PerAxis<1> dilation;
  op::PerAxis<0> margin;  // the padding; for the data gradient, that of the convolution with flipped filters
  int per_slice, count;   // bands
  int length;             // columns from one band to the next

  explicit Layout(const ConvCall& conv)
      : output(conv.y.shape), dilation(conv.geometry.dilation), margin(conv.geometry.padding) {
    int source_width = conv.x.shape.w;
    if (conv.direction == ConvCall::Direction::kToData) {
      output = conv.x.shape;
      source_width = conv.y.shape.w;
      margin = {0, 2 * dilation.h - margin.h, 2 * dilation.w - margin.w};
    }
    const int block = kHeight * dilation.h;  // rows that `dilation` bands share
    per_slice = output.h / block * dilation.h + std::min(output.h % block, dilation.h);
    count = output.slices() * per_slice;
    length = std::max(source_width + margin.w, output.w);
  }

  // Up to the last output of the first `bands`.
  int columns(int bands) const { return (bands - 1) * length + output.w; }
  // What a product reads past its last column.
  GYRUS_HD int halo() const { return 2 * dilation.w; }

  GYRUS_HD Band operator[](int index) const {
    const int slice = index / per_slice, place = index % per_slice;
    return {slice, place / dilation.h * kHeight * dilation.h + place % dilation.h};
  }

  // The six rows that a band reads.
  GYRUS_HD RowStarts<kPoints> source_rows(const Tensor& source, int index) const {
    const Band band = (*this)[index];
    return rows<kPoints>(source, {band.slice, band.y - margin.h});
  }
  GYRUS_HD RowStarts<kHeight> output_rows(const Tensor& tensor, int index) const {
    return rows<kHeight>(tensor, (*this)[index]);
  }

  // Cuts columns [first, first + total) into runs that lie in one band, and in its image or beside it:
  // visit(band, x, columns, offset from `first`, is inside). The image has `width` columns after `lead`
  // zeros.
  template <class Visit>
  GYRUS_HD void for_each_run(int first, int total, int lead, int width, const Visit& visit) const {
    int band = first / length, x = first % length - lead;
    for (int done = 0; done < total;) {
      const int end = x < 0 ? 0 : x < width ? width : length - lead, run = std::min(end - x, total - done);
      visit(band, x, run, done, x >= 0 && x < width);
      done += run;
      x += run;
      if (x < length - lead) continue;
      x = -lead;
      ++band;
    }
  }

 private:
  template <int N>
  GYRUS_HD RowStarts<N> rows(const Tensor& tensor, Band top) const {
    RowStarts<N> starts{};
    if (top.slice >= output.slices()) return starts;
    GYRUS_UNROLL for (int i = 0; i < N; ++i) {
      const int y = top.y + i * dilation.h;
      if (y >= 0 && y < tensor.shape.h) starts[i] = tensor.address(tensor.pixel(top.slice, y, 0), 0);
    }
    return starts;
  }
};

// One column of those rows, each through `map`. The padding stays zero.
template <std::size_t N, class Map>
GYRUS_HD Vectors<N> read_column(const std::array<const BFloat16*, N>& rows, std::int64_t offset, int count,
                                const Map& map) {
  Vectors<N> column;
  GYRUS_UNROLL for (std::size_t i = 0; i < N; ++i) column[i] =
      rows[i] != nullptr ? map(load_first<kLanes>(rows[i] + offset, count)) : 0;
  return column;
}

// visit(first channel, count, map) for each vector of a range of channels, where `map` is the norm or does
// nothing.
template <class Visit>
GYRUS_HD void for_each_normalised_vector(int first, int channels, const InputNorm& norm, const Visit& visit) {
  for (int channel = first; channel < first + channels; channel += kLanes) {
    const int count = std::min(kLanes, first + channels - channel);
    if (norm) {
      visit(channel, count, norm.at<kLanes, BFloat16>(channel, count));
    } else {
      visit(channel, count, std::identity());
    }
  }
}

using Spectrum = winograd::SpectrumOf<kPoints>;

// Prefetches the pixels that the next columns will read, a few at a time, while these are multiplied.
class RowLookahead {
 public:
  GYRUS_HD RowLookahead(const Tensor& tensor, int first_channel, int channels)
      : pitch_(tensor.pitch), first_channel_(first_channel), channels_(channels) {}

  template <std::size_t N>
  GYRUS_HD void add(const std::array<const BFloat16*, N>& rows, int x, int columns) {
    for (const BFloat16* const row : rows) {
      if (row == nullptr || count_ == kMostRuns) continue;
      runs_[count_++] = {row + x * pitch_ + first_channel_, columns};
      pixels_ += columns;
    }
  }
  GYRUS_HD void spread_over(int calls) { per_call_ = divide_up(pixels_, calls); }

  GYRUS_HD void operator()() {
    for (int wanted = per_call_; wanted > 0 && next_ < count_;) {
      Run& run = runs_[next_];
      const int pixels = std::min(wanted, run.pixels);
      for (int i = 0; i < pixels; ++i, run.start += pitch_) {
        for (int channel = 0; channel < channels_; channel += 32)
          __builtin_prefetch(run.start + channel, 0, 2);
      }
      wanted -= pixels;
      run.pixels -= pixels;
      if (run.pixels == 0) ++next_;
    }
  }

 private:
  struct Run {
    const BFloat16* start;
    int pixels;
  };
  static constexpr int kMostRuns = 128;

  std::int64_t pitch_;
  int first_channel_, channels_;
  int count_ = 0, next_ = 0, pixels_ = 0, per_call_ = 0;
  Run runs_[kMostRuns];
};

}  // namespace gyrus::cpu::bands
