#pragma once

#include "kernels/cpu/conv/slabs/planes.h"

namespace gyrus::cpu::slabs {

// The weights, in the order in which the forward pass or the data gradient multiplies by them:
// (strip of the target's channels, tap, word of the source's channels, lane).
template <class T>
class Filters {
 public:
  Filters(const ConvCall& conv, const Layout& layout, float* memory)
      : weights_(conv.weights),
        layout_(layout),
        is_gradient_(conv.direction == ConvCall::Direction::kToData),
        sources_(conv.source().shape.c),
        targets_(conv.target().shape.c),
        tap_step_(words() * lanes<T>()),
        data_(memory) {}

  int words() const { return words_of<T>(sources_); }
  int strips() const { return divide_up(targets_, lanes<T>()); }
  int tap_step() const { return tap_step_; }
  float* at(int strip, int tap) const {
    return data_ + (std::int64_t{strip} * layout_.taps() + tap) * tap_step_;
  }
  std::int64_t size() const {
    return round_up<std::int64_t>(std::int64_t{strips()} * layout_.taps() * tap_step_, kWidestVector);
  }

  // Fills in all the taps across the slab, for one strip, row and column.
  template <int W>
  GYRUS_HD void pack(int strip, int row_tap, int column_tap) const {
    const std::int64_t slab_step = std::int64_t{layout_.tap(1, 0, 0)} * tap_step_;
    float* const start = at(strip, layout_.tap(0, row_tap, column_tap));
    for (int word = 0; word < words(); word += W) {
      std::array<Pack<W>, W> squares[3];
      for (int tap = 0; tap < layout_.slab.tap_count; ++tap)
        squares[tap] =
            square<W>(layout_.weight_pixel(weights_.shape, 0, tap, row_tap, column_tap), strip * W, word);
      for (int i = 0; i < std::min(W, words() - word); ++i) {
        float* const target = start + (word + i) * W;
        if (layout_.is_winograd()) {
          const auto points = transformed<W>({squares[0][i], squares[1][i], squares[2][i]});
          GYRUS_UNROLL for (int point = 0; point < kPoints; ++point)
              portable::store(target + point * slab_step, points[point]);
        } else {
          for (int tap = 0; tap < layout_.slab.tap_count; ++tap)
            portable::store(target + tap * slab_step, squares[tap][i]);
        }
      }
    }
  }

 private:
  // W words of the source's channels from `first_word` on, each for W of the target's channels. Those that do
  // not exist are zero.
  template <int W>
  GYRUS_HD std::array<Pack<W>, W> square(int tap, int first_target, int first_word) const {
    const int first_source = first_word * kPerWord<T>, targets = std::min(W, targets_ - first_target);
    const auto address = [&] GYRUS_BODY(int filter, int channel) {
      return weights_.address(std::min(filter, weights_.shape.n - 1) * weights_.shape.positions() + tap,
                              channel);
    };
    if (!is_gradient_) {  // the filters are the targets, so the square lies transposed
      const int sources = std::min(W * kPerWord<T>, sources_ - first_source);
      return transposed<W>([&] GYRUS_BODY(int i) {
        return load_words<W>(address(first_target + i, first_source), i < targets ? sources : 0);
      });
    }
    std::array<Pack<W>, W> words;
    for (int i = 0; i < W; ++i) {
      const int filter = first_source + i * kPerWord<T>;
      if constexpr (kPerWord<T> == 1) {
        words[i] = load_first<W>(address(filter, first_target), targets);
      } else {
        words[i] = pair_up(address(filter, first_target), targets, address(filter + 1, first_target),
                           filter + 1 < sources_ ? targets : 0);
      }
    }
    return words;
  }

  // Winograd's G g, for each value in the words of three taps.
  template <int W>
  GYRUS_HD static std::array<Pack<W>, kPoints> transformed(const std::array<Pack<W>, 3>& taps) {
    using winograd_1d::transform_filter;
    if constexpr (kPerWord<T> == 1) {
      return transform_filter(taps);
    } else {
      return join_halves(transform_filter<Pack<W>>(
                             {half_of<false>(taps[0]), half_of<false>(taps[1]), half_of<false>(taps[2])}),
                         transform_filter<Pack<W>>(
                             {half_of<true>(taps[0]), half_of<true>(taps[1]), half_of<true>(taps[2])}));
    }
  }
  template <class Points>
  GYRUS_HD static Points join_halves(Points even, const Points& odd) {
    GYRUS_UNROLL for (int point = 0; point < kPoints; ++point) even[point] = pair_up(even[point], odd[point]);
    return even;
  }

  portable::View<T> weights_;
  Layout layout_;
  bool is_gradient_;
  int sources_, targets_;  // channels
  int tap_step_;
  float* data_;
};

}  // namespace gyrus::cpu::slabs
