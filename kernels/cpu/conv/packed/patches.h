#pragma once

#include <array>
#include <numeric>
#include <span>

#include "kernels/conv_call.h"
#include "kernels/cpu/conv/input_norm.h"
#include "kernels/cpu/conv/lookahead.h"
#include "kernels/cpu/conv/strips.h"

// A convolution is a matrix product ("im2col"). The left matrix has one row for each output pixel: the patch
// of input that it sees, as (pixels, taps * channels). The right one is the weights.
namespace gyrus::cpu {

struct Block {
  int first_row, rows, first_channel, channels;
};

// The axis of a block that its product sums over. In bf16, neighbours along it share a word.
enum class SumOver : std::uint8_t { kChannels, kRows };

// The left matrix. It is never stored whole: pack() builds one block of it at a time.
template <class T>
class Patches {
 public:
  explicit Patches(const Operand& tensor, op::ConvGeometry geometry = {}, Shape weights = {1, 1, 1, 1})
      : view_(tensor),
        geometry_(geometry),
        taps_(weights),
        patches_(geometry.output(tensor.shape, weights)),
        is_pointwise_(weights.positions() == 1 && geometry.padding.is_unset()),
        is_strided_(!geometry.stride.is_unset()) {}

  GYRUS_HD int count() const { return patches_.pixels(); }
  GYRUS_HD int channels() const { return taps_.positions() * view_.shape.c; }

  // Pointwise patches are pixels of the tensor, and so have addresses.

  GYRUS_HD int pixel(int row) const {
    if (!is_strided_) return row;
    const Corner at = corner(row);
    return view_.pixel(at.first_slice + at.z, at.y, at.x);
  }
  GYRUS_HD void find_pixels(int first_row, std::span<int> pixels) const {
    if (!is_strided_) return std::iota(pixels.begin(), pixels.end(), first_row);
    for (int& found : pixels) found = pixel(first_row++);
  }
  GYRUS_HD const T* address(int row, int channel) const { return view_.address(pixel(row), channel); }

  // Larger patches overlap, and so are mostly in the cache already.
  GYRUS_HD auto lookahead(Block block, int calls) const {
    return Lookahead(
        is_pointwise_ ? block.rows : 0, words_of<T>(block.channels), calls,
        [this, block] GYRUS_BODY(int row) {
          return reinterpret_cast<const float*>(address(block.first_row + row, block.first_channel));
        });
  }

  // Copies a block to `target` as words, through the norm if there is one. Rows that only fill a last tile
  // repeat the last real one, since stale memory might hold denormals, which are slow.
  template <int W, SumOver kAxis>
  GYRUS_HD void pack(Block block, const InputNorm& norm, Strips target) const {
    alignas(64) T gathered[W / 2][kGathered + W * kPerWord<T>];  // a last vector may reach past the end
    const int last_x = (patches_.w - 1) * geometry_.stride.w - geometry_.padding.w;
    const int step = is_pointwise_ ? block.channels : kGathered;
    const InputNorm norm_left_to_do = is_pointwise_ ? norm : InputNorm();
    for (int first = 0; first < block.rows; first += W / 2) {
      for (int done = 0; done < block.channels; done += step) {
        const int channel = block.first_channel + done, channels = std::min(step, block.channels - done);
        Rows<W> rows;
        Corner at{};
        for (int i = 0; i < W / 2; ++i) {
          const int row = block.first_row + std::min(first + i, block.rows - 1);
          rows[i] = is_pointwise_ ? address(row, channel) : gathered[i];
          if (is_pointwise_) continue;
          // The next patch usually lies beside the last, which spares the divisions.
          const bool is_beside = i > 0 && first + i < block.rows && at.x + geometry_.stride.w <= last_x;
          at = is_beside ? Corner{at.first_slice, at.z, at.y, at.x + geometry_.stride.w} : corner(row);
          gather<W>(at, channel, channel + channels, norm, gathered[i]);
        }
        if constexpr (kPerWord<T> == 2 && kAxis == SumOver::kRows) {
          pack_row_pairs<W>(rows, block.rows - first, channel, channels, norm_left_to_do,
                            {target.at<W>(first / 2, done), target.rows, channels});
        } else {
          pack_rows<W>(rows, channel, channels, norm_left_to_do,
                       {target.at<W>(first, done / kPerWord<T>), target.rows, channels});
        }
      }
    }
  }

 private:
  static constexpr int kGathered = 256;  // channels at a time

  template <int W>
  using Rows = std::array<const T*, W / 2>;

  // Of a patch, in the tensor. It may lie in the padding.
  struct Corner {
    int first_slice;  // of its sample
    int z, y, x;
  };
  GYRUS_HD Corner corner(int row) const {
    const int line = row / patches_.w, slice = line / patches_.h, sample = slice / patches_.d;
    return {sample * view_.shape.d, (slice - sample * patches_.d) * geometry_.stride.d - geometry_.padding.d,
            (line - slice * patches_.h) * geometry_.stride.h - geometry_.padding.h,
            (row - line * patches_.w) * geometry_.stride.w - geometry_.padding.w};
  }

  template <int W>
  GYRUS_HD static void pack_rows(const Rows<W>& rows, int first_channel, int channels, const InputNorm& norm,
                                 Strips target) {
    for_each_vector<W * kPerWord<T>>(channels, [&] GYRUS_BODY(int offset, int count) {
      float* const packed = target.at<W>(0, offset / kPerWord<T>);
      const auto copy = [&] GYRUS_BODY(const auto& words_at) {
        GYRUS_UNROLL for (int i = 0; i < W / 2; ++i)
            portable::store(packed + i * W, words_at(rows[i] + offset));
      };
      if (!norm) return copy([&] GYRUS_BODY(const T* source) { return load_words<W>(source, count); });
      const int low_count = std::min(count, W);
      const auto low = norm.at<W, T>(first_channel + offset, low_count);
      if constexpr (kPerWord<T> == 1) {
        copy([&] GYRUS_BODY(const T* source) { return low(load_first<W>(source, count)); });
      } else {
        const auto high = norm.at<W, T>(first_channel + offset + W, count - low_count);
        copy([&] GYRUS_BODY(const T* source) {
          return pair_neighbours(low(load_first<W>(source, low_count)),
                                 high(load_first<W>(source + W, count - low_count)));
        });
      }
    });
  }

  // The partner of an odd last row is zero.
  template <int W>
  GYRUS_HD static void pack_row_pairs(const Rows<W>& rows, int real_rows, int first_channel, int channels,
                                      const InputNorm& norm, Strips target) {
    for_each_vector<W>(channels, [&] GYRUS_BODY(int offset, int count) {
      const auto copy = [&] GYRUS_BODY(const auto& pair) {
        GYRUS_UNROLL for (int i = 0; i < W / 2; i += 2) {
          const T *const a = rows[i] + offset, *const b = rows[i + 1] + offset;
          portable::store(target.at<W>(i / 2, offset),
                          i + 1 < real_rows ? pair(a, b, true) : pair(a, b, false));
        }
      };
      if (!norm) {
        return copy([&] GYRUS_BODY(const T* a, const T* b, bool has_b) {
          return pair_up(a, count, b, has_b ? count : 0);
        });
      }
      const auto normalise = norm.at<W, T>(first_channel + offset, count);
      copy([&] GYRUS_BODY(const T* a, const T* b, bool has_b) {
        return pair_up(normalise(load_first<W>(a, count)), has_b ? normalise(load_first<W>(b, count)) : 0);
      });
    });
  }

  template <int W>
  GYRUS_HD void gather(Corner at, int first_channel, int end_channel, const InputNorm& norm,
                       T* target) const {
    const Shape shape = view_.shape;
    const op::PerAxis<1> dilation = geometry_.dilation;
    // Where it can, a whole row of taps is copied at once, since copying an image's three channels tap by tap
    // is slow.
    const bool joins_taps =
        !norm && dilation.w == 1 && view_.pitch == shape.c && at.x >= 0 && at.x + taps_.w <= shape.w;
    const int taps_in_run = joins_taps ? taps_.w : 1, run = taps_in_run * shape.c;
    if (joins_taps && run <= W * kPerWord<T> && end_channel - first_channel == channels() && shape.d == 1 &&
        taps_.d == 1 && at.y >= 0 && at.y + (taps_.h - 1) * dilation.h < shape.h && at.z == 0) {
      // The usual patch of an image: a vector for each row of taps, with nothing to test.
      const T* source = view_.address(view_.pixel(at.first_slice, at.y, at.x), 0);
      for (int y = 0; y < taps_.h; ++y, source += shape.w * shape.c * dilation.h)
        store_words<W>(target + y * run, load_words<W>(source, run), W * kPerWord<T>);
      return;
    }
    int tap_z = 0, tap_y = 0, tap_x = 0, skipped = 0;
    if (first_channel > 0) {
      const int first_tap = first_channel / run * taps_in_run;
      tap_z = first_tap / (taps_.h * taps_.w);
      tap_y = first_tap / taps_.w % taps_.h;
      tap_x = first_tap % taps_.w;
      skipped = first_channel % run;
    }
    for (int left_over = end_channel - first_channel; left_over > 0; skipped = 0) {
      const int z = at.z + tap_z * dilation.d, y = at.y + tap_y * dilation.h, x = at.x + tap_x * dilation.w;
      const bool inside = z >= 0 && z < shape.d && y >= 0 && y < shape.h && x >= 0 && x < shape.w;
      const int length = std::min(run - skipped, left_over);
      const T* const source =
          inside ? view_.address(view_.pixel(at.first_slice + z, y, x), skipped) : nullptr;
      if (inside && norm) {
        for_each_vector<W>(length, [&] GYRUS_BODY(int offset, int count) {
          store_first(target + offset,
                      norm.at<W, T>(skipped + offset, count)(load_first<W>(source + offset, count)), count);
        });
      } else {
        for_each_vector<W * kPerWord<T>>(length, [&] GYRUS_BODY(int offset, int count) {
          store_words<W>(target + offset, inside ? load_words<W>(source + offset, count) : 0, count);
        });
      }
      target += length;
      left_over -= length;
      tap_x += taps_in_run;
      if (tap_x < taps_.w) continue;
      tap_x = 0;
      if (++tap_y < taps_.h) continue;
      tap_y = 0;
      ++tap_z;
    }
  }

  portable::View<T> view_;
  op::ConvGeometry geometry_;
  Shape taps_, patches_;
  bool is_pointwise_, is_strided_;
};

}  // namespace gyrus::cpu
