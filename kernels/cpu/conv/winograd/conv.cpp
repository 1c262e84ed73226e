#include <omp.h>

#include "kernels/cpu/conv/output_moments.h"
#include "kernels/cpu/conv/winograd/tiles.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/tasks.h"

namespace gyrus::cpu {
namespace {

using namespace winograd;

// The forward pass or, with the filters turned round, the data gradient. Each thread takes a few tiles at a
// time through all three steps, so that their spectra never leave its cache.
class TileConvolution {
 public:
  TileConvolution(const Call& call, bool is_gradient, int threads)
      : source_(call.inputs[0]),
        weights_(call.inputs[1]),
        norm_(call.fused),
        result_(call),
        is_gradient_(is_gradient),
        margin_(is_gradient ? 2 - call.as<op::ConvDataGradient>().padding.w : call.as<op::Conv>().padding.w),
        threads_(threads),
        tiles_(result_.output.shape),
        moments_(call, divide_up(tiles_.count, kTallestTile)),
        filters_{static_cast<float*>(call.workspace) + moments_.size(), source_.shape.c,
                 result_.output.shape.c} {
    // Filters too large for the cache are read once per group, which larger groups make up for.
    const int wanted = filters_.size() < kCachedFloats ? 24 : 56;
    group_ =
        round_up(divide_up(tiles_.count, round_up(divide_up(tiles_.count, wanted), threads)), kTallestTile);
  }

  std::size_t workspace_bytes() const {
    return (moments_.size() + filters_.size() + scratch().size()) * sizeof(float);
  }

  void run() const {
    Tasks groups(divide_up(tiles_.count, group_), threads_);
#pragma omp parallel num_threads(threads_)
    {
#pragma omp for schedule(static)
      for (int channel = 0; channel < filters_.channels; channel += kWidestVector) {
        with_best_vectors(
            [*this, channel] GYRUS_BODY(auto width) { this->transform_filters<width>(channel); });
      }
      float* const own = scratch().own(filters_.data + filters_.size());
      groups.share([&](int group) {
        with_best_vectors(
            [*this, group, own] GYRUS_BODY(auto width) { this->convolve_group<width>(group * group_, own); });
      });
      moments_.finish();
    }
  }

 private:
  Spectrum inputs(float* memory) const { return {memory, group_, filters_.rows}; }
  Spectrum outputs(float* memory) const { return {memory, group_, filters_.channels}; }
  ThreadScratch scratch() const { return {inputs(nullptr).size() + outputs(nullptr).size(), threads_}; }

  template <int W>
  GYRUS_HD void transform_filters(int first_channel) const {
    const int end = std::min(first_channel + kWidestVector, filters_.channels);
    for (int channel = first_channel; channel < end; channel += W) {
      for (int first_row = 0; first_row < filters_.rows; first_row += W) {
        const int rows = std::min(W, filters_.rows - first_row);
        std::array<Pack<W>, W> taps[9];  // each by row
        for (int tap = 0; tap < 9; ++tap) {
          if (is_gradient_) {
            for (int i = 0; i < rows; ++i)
              taps[8 - tap][i] = load_first<W>(weights_.address((first_row + i) * 9 + tap, channel),
                                               std::min(W, end - channel));
          } else {
            taps[tap] = load_columns<W>(
                [&] GYRUS_BODY(int i) {
                  return weights_.address(std::min(channel + i, end - 1) * 9 + tap, first_row);
                },
                rows);
          }
        }
        for (int i = 0; i < rows; ++i) {
          transform<kFilter, W>([&] GYRUS_BODY(int y, int x) { return taps[y * 3 + x][i]; },
                                filters_.writer<W>(first_row + i, channel));
        }
      }
    }
  }

  template <int W>
  GYRUS_HD void convolve_group(int first, float* memory) const {
    const Spectrum in = inputs(memory), out = outputs(memory + in.size());
    const int count = std::min(group_, tiles_.count - first);
    // A last, partial block of rows repeats a tile: stale memory might hold denormals, which are slow.
    for (int row = 0; row < round_up(count, W / 2); ++row) {
      transform_tile<kInput, W>(source_, norm_, tiles_[first + std::min(row, count - 1)], margin_, in, row);
    }
    const int pauses = kPoints * pauses_in_product<W>(count, in.channels, out.channels);
    auto next_inputs = lookahead<kTile + 2>(source_, tiles_, first + group_, group_, margin_, pauses);
    auto these_outputs = lookahead<kTile>(result_.output, tiles_, first, count, 0, pauses);
    for (int point = 0; point < kPoints; ++point) {
      multiply<W>(RowsOf<W>{in[point]}, filters_[point], out[point], count, false, [&] GYRUS_BODY() {
        next_inputs();
        these_outputs();
      });
    }
    const Shape shape = result_.output.shape;
    for (int row = 0; row < count; ++row) {
      const Tile tile = tiles_[first + row];
      for (int channel = 0; channel < out.channels; channel += W) {
        alignas(64) float written[kTile * kTile * W];
        int pixels = 0;
        transform<kOutput, W>(out.reader<W>(row, channel),
                              [&] GYRUS_BODY(int y, int x, const Pack<W>& value) {
                                if (tile.y + y >= shape.h || tile.x + x >= shape.w) return;
                                set_first(result_, result_.output.pixel(tile.n, tile.y + y, tile.x + x),
                                          channel, value, std::min(W, out.channels - channel));
                                portable::store(written + pixels++ * W, value);
                              });
        if (moments_)
          moments_.add<W>((first + row) / kTallestTile, row % kTallestTile == 0, channel, pixels,
                          [&] GYRUS_BODY(int i) { return portable::load<W>(written + i * W); });
      }
    }
  }

  View<float> source_, weights_;
  InputNorm norm_;
  portable::Result<float> result_;
  bool is_gradient_;
  int margin_, threads_;
  Tiling tiles_;
  OutputMoments moments_;
  Spectrum filters_;  // rows are the source's channels
  int group_;         // tiles
};

template <class Op>
bool accepts(const Call& call) {
  return !(call.fused.output_moments && call.has_epilogue()) &&
         suits(call.as<Op>(), call.inputs[1].shape, call.outputs[0].shape);
}

template <bool IsGradient>
Kernel prepare(const Call& call, Context&) {
  const int threads = available_threads();
  return {[threads](const Call& bound) { TileConvolution(bound, IsGradient, threads).run(); },
          TileConvolution(call, IsGradient, threads).workspace_bytes()};
}

const bool registered =
    Kernels::add({op::Conv::kName, "winograd", accepts<op::Conv>, prepare<false>, 2, true}) &&
    Kernels::add({op::ConvDataGradient::kName, "winograd", accepts<op::ConvDataGradient>, prepare<true>, 2});

}  // namespace
}  // namespace gyrus::cpu
