// The weight gradient: dweights[filter, tap, input] = the sum over positions of dy[filter] * x[tap, input]. A
// task keeps those sums for some filters and inputs in its cache, and works through one part of the batch, a
// block at a time. In bf16 an instruction adds two terms to each sum, so the planes pair two slabs.
#include <omp.h>

#include <bit>

#include "kernels/cpu/conv/partial_sums.h"
#include "kernels/cpu/conv/slabs/planes.h"
#include "kernels/cpu/conv/slabs/prefetch.h"
#include "kernels/cpu/precision.h"

namespace gyrus::cpu::slabs {
namespace {

constexpr int kMostChannels = 32;  // a task's filters, and its inputs
// A task's sums are (tap, filter, input). A gap after each tap spreads the taps over the sets of the cache.
constexpr int kTapStep = kMostChannels * kMostChannels + kWidestVector;

// The columns of a block's planes that are not padding.
struct Positions {
  int rows, columns, length;
  Prefetcher& prefetch;

  // visit(offset in words)
  template <int W, class Visit>
  GYRUS_HD void for_each(const Visit& visit) const {
    for (std::int64_t start = 0; start < std::int64_t{rows} * length * W; start += length * W) {
      prefetch();
      for (std::int64_t offset = start; offset < start + columns * W; offset += W) visit(offset);
    }
  }
};

// A vector of inputs, at the kTaps taps of a row, times W / 2 filters.
template <class T, int W, int kTaps>
GYRUS_HD void add_tile(Positions positions, const std::array<const float*, 3> x, const float* dy,
                       float* sums) {
  Pack<W> tile[kTaps][W / 2];
  const auto place = [&] GYRUS_BODY(int tap, int filter) {
    return sums + tap * kTapStep + filter * kMostChannels;
  };
  GYRUS_UNROLL for (int i = 0; i < kTaps * W / 2; ++i) tile[i % kTaps][i / kTaps] =
      portable::load<W>(place(i % kTaps, i / kTaps));
  positions.for_each<W>([&] GYRUS_BODY(std::int64_t offset) {
    Pack<W> inputs[kTaps];
    GYRUS_UNROLL for (int tap = 0; tap < kTaps; ++tap) inputs[tap] = portable::load<W>(x[tap] + offset);
    GYRUS_UNROLL for (int i = 0; i < kTaps * W / 2; ++i)
        multiply_add(T(), tile[i % kTaps][i / kTaps], inputs[i % kTaps], dy + offset + i / kTaps);
  });
  GYRUS_UNROLL for (int i = 0; i < kTaps * W / 2; ++i)
      portable::store(place(i % kTaps, i / kTaps), tile[i % kTaps][i / kTaps]);
}

// An image's few channels would leave most of such a vector empty. So here the vector is one of filters, and
// it meets one input at up to nine taps.
template <class T, int W>
GYRUS_HD void add_one_input(Positions positions, const std::array<const float*, 9> x, int taps,
                            const float* dy, float* sums) {
  TileSums<W, 9, 1> tile;
  positions.for_each<W>([&] GYRUS_BODY(std::int64_t offset) {
    const Pack<W> filters = portable::load<W>(dy + offset);
    GYRUS_UNROLL for (int tap = 0; tap < 9; ++tap)
        multiply_add(T(), tile.sums[tap], filters, x[tap] + offset);
  });
  float totals[9 * W];
  tile.store(totals, 0);
  for (int i = 0; i < taps * W; ++i) sums[i / W * kTapStep + i % W * kMostChannels] += totals[i];
}

template <class T>
class SlabWeightGradient {
 public:
  SlabWeightGradient(const Call& call, int threads)
      : x_(call.inputs[0]),
        dy_(call.inputs[1]),
        weights_(call.outputs[0].shape),
        norm_(call.fused),
        layout_(as_convolution(call).value()),
        dy_layout_(layout_.of_target()),
        threads_(threads),
        input_shares_(divide_up(weights_.c, kMostChannels)),
        shares_(input_shares_ * divide_up(weights_.n, kMostChannels)),
        rows_(divide_up(layout_.slabs(), kPerWord<T>) * layout_.row.side),
        block_rows_(choose_block_rows()),
        x_planes_(Planes::of<T>(layout_, block_rows_, std::min(weights_.c, kMostChannels), true)),
        dy_planes_(Planes::of<T>(dy_layout_, block_rows_, std::min(weights_.n, kMostChannels), true)),
        partials_{call.outputs[0].as<T>(), static_cast<float*>(call.workspace), weights_.size(),
                  count_parts()} {}

  std::size_t workspace_bytes() const {
    return (partials_.workspace_size() + scratch().size()) * sizeof(float);
  }

  void run(const Call&) const {
    Tasks tasks(partials_.parts * shares_, threads_);
#pragma omp parallel num_threads(threads_)
    {
      float* const own = scratch().own(partials_.workspace + partials_.workspace_size());
      tasks.share([&](int task) { sum_part(task / shares_, task % shares_, own); });
      partials_.add_up();
    }
  }

 private:
  static constexpr int kMostPlaneBytes = 288 << 10;
  static constexpr int kWantedTasks = 32, kLeastColumns = 256;  // of a part

  int choose_block_rows() const {
    const auto channels = [](int all) { return round_up(std::min(all, kMostChannels), kWidestVector); };
    const int words = layout_.planes() * channels(weights_.c) + dy_layout_.planes() * channels(weights_.n);
    return rows_per_block(layout_.row.side, layout_.length, kMostPlaneBytes / int{sizeof(float)} / words);
  }
  int count_parts() const {
    const int most = std::min(rows_, divide_up(kWantedTasks, shares_));
    return static_cast<int>(
        std::bit_floor<unsigned>(std::clamp(rows_ * layout_.column.side / kLeastColumns, 1, most)));
  }
  int sums_size() const { return layout_.taps() * kTapStep; }
  ThreadScratch scratch() const { return {x_planes_.size() + dy_planes_.size() + sums_size(), threads_}; }

  static bool are_few(int inputs) { return 2 * inputs <= lanes<T>(); }

  // For the next block, during one of so many rows and channels.
  Prefetcher prefetcher(Block next, int rows, int inputs, int filters) const {
    Prefetcher prefetch;
    for (int i = 0; i < kPerWord<T>; ++i, ++next.slab) {
      // Of a wide tensor, most of what came would be other tasks' channels.
      if (x_.pitch <= 2 * kMostChannels) prefetch.add_source(layout_, x_, next);
      if (dy_.pitch <= 2 * kMostChannels) prefetch.add_source(dy_layout_, dy_, next);
    }
    const int tiles = are_few(inputs) ? inputs : layout_.row.tap_count * divide_up(inputs, lanes<T>());
    prefetch.spread_over(rows * layout_.slab_taps() * tiles *
                         divide_up(filters, lanes<T>() / (are_few(inputs) ? 1 : 2)));
    return prefetch;
  }

  void sum_part(int part, int share, float* memory) const {
    const int first_input = share % input_shares_ * kMostChannels,
              first_filter = share / input_shares_ * kMostChannels;
    const Source x{x_, norm_, first_input, std::min(kMostChannels, weights_.c - first_input)};
    const Source dy{dy_, {}, first_filter, std::min(kMostChannels, weights_.n - first_filter)};
    float *const x_planes = memory, *const dy_planes = x_planes + x_planes_.size();
    float* const sums = dy_planes + dy_planes_.size();
    for (int tap = 0; tap < layout_.taps(); ++tap)
      std::fill_n(sums + tap * kTapStep, round_up(dy.channels, kWidestVector) * kMostChannels, 0.0F);

    const auto first_row = [&](int index) {
      return static_cast<int>(std::int64_t{rows_} * index / partials_.parts);
    };
    const int side = layout_.row.side, end = first_row(part + 1);
    const auto block_at = [&](int row, int limit) {
      return Block{row / side * kPerWord<T>, row % side,
                   std::min({block_rows_, limit - row, side - row % side})};
    };
    for (int row = first_row(part); row < end;) {
      const Block block = block_at(row, end);
      row += block.rows;
      fill_planes(layout_, x, block, x_planes_, x_planes);
      fill_planes(dy_layout_, dy, block, dy_planes_, dy_planes);
      Prefetcher prefetch = prefetcher(block_at(row, row + block_rows_), block.rows, x.channels, dy.channels);
      const Positions positions{block.rows, layout_.column.side, layout_.length, prefetch};
      for (int z = 0; z < layout_.slab_taps(); ++z) {
        const float* const dy_plane =
            dy_planes + dy_planes_.offset(layout_.slab_sum(z), 0, dy_layout_.first_column(0, 0));
        const Operands operands{positions, z, x_planes, dy_plane, x.channels, dy.channels, sums};
        are_few(x.channels) ? add_few_inputs(operands) : add_tiles(operands);
      }
    }
    with_best_vectors<T>([&] GYRUS_BODY(auto width) { this->write<width>(part, x, dy, sums); });
  }

  // Of one tap across the slab.
  struct Operands {
    Positions positions;
    int slab_tap;
    const float *x, *dy;
    int inputs, filters;
    float* sums;
  };

  const float* x_for(const Operands& of, int row_tap, int column_tap, int strip) const {
    return of.x + x_planes_.offset(layout_.plane(of.slab_tap, row_tap, column_tap), strip,
                                   layout_.first_column(row_tap, column_tap));
  }

  void add_tiles(const Operands& of) const {
    const int width = lanes<T>(), taps = layout_.column.tap_count;
    for (int input = 0; input < of.inputs; input += width) {
      for (int y = 0; y < layout_.row.tap_count; ++y) {
        std::array<const float*, 3> x{};
        for (int tap = 0; tap < taps; ++tap) x[tap] = x_for(of, y, tap, input / width);
        for (int filter = 0; filter < of.filters; filter += width / 2) {
          const float* const dy = of.dy + dy_planes_.offset(0, filter / width, 0) + filter % width;
          float* const sums =
              of.sums + layout_.tap(of.slab_tap, y, 0) * kTapStep + filter * kMostChannels + input;
          const auto run = [&]<int kTaps>(Width<kTaps>) {
            with_best_vectors<T>(
                [&] GYRUS_BODY(auto vector) { add_tile<T, vector, kTaps>(of.positions, x, dy, sums); });
          };
          taps == 3 ? run(Width<3>()) : taps == 2 ? run(Width<2>()) : run(Width<1>());
        }
      }
    }
  }

  void add_few_inputs(const Operands& of) const {
    const int width = lanes<T>(), across = layout_.column.tap_count, taps = layout_.row.tap_count * across;
    for (int input = 0; input < of.inputs; ++input) {
      std::array<const float*, 9> x{};
      for (int i = 0; i < 9; ++i) x[i] = x_for(of, i % taps / across, i % across, 0) + input;
      for (int filter = 0; filter < of.filters; filter += width) {
        const float* const dy = of.dy + dy_planes_.offset(0, filter / width, 0);
        float* const sums =
            of.sums + layout_.tap(of.slab_tap, 0, 0) * kTapStep + filter * kMostChannels + input;
        with_best_vectors<T>(
            [&] GYRUS_BODY(auto vector) { add_one_input<T, vector>(of.positions, x, taps, dy, sums); });
      }
    }
  }

  // From a task's sums to its part of the gradient, through Winograd's G' if the planes were transformed.
  template <int W>
  GYRUS_HD void write(int part, const Source& x, const Source& dy, const float* sums) const {
    const int across = layout_.column.tap_count, in_slab = layout_.tap(1, 0, 0),
              slab_taps = layout_.slab.tap_count;
    for (int tap = 0; tap < in_slab; ++tap) {
      std::int64_t starts[3];
      for (int z = 0; z < slab_taps; ++z) {
        const std::int64_t pixel =
            layout_.weight_pixel(weights_, dy.first_channel, z, tap / across, tap % across);
        starts[z] = pixel * weights_.c + x.first_channel;
      }
      for (int filter = 0; filter < dy.channels; ++filter) {
        const std::int64_t skipped = std::int64_t{filter} * weights_.positions() * weights_.c;
        for (int input = 0; input < x.channels; input += W) {
          const auto sum = [&] GYRUS_BODY(int z) {
            return portable::load<W>(sums + (z * in_slab + tap) * kTapStep + filter * kMostChannels + input);
          };
          const auto set = [&] GYRUS_BODY(int z, const Pack<W>& values) {
            partials_.set(part, starts[z] + skipped + input, values, std::min(W, x.channels - input));
          };
          if (layout_.is_winograd()) {
            const auto taps = winograd_1d::transform_filter_gradient<Pack<W>>(
                {sum(0), sum(1), sum(2), sum(3), sum(4), sum(5)});
            GYRUS_UNROLL for (int z = 0; z < 3; ++z) set(z, taps[z]);
          } else {
            for (int z = 0; z < slab_taps; ++z) set(z, sum(z));
          }
        }
      }
    }
  }

  Operand x_, dy_;
  Shape weights_;
  InputNorm norm_;
  Layout layout_, dy_layout_;
  int threads_;
  int input_shares_, shares_;  // into which tasks divide the inputs, and the whole gradient
  int rows_, block_rows_;      // of all the slabs or pairs of slabs, and of a block
  Planes x_planes_, dy_planes_;
  PartialSums<T> partials_;
};

bool accepts(const Call& call) { return writes_plain_weights(call) && suits(call); }

Kernel prepare(const Call& call, Context&) {
  return with_type_of(call, [&]<class T>() { return kernel_of<SlabWeightGradient<T>>(call); });
}

const bool registered = add(op::ConvWeightGradient::kName, accepts, prepare) &&
                        add(op::LinearWeightGradient::kName, accepts, prepare);

}  // namespace
}  // namespace gyrus::cpu::slabs
