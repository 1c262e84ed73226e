// The weight gradient. It sums over pixels, so a word pairs the same column of two bands. A task keeps the
// transformed sums of one block of the gradient in its cache, and sums over one part of the columns.
#ifdef __x86_64__

#include <omp.h>

#include <bit>

#include "kernels/cpu/conv/bands/layout.h"
#include "kernels/cpu/conv/partial_sums.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/precision.h"

namespace gyrus::cpu::bands {
namespace {

class BandWeightGradient {
 public:
  BandWeightGradient(const Call& call, int threads)
      : x_(call.inputs[0]),
        dy_(call.inputs[1]),
        weights_(call.outputs[0].shape),
        norm_(call.fused),
        layout_(as_convolution(call).value()),
        threads_(threads),
        columns_(layout_.columns(divide_up(layout_.count, 2))),
        inputs_(even_block(weights_.c, kMostInputs)),
        filters_(even_block(weights_.n, kMostFilters)),
        across_(divide_up(weights_.c, inputs_)),
        blocks_(divide_up(weights_.n, filters_) * across_),
        partials_{call.outputs[0].as<BFloat16>(), static_cast<float*>(call.workspace), weights_.size(),
                  static_cast<int>(std::bit_floor<unsigned>(
                      std::clamp(columns_ / kLeastColumns, 1, divide_up(kWantedTasks, blocks_))))} {}

  std::size_t workspace_bytes() const {
    return (partials_.workspace_size() + scratch().size()) * sizeof(float);
  }

  void run(const Call&) const {
    Tasks tasks(partials_.parts * blocks_, threads_);
#pragma omp parallel num_threads(threads_)
    {
      float* const own = scratch().own(partials_.workspace + partials_.workspace_size());
      tasks.share([&](int task) {
        with_bf16_vectors([*this, task, own] GYRUS_BODY(auto) {
          this->sum_part(task / blocks_, this->block(task % blocks_), own);
        });
      });
      partials_.add_up();
    }
  }

 private:
  static constexpr int kMostInputs = 64, kMostFilters = 128;  // channels of a block
  static constexpr int kGroup = 48;                           // columns
  static constexpr int kWantedTasks = 32, kLeastColumns = 256;
  // A tile is 8 filters by the three taps across, for one vector of inputs.
  static constexpr int kTileFilters = 8;

  struct Block {
    int first_filter, filters, first_input, inputs;
  };

  static int even_block(int channels, int most) {
    return round_up(divide_up(channels, divide_up(channels, most)), kLanes);
  }

  GYRUS_HD Block block(int index) const {
    const int filter = index / across_ * filters_, input = index % across_ * inputs_;
    return {filter, std::min(filters_, weights_.n - filter), input, std::min(inputs_, weights_.c - input)};
  }

  GYRUS_HD Spectrum x_spectrum(float* memory) const {
    return {memory, (kGroup + layout_.halo()) | 1, inputs_};
  }
  GYRUS_HD Spectrum dy_spectrum(float* memory) const { return {memory, kGroup | 1, filters_}; }
  // Its rows are tiles, one after another.
  GYRUS_HD Spectrum sum_spectrum(float* memory) const { return {memory, kTaps * filters_, inputs_}; }
  ThreadScratch scratch() const {
    return {x_spectrum(nullptr).size() + dy_spectrum(nullptr).size() + sum_spectrum(nullptr).size(),
            threads_};
  }
  GYRUS_HD int first_column(int part) const {
    return static_cast<int>(std::int64_t{columns_} * part / partials_.parts);
  }

  GYRUS_HD void sum_part(int part, Block block, float* memory) const {
    const Spectrum x = x_spectrum(memory), dy = dy_spectrum(x.data + x.size()),
                   sums = sum_spectrum(dy.data + dy.size());
    const int begin = first_column(part), end = first_column(part + 1), lead = layout_.margin.w;
    const auto x_rows = [&] GYRUS_BODY(int band) { return layout_.source_rows(x_, band); };
    const auto dy_rows = [&] GYRUS_BODY(int band) { return layout_.output_rows(dy_, band); };
    for (int first = begin; first < end; first += kGroup) {
      const int columns = std::min(kGroup, end - first);
      transform_pairs(x_, x_rows, norm_,
                      {first, columns + layout_.halo(), lead, block.first_input, block.inputs}, x);
      transform_pairs(dy_, dy_rows, {}, {first, columns, 0, block.first_filter, block.filters}, dy);
      const int pauses = kPoints * divide_up(block.inputs, kLanes) * divide_up(block.filters, kTileFilters);
      RowLookahead next_x(x_, block.first_input, block.inputs),
          next_dy(dy_, block.first_filter, block.filters);
      plan_lookahead(x_, x_rows, first + columns + layout_.halo(), lead, pauses, next_x);
      plan_lookahead(dy_, dy_rows, first + columns, 0, pauses, next_dy);

      for (int point = 0; point < kPoints; ++point) {
        for (int input = 0; input < block.inputs; input += kLanes) {
          for (int filter = 0; filter < block.filters; filter += kTileFilters) {
            next_x();
            next_dy();
            float* const place = sums[point].at<kLanes>(kTaps * filter, input);
            TileSums<kLanes, kTileFilters, kTaps> tile;
            if (first > begin) tile.load(place, kTileFilters * kLanes);
            tile.add<BFloat16, 1, kLanes>(ColumnsOf<kLanes>{dy[point], columns}.at(filter, 0),
                                          x[point].at<kLanes>(0, input), layout_.dilation.w * kLanes,
                                          columns);
            tile.store(place, kTileFilters * kLanes);
          }
        }
      }
    }
    write_block(part, block, sums);
  }

  struct Range {
    int first_column, columns, lead, first_channel, channels;
  };

  template <class RowsOfBand>
  GYRUS_HD void transform_pairs(const Tensor& tensor, const RowsOfBand& rows_of, const InputNorm& norm,
                                Range range, const Spectrum& spectrum) const {
    using Rows = decltype(rows_of(0));
    const std::int64_t pitch = tensor.pitch, point_step = spectrum.point_size();
    layout_.for_each_run(
        range.first_column, range.columns, range.lead, tensor.shape.w,
        [&] GYRUS_BODY(int pair, int x, int run, int done, bool is_inside) {
          const Rows upper = is_inside ? rows_of(2 * pair) : Rows{},
                     lower = is_inside ? rows_of(2 * pair + 1) : Rows{};
          for_each_normalised_vector(
              range.first_channel, range.channels, norm,
              [&] GYRUS_BODY(int channel, int count, const auto& map) {
                float* target = spectrum[0].at<kLanes>(done, channel - range.first_channel);
                for (int i = 0; i < run; ++i, target += kLanes) {
                  const auto a = transform(read_column(upper, (x + i) * pitch + channel, count, map));
                  const auto b = transform(read_column(lower, (x + i) * pitch + channel, count, map));
                  GYRUS_UNROLL for (int point = 0; point < kPoints; ++point)
                      portable::store(target + point * point_step, pair_up(a[point], b[point]));
                }
              });
        });
  }
  GYRUS_HD static Vectors<kPoints> transform(const Vectors<kPoints>& x) { return transform_input(x); }
  GYRUS_HD static Vectors<kPoints> transform(const Vectors<kHeight>& dy) {
    return transform_output_gradient(dy);
  }

  template <class RowsOfBand>
  GYRUS_HD void plan_lookahead(const Tensor& tensor, const RowsOfBand& rows_of, int first, int lead,
                               int calls, RowLookahead& ahead) const {
    layout_.for_each_run(first, kGroup, lead, tensor.shape.w,
                         [&] GYRUS_BODY(int pair, int x, int run, int, bool is_inside) {
                           for (int band = 2 * pair; is_inside && band < 2 * pair + 2; ++band)
                             ahead.add(rows_of(band), x, run);
                         });
    ahead.spread_over(calls);
  }

  GYRUS_HD void write_block(int part, Block block, const Spectrum& sums) const {
    for (int filter = 0; filter < block.filters; ++filter) {
      const std::int64_t plane = block.first_filter + filter;
      for (int tap_x = 0; tap_x < kTaps; ++tap_x) {
        const int row = (filter / kTileFilters * kTaps + tap_x) * kTileFilters + filter % kTileFilters;
        for (int input = 0; input < block.inputs; input += kLanes) {
          Vectors<kPoints> points;
          GYRUS_UNROLL for (int point = 0; point < kPoints; ++point) points[point] =
              portable::load<kLanes>(sums[point].at<kLanes>(row, input));
          const auto taps = transform_filter_gradient(points);
          GYRUS_UNROLL for (int y = 0; y < kTaps; ++y) {
            partials_.set(part,
                          ((plane * kTaps + y) * kTaps + tap_x) * weights_.c + block.first_input + input,
                          taps[y], std::min(kLanes, block.inputs - input));
          }
        }
      }
    }
  }

  Tensor x_, dy_;
  Shape weights_;
  InputNorm norm_;
  Layout layout_;
  int threads_;
  int columns_;           // of the pairs of bands
  int inputs_, filters_;  // of a block
  int across_, blocks_;
  PartialSums<BFloat16> partials_;
};

bool accepts(const Call& call) { return writes_plain_weights(call) && suits(as_convolution(call).value()); }

Kernel prepare(const Call& call, Context&) { return kernel_of<BandWeightGradient>(call); }

const bool registered = add_for_bf16({.op = op::ConvWeightGradient::kName,
                                      .name = "bands",
                                      .accepts = accepts,
                                      .prepare = prepare,
                                      .priority = 2,
                                      .normalises = true,
                                      .is_3d = true});

}  // namespace
}  // namespace gyrus::cpu::bands

#endif
