#pragma once

#include <span>
#include <utility>

#include "kernels/cpu/conv/output_moments.h"
#include "kernels/cpu/launcher.h"
#include "kernels/cpu/pixel_runs.h"
#include "kernels/fused_ops.h"

// A "sink" takes a convolution's results while they are still in the cache, and does the fused work on them.
//
// A kernel divides its pixels into "parts", and sums over pixels are first taken within each part. The parts
// depend on the shape alone, so the number of threads cannot change the order of a sum, or its rounding. With
// instance norm, the parts must come sample by sample, with equally many for each.
namespace gyrus::cpu {

// One vector of channels at several pixels.
struct ResultStrip {
  int part;
  bool starts_part;
  int channel, count;
  std::span<const int> pixels;
  float* values;  // (pixels, W); a sink may overwrite them
};

template <bool kForWriting, class T>
GYRUS_HD void prefetch(const portable::View<T>& tensor, std::span<const int> pixels, int channel,
                       int channels) {
  const std::int64_t pitch = tensor.pitch;
  for (int done = 0; tensor && done < channels; done += 64 / sizeof(T)) {
    const T* const start = tensor.address(0, channel + done);
    for (const int pixel : pixels) __builtin_prefetch(start + pixel * pitch, kForWriting);
  }
}

// Writes outputs[0] through the call's epilogue, and measures it if statistics are attached.
template <class T>
class OutputSink {
 public:
  OutputSink(const Call& call, int parts) : result_(call), moments_(call, parts) {}

  // The floats that it takes at the start of the workspace.
  std::int64_t size() const { return moments_.size(); }

  // Prefetches the memory that these results will need.
  GYRUS_HD void expect(std::span<const int> pixels, int channel, int channels) const {
    prefetch<true>(result_.output, pixels, channel, channels);
    if (result_.addend.data != result_.output.data)
      prefetch<false>(result_.addend, pixels, channel, channels);
  }

  template <int W>
  GYRUS_HD void write(const ResultStrip strip) const {
    const auto [part, starts_part, channel, count, pixels, values] = strip;
    const portable::Result<T> result = result_;  // a copy, which no store can change, stays in registers
    if (!moments_) {
      const auto each = [&] GYRUS_BODY(const auto& put) {
        const float* next = strip.values;
        for (const int pixel : strip.pixels) put(pixel, portable::load<W>(std::exchange(next, next + W)));
      };
      if (result.addend || !result.bias || result.activation == Activation::kLeakyRelu) {
        return each([&] GYRUS_BODY(int pixel, const Pack<W>& value) {
          set_first(result, pixel, strip.channel, value, strip.count);
        });
      }
      // Nearly every layer in inference: the bias stays in a register.
      const Pack<W> bias = load_first<W>(result.bias.address(0, channel), count);
      const Pack<W> floor = result.activation == Activation::kRelu ? 0 : -INFINITY;
      return each([&] GYRUS_BODY(int pixel, const Pack<W>& value) {
        const Pack<W> biased = value + bias;
        store_first(result.output.address(pixel, strip.channel), if_greater(floor, biased, floor, biased),
                    strip.count);
      });
    }
    // Statistics come with no epilogue. They are those of the values as they are stored.
    T* const start = result.output.address(0, channel);
    moments_.add<W>(part, starts_part, channel, static_cast<int>(pixels.size()),
                    [start, pitch = std::int64_t{result.output.pitch}, strip] GYRUS_BODY(int i) {
                      return store_rounded(start + strip.pixels[i] * pitch,
                                           portable::load<W>(strip.values + i * W), strip.count);
                    });
  }

  // For every thread of a parallel region to call, and then for one thread after it.
  void finish() const { moments_.finish(); }
  void run_second_pass(const Call&) const {}

 private:
  portable::Result<T> result_;
  OutputMoments moments_;
};

// conv.dgrad_norm. The convolution's results are the dy of norm.bwd, whose first pass runs on them here. See
// op::Correction for the formulas.
template <class T>
class NormGradientSink {
 public:
  NormGradientSink(const Call& call, int parts)
      : x_(call.inputs[Op::kX]),
        y_(call.inputs[Op::kY]),
        conv_addend_(call.inputs[Op::kConvAddend]),
        gated_(call.outputs[Op::kGatedDy]),
        dx_(call.outputs[Op::kDx]),
        addend_(call.fused.addend),
        norm_(call),
        is_leaky_(call.as<Op>().activation == Activation::kLeakyRelu),
        regates_(call.as<Op>().has_activation() && !y_),
        defers_(static_cast<bool>(call.outputs[Op::kDeferredOut])),
        parts_(parts),
        parts_per_group_(parts / norm_.groups()),
        pitch_(round_up(x_.shape.c, kWidestVector)),
        sums_(static_cast<float*>(call.workspace)) {}

  // The two sums of each part, and then the correction of each group of samples.
  std::int64_t size() const { return std::int64_t{parts_ + norm_.groups()} * op::kCorrectionCount * pitch_; }

  GYRUS_HD void expect(std::span<const int> pixels, int channel, int channels) const {
    prefetch<false>(x_, pixels, channel, channels);
    prefetch<false>(y_, pixels, channel, channels);
    prefetch<false>(conv_addend_, pixels, channel, channels);
    prefetch<true>(writes_dx() ? dx_ : gated_, pixels, channel, channels);
  }

  template <int W>
  GYRUS_HD void write(const ResultStrip strip) const {
    const NormGradientSink self = *this;  // a copy, which no store can change, stays in registers
    const int channel = strip.channel, count = strip.count;
    const auto read = [&] GYRUS_BODY(const auto& tensor, int pixel) {
      return load_first<W>(tensor.address(pixel, channel), count);
    };
    const int first_row = norm_.groups() > 1 ? strip.part / parts_per_group_ * op::kMomentCount : 0;
    const Pack<W> mean = read(norm_.moments, first_row + op::kMean);
    const Pack<W> scale = read(norm_.moments, first_row + op::kInverseDeviation);
    const Pack<W> beta = read(norm_.beta, 0), slope = read(norm_.gamma, 0) * scale;
    Pack<W> sum_of_g{}, sum_of_gx{};
    const float* next = strip.values;
    const auto run = [&] GYRUS_BODY(bool is_leaky, bool regates, bool has_y, bool has_conv_addend,
                                    bool writes_dx, bool has_addend) {
      for (const int pixel : strip.pixels) {
        const Pack<W> centred = read(self.x_, pixel) - mean;
        Pack<W> g = portable::load<W>(std::exchange(next, next + W));
        if (has_conv_addend) g += read(self.conv_addend_, pixel);
        const Pack<W> below_zero = is_leaky ? g * negative_slope(Activation::kLeakyRelu) : 0;
        if (regates) g = if_greater(centred * slope + beta, 0, g, below_zero);
        if (has_y) {
          g = if_greater(read(self.y_, pixel), 0, g, below_zero);
          store_first(self.gated_.address(pixel, channel), g, count);
        }
        if (writes_dx) {
          store_first(self.dx_.address(pixel, channel),
                      has_addend ? g * slope + read(self.addend_, pixel) : g * slope, count);
        }
        sum_of_g += g;
        sum_of_gx += g * centred;
      }
    };
    // The usual cases get loops without branches.
    const bool has_conv_addend = static_cast<bool>(conv_addend_), has_addend = static_cast<bool>(addend_);
    if (regates_ && !is_leaky_ && !has_conv_addend) {
      has_addend ? run(false, true, false, false, true, true) : run(false, true, false, false, true, false);
    } else if (regates_ && is_leaky_ && !has_addend) {
      has_conv_addend ? run(true, true, false, true, true, false)
                      : run(true, true, false, false, true, false);
    } else if (is_leaky_) {
      run(true, regates_, static_cast<bool>(y_), has_conv_addend, writes_dx(), has_addend);
    } else {
      run(false, regates_, static_cast<bool>(y_), has_conv_addend, writes_dx(), has_addend);
    }
    const auto add_to = [&] GYRUS_BODY(int which, const Pack<W>& term) {
      float* const total = sums(strip.part, which) + channel;
      portable::store(total, strip.starts_part ? term : portable::load<W>(total) + term);
    };
    add_to(op::kOffset, sum_of_g);
    add_to(op::kSlope, sum_of_gx * scale);
  }

  void finish() const {}

  // dx -= offset + slope * x_hat, unless a later op does that.
  void run_second_pass(const Call& call) const {
    for (int group = 0; group < norm_.groups(); ++group) {
      finish_sums(call, group);
      if (!writes_dx()) write_dx_from_gated(call, group);
    }
    if (writes_dx() && !defers_)
      for_each_pixel_run<T>(x_.shape,
                            [*this] GYRUS_BODY(auto width, PixelRun run) { this->correct<width>(run); });
  }

 private:
  using Op = op::ConvNormGradient;

  portable::View<float> corrections_of(const Call& call, int group) const {
    const Operand own{
        DType::kF32, {1, 1, op::kCorrectionCount, x_.shape.c}, pitch_, 0, sums(parts_ + group, 0)};
    return portable::View<float>(defers_ ? call.outputs[Op::kDeferredOut] : own);
  }

  void finish_sums(const Call& call, int group) const {
    const int first = group * parts_per_group_;
    float* const totals = sums(first, 0);
    for (int part = first + 1; part < first + parts_per_group_; ++part) {
      const float* const terms = sums(part, 0);
#pragma omp simd
      for (int i = 0; i < op::kCorrectionCount * pitch_; ++i) totals[i] += terms[i];
    }
    const portable::NormGradientTotals finished(call, corrections_of(call, group), group);
    for (int c = 0; c < x_.shape.c; ++c)
      finished.write(c, sums(first, op::kOffset)[c], sums(first, op::kSlope)[c]);
  }

  void write_dx_from_gated(const Call& call, int group) const {
    const auto part = [&](const portable::View<T>& tensor) { return tensor.group(group, norm_.groups()); };
    const portable::View<T> x = part(x_), gated = part(gated_), addend = part(addend_), dx = part(dx_);
    const portable::View<float> corrections = corrections_of(call, group);
    const portable::Normaliser norm = norm_.group(group);
    LauncherOf<T>(call, false).map(portable::Packs{x.shape}, [=] GYRUS_BODY(auto at) {
      const auto excess = correction(corrections, at, norm.standardise(at, x(at)));
      dx.set(at, gated(at) * norm.slope(at) - excess + (addend ? addend(at) : 0));
    });
  }

  template <int W>
  GYRUS_HD void correct(const PixelRun& run) const {
    const int group = norm_.groups() > 1 ? run.sample : 0, first_row = group * op::kMomentCount;
    const portable::View<T> x = x_, dx = dx_;  // copies stay in registers
    const auto read = [&] GYRUS_BODY(const auto& tensor, int pixel) {
      return load_first<W>(tensor.address(pixel, run.channel), run.count);
    };
    const Pack<W> mean = read(norm_.moments, first_row + op::kMean);
    const Pack<W> offset = load_first<W>(sums(parts_ + group, op::kOffset) + run.channel, run.count);
    const Pack<W> slope = load_first<W>(sums(parts_ + group, op::kSlope) + run.channel, run.count) *
                          read(norm_.moments, first_row + op::kInverseDeviation);
    const int ahead = std::max(run.end - run.first, 16);  // pixels
    for (int pixel = run.first; pixel < run.end; ++pixel) {
      __builtin_prefetch(x.address(pixel + ahead, run.channel));
      __builtin_prefetch(dx.address(pixel + ahead, run.channel));
      store_first(dx.address(pixel, run.channel),
                  read(dx, pixel) - (offset + (read(x, pixel) - mean) * slope), run.count);
    }
  }

  // Otherwise the second pass starts from the gated dy, which is written in any case.
  GYRUS_HD bool writes_dx() const { return defers_ || !y_; }
  GYRUS_HD float* sums(int part, int which) const {
    return sums_ + (std::int64_t{part} * op::kCorrectionCount + which) * pitch_;
  }

  portable::View<T> x_, y_, conv_addend_, gated_, dx_, addend_;
  portable::Normaliser norm_;
  bool is_leaky_, regates_, defers_;
  int parts_, parts_per_group_, pitch_;
  float* sums_;
};

}  // namespace gyrus::cpu
