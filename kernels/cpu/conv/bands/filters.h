#pragma once

#include "kernels/cpu/conv/bands/layout.h"

namespace gyrus::cpu::bands {

// The transformed filters of the forward pass or, turned round, of the data gradient. For each point they are
// a product's right side: a row for each word of the source and each tap across, in the order of row_of().
class Filters {
 public:
  Filters(const ConvCall& conv, float* memory)
      : weights_(conv.weights),
        is_gradient_(conv.direction == ConvCall::Direction::kToData),
        sources_(conv.source().shape.c),
        targets_(conv.target().shape.c),
        words_per_row_(!is_gradient_ && targets_ <= kLanes / 2 ? 2 : 1),
        words_(round_up(words_of<BFloat16>(sources_), words_per_row_)),
        spectrum_{memory, kTaps * words_ / words_per_row_, targets_} {}

  GYRUS_HD const Spectrum& spectrum() const { return spectrum_; }
  // With 8 targets or fewer a row holds two words of each, and is multiplied as TwoWords.
  GYRUS_HD bool is_narrow() const { return words_per_row_ == 2; }
  GYRUS_HD int words() const { return words_; }  // of a source pixel

  // Fills the strip of targets from `first` on.
  GYRUS_HD void transform(int first) const {
    for (int tap_x = 0; tap_x < kTaps; ++tap_x)
      is_gradient_ ? transform_flipped(first, tap_x) : transform_forward(first, tap_x);
  }

 private:
  // A strip of 16 words meets the first tap, then the second and the third, and then comes the next strip.
  GYRUS_HD int row_of(int word, int tap_x) const {
    const int start = word / kLanes * kLanes;
    return (kTaps * start + tap_x * std::min(kLanes, words_ - start) + word - start) / words_per_row_;
  }

  // One column of a filter, at 16 channels. What lies past the weights is zero.
  GYRUS_HD Vectors<kTaps> column(int filter, int tap_x, int channel) const {
    const int count = filter < weights_.shape.n ? std::clamp(weights_.shape.c - channel, 0, kLanes) : 0;
    Vectors<kTaps> taps;
    GYRUS_UNROLL for (int y = 0; y < kTaps; ++y) {
      const int tap = weights_.pixel(filter, y, tap_x);
      taps[y] = load_first<kLanes>(count > 0 ? weights_.address(tap, channel) : weights_.data, count);
    }
    return taps;
  }

  // A filter's words lie along a vector, and must go down the rows, so squares of them are transposed.
  GYRUS_HD void transform_forward(int first, int tap_x) const {
    for (int word = 0; word < words_; word += kLanes) {
      alignas(64) float squares[kPoints][kLanes + 1][kLanes];
      for (int i = 0; i <= kLanes / words_per_row_; ++i) {
        const auto low = transform_filter(column(first + i, tap_x, 2 * word));
        const auto high = transform_filter(column(first + i, tap_x, 2 * word + kLanes));
        GYRUS_UNROLL for (int point = 0; point < kPoints; ++point)
            portable::store(squares[point][i], pair_neighbours(low[point], high[point]));
      }
      for (int point = 0; point < kPoints; ++point) {
        const float* const square = &squares[point][0][0];
        const auto rows = load_columns<kLanes>(
            [&] GYRUS_BODY(int lane) {
              return is_narrow() ? square + lane / 2 * kLanes + lane % 2 : square + lane * kLanes;
            },
            kLanes);
        for (int i = 0; i < std::min(kLanes, words_ - word); i += words_per_row_)
          portable::store(spectrum_[point].at<kLanes>(row_of(word + i, tap_x), first), rows[i]);
      }
    }
  }

  // Here the source's channels are the filters, so a word is one channel of two filters.
  GYRUS_HD void transform_flipped(int first, int tap_x) const {
    for (int word = 0; word < words_; ++word) {
      const auto flipped = [&] GYRUS_BODY(int filter) {
        const Vectors<kTaps> taps = column(filter, kTaps - 1 - tap_x, first);
        return transform_filter<Vector>({taps[2], taps[1], taps[0]});
      };
      const auto even = flipped(2 * word), odd = flipped(2 * word + 1);
      const int row = row_of(word, tap_x);
      GYRUS_UNROLL for (int point = 0; point < kPoints; ++point)
          portable::store(spectrum_[point].at<kLanes>(row, first), pair_up(even[point], odd[point]));
    }
  }

  Tensor weights_;
  bool is_gradient_;
  int sources_, targets_;  // channels
  int words_per_row_, words_;
  Spectrum spectrum_;
};

}  // namespace gyrus::cpu::bands
