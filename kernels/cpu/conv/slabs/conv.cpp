// The forward pass and the data gradient. A task fills the planes of one block. Then, for each strip of the
// target's channels and each tile of columns, it sums the taps in registers and hands the results to a sink.
#include <omp.h>

#include <span>

#include "kernels/cpu/conv/sinks.h"
#include "kernels/cpu/conv/slabs/filters.h"
#include "kernels/cpu/conv/slabs/prefetch.h"
#include "kernels/cpu/precision.h"

namespace gyrus::cpu::slabs {
namespace {

constexpr int kWidestTile = 3 * kTallestTile;  // columns

// Where one tap starts, in the planes and in a strip of the filters.
struct Term {
  int plane_offset, filter_offset;
};

// sums[column] = the sum over terms, words and kTaps neighbouring taps of planes[column + tap] * filters[tap]
struct Product {
  std::span<const Term> terms;
  const float *planes, *filters;
  int words, strip_step, tap_step;
  float* sums;
  Prefetcher& prefetch;

  template <class T, int W, int kColumns, int kTaps>
  GYRUS_HD void run() const {
    constexpr int kColumnWords = W / kPerWord<T>;
    TileSums<W, kColumns, 1> tile;
    for (const Term term : terms) {
      prefetch();
      const float *strip = planes + term.plane_offset, *vectors = filters + term.filter_offset;
      for (int left_over = words; left_over > 0; left_over -= kColumnWords, strip += strip_step) {
        const float* const end = strip + std::min(left_over, kColumnWords);
        for (const float* scalars = strip; scalars != end; ++scalars, vectors += W) {
          Pack<W> taps[kTaps];
          GYRUS_UNROLL for (int tap = 0; tap < kTaps; ++tap) taps[tap] =
              portable::load<W>(vectors + tap * tap_step);
          // One load of a source word serves all the taps. Taking every third word means that no sum is
          // added to twice in a row, which would wait for the first addition to finish.
          GYRUS_UNROLL for (int first = 0; first < kTaps; ++first) {
            GYRUS_UNROLL for (int source = first; source < kColumns + kTaps - 1; source += kTaps) {
              GYRUS_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
                if (source - tap >= 0 && source - tap < kColumns)
                  multiply_add(T(), tile.sums[source - tap], taps[tap], scalars + source * kColumnWords);
              }
            }
          }
        }
      }
    }
    tile.store(sums, 0);
  }
};

// A tile has two or three units of columns. Three nearly fill the registers: 32 with AVX-512, and
// otherwise 16.
constexpr int tile_unit(int lanes) { return lanes == kWidestVector ? 8 : 4; }

template <class T>
void multiply(const Product& product, int units, bool has_three_taps) {
  const auto run = [&]<int kUnits, int kTaps>(Width<kUnits>, Width<kTaps>) {
    with_best_vectors<T>(
        [&product] GYRUS_BODY(auto width) { product.run<T, width, kUnits * tile_unit(width), kTaps>(); });
  };
  if (has_three_taps) return units == 3 ? run(Width<3>(), Width<3>()) : run(Width<2>(), Width<3>());
  units == 3 ? run(Width<3>(), Width<1>()) : run(Width<2>(), Width<1>());
}

template <class T, class Sink>
class SlabConvolution {
 public:
  SlabConvolution(const Call& call, int threads)
      : SlabConvolution(call, as_convolution(call).value(), threads) {}

  std::size_t workspace_bytes() const {
    return (sink_.size() + filters_.size() + scratch().size()) * sizeof(float);
  }

  void run(const Call& call) const {
    // Where blocks are too few to keep the threads busy, several tasks share one, each with some strips.
    const int strips = filters_.strips(), shares = std::min(divide_up(2 * threads_, blocks()), strips);
    Tasks tasks(shares * blocks(), threads_);
#pragma omp parallel num_threads(threads_)
    {
#pragma omp for collapse(3) schedule(static)
      for (int strip = 0; strip < strips; ++strip) {
        for (int y = 0; y < layout_.row.tap_count; ++y) {
          for (int x = 0; x < layout_.column.tap_count; ++x)
            with_best_vectors<T>([&] GYRUS_BODY(auto width) { filters_.template pack<width>(strip, y, x); });
        }
      }
      float* const own = scratch().own(filters_.at(0, 0) + filters_.size());
      tasks.share([&](int task) {
        const int share = task / blocks(), part = task % blocks();
        const int first = strips * share / shares, end = strips * (share + 1) / shares;
        fill_planes(layout_, source_, block(part), planes_, own);
        Prefetcher prefetch = prefetcher(call, block(part + 1), end - first);
        for (int strip = first; strip < end; ++strip)
          convolve_strip({part, block(part), strip, own, prefetch});
      });
      sink_.finish();
    }
    sink_.run_second_pass(call);
  }

 private:
  static constexpr int kMostColumns = 420, kMostPlaneBytes = 320 << 10;  // of a block
  static constexpr int kMostSums = 4 * kPoints, kMostTerms = 9 * kPoints;

  // Some columns of a block, at one phase of the target's rows and columns. Only the data gradient of a
  // strided convolution has more than one.
  struct Tile {
    int row, column, columns;  // from the start of the block
    int row_phase, column_phase;
  };

  // One strip of the target's channels, in one block.
  struct Job {
    int part;
    Block block;
    int strip;
    const float* planes;
    Prefetcher& prefetch;
  };

  // A tile's sums, as (slab_sums, column, lane).
  using Sums = float[kPoints][kWidestTile * kWidestVector];

  SlabConvolution(const Call& call, const ConvCall& conv, int threads)
      : source_{conv.source(), InputNorm(call.fused), 0, conv.source().shape.c},
        layout_(conv),
        target_(layout_.volume(conv.target().shape)),
        target_channels_(conv.target().shape.c),
        threads_(threads),
        block_rows_(choose_block_rows()),
        blocks_in_slab_(divide_up(layout_.row.side, block_rows_)),
        planes_(Planes::of<T>(layout_, block_rows_, source_.channels, false)),
        sink_(call, blocks()),
        filters_(conv, layout_, static_cast<float*>(call.workspace) + sink_.size()) {
    list_terms();
  }

  int choose_block_rows() const {
    const int column_bytes = layout_.planes() * round_up(source_.channels, kWidestVector) * int{sizeof(T)};
    return rows_per_block(layout_.row.side, layout_.length,
                          std::min(kMostColumns, kMostPlaneBytes / column_bytes));
  }
  int blocks() const { return layout_.slabs() * blocks_in_slab_; }
  Block block(int index) const {
    const int first_row = index % blocks_in_slab_ * block_rows_;
    return {index / blocks_in_slab_, first_row, std::min(block_rows_, layout_.row.side - first_row)};
  }
  ThreadScratch scratch() const { return {planes_.size(), threads_}; }

  Prefetcher prefetcher(const Call& call, Block next, int strips) const {
    Prefetcher prefetch;
    prefetch.add_source(layout_, source_.tensor, next);
    prefetch.add_target(layout_, call.outputs[0], next);
    if (call.fused.addend.data != call.outputs[0].data) prefetch.add_target(layout_, call.fused.addend, next);
    if (call.op == op::ConvNormGradient::kName) {
      prefetch.add_target(layout_, call.inputs[op::NormGradient::kX], next);
      prefetch.add_target(layout_, call.inputs[op::ConvNormGradient::kConvAddend], next);
    }
    const int tiles = divide_up(block_rows_ * layout_.column.side, 3 * tile_unit(lanes<T>()));
    prefetch.spread_over(strips * tiles * first_terms_[sum_index(layout_.row.target_step, 0, 0)]);
    return prefetch;
  }

  int sum_index(int row_phase, int column_phase, int slab_sum) const {
    return (row_phase * layout_.column.target_step + column_phase) * layout_.slab_sums() + slab_sum;
  }

  // Sorts the taps by the sum that they add to. Three neighbours in a row are one term.
  void list_terms() {
    const Axis &row = layout_.row, &column = layout_.column;
    int count = 0;
    for (int sum = 0; sum < sum_index(row.target_step, 0, 0); ++sum) {
      for (int z = 0; z < layout_.slab_taps(); ++z) {
        for (int y = 0; y < row.tap_count; ++y) {
          for (int x = 0; x < (column.is_three_neighbours() ? 1 : column.tap_count); ++x) {
            if (sum_index(row.taps[y].target, column.taps[x].target, layout_.slab_sum(z)) != sum) continue;
            terms_[count++] = {planes_.offset(layout_.plane(z, y, x), 0, layout_.first_column(y, x)),
                               layout_.tap(z, y, x) * filters_.tap_step()};
          }
        }
      }
      first_terms_[sum + 1] = count;
    }
  }

  void convolve_strip(const Job& job) const {
    const int unit = tile_unit(lanes<T>()), side = layout_.column.side, length = layout_.length;
    // Rows that whole tiles fill are taken one by one. Otherwise tiles run on through the padding.
    const bool is_by_row = length > side && side % unit == 0 && side > unit;
    const int columns = is_by_row ? side : (job.block.rows - 1) * length + side;
    for (int row = 0; row < (is_by_row ? job.block.rows : 1); ++row) {
      for (int first = 0; first < columns;) {
        const int left_over = divide_up(columns - first, unit),
                  units = left_over <= 2 || left_over == 4 ? 2 : 3;
        Tile tile{row + first / length, first % length, units * unit};
        for (tile.row_phase = 0; tile.row_phase < layout_.row.target_step; ++tile.row_phase) {
          for (tile.column_phase = 0; tile.column_phase < layout_.column.target_step; ++tile.column_phase)
            convolve_tile(job, tile);
        }
        first += tile.columns;
      }
    }
  }

  void convolve_tile(const Job& job, const Tile& tile) const {
    const int width = lanes<T>(), channel = job.strip * width;
    alignas(64) Sums sums;
    for (int i = 0; i < layout_.slab_sums(); ++i) {
      const int sum = sum_index(tile.row_phase, tile.column_phase, i);
      multiply<T>({.terms = std::span(terms_ + first_terms_[sum], terms_ + first_terms_[sum + 1]),
                   .planes = job.planes + planes_.offset(0, 0, tile.row * layout_.length + tile.column),
                   .filters = filters_.at(job.strip, 0),
                   .words = filters_.words(),
                   .strip_step = planes_.strip_step(),
                   .tap_step = filters_.tap_step(),
                   .sums = sums[i],
                   .prefetch = job.prefetch},
                  tile.columns / tile_unit(width), layout_.column.is_three_neighbours());
    }
    const auto write = [&] GYRUS_BODY(auto vector) {
      int pixels[kOutputs * kWidestTile];
      alignas(64) float values[kOutputs * kWidestTile * vector];
      const int count = this->list_results<vector>(job.block, tile, sums, pixels, values);
      const bool starts_part = tile.row + tile.column + tile.row_phase + tile.column_phase == 0;
      sink_.template write<vector>({job.part, starts_part, channel,
                                    std::min(width, target_channels_ - channel), std::span(pixels, count),
                                    values});
    };
    with_best_vectors<T>([&write] GYRUS_BODY(auto vector) { write(vector); });
  }

  // Turns a tile's sums into a list of the target's pixels and their values, without the padding. Returns how
  // many.
  template <int W>
  GYRUS_HD int list_results(Block own, const Tile& tile, const Sums& sums, int* pixels, float* values) const {
    using FourPixels = portable::Lanes<kOutputs, int>::Type;
    const Axis& slab = layout_.slab;
    const int sample = own.slab / slab.side, first_slice = own.slab % slab.side * slab.target_step;
    const int slices = std::min(slab.target_step, target_.slices - first_slice),
              step = layout_.column.target_step;
    const int row_columns = (target_.columns - tile.column_phase + step - 1) >> (step - 1);
    const bool is_winograd = layout_.is_winograd();
    int count = 0;
    // `start` is the tile's column at which a row begins.
    for (int row = tile.row, start = -tile.column; start < tile.columns && row < own.rows;
         ++row, start += layout_.length) {
      const int y = (own.first_row + row) * layout_.row.target_step + tile.row_phase,
                first = std::max(start, 0);
      if (y >= target_.rows) break;
      FourPixels four = FourPixels{0, 1, 2, 3} * target_.slice_step + target_.pixel(sample, first_slice, y) +
                        (first - start) * step + tile.column_phase;
      for (int column = first, end = std::min(start + row_columns, tile.columns); column < end; ++column) {
        const auto sum = [&] GYRUS_BODY(int i) { return portable::load<W>(sums[i] + column * W); };
        if (is_winograd) {
          const auto results =
              winograd_1d::transform_output<Pack<W>>({sum(0), sum(1), sum(2), sum(3), sum(4), sum(5)});
          GYRUS_UNROLL for (int z = 0; z < kOutputs; ++z)
              portable::store(values + (count + z) * W, results[z]);
        } else {
          portable::store(values + count * W, sum(0));
          if (slices == 2) portable::store(values + (count + 1) * W, sum(1));
        }
        __builtin_memcpy(pixels + count, &four, sizeof four);
        four += step;
        count += slices;
      }
    }
    return count;
  }

  Source source_;
  Layout layout_;
  Volume target_;
  int target_channels_, threads_;
  int block_rows_, blocks_in_slab_;
  Planes planes_;
  Sink sink_;
  Filters<T> filters_;
  Term terms_[kMostTerms]{};
  int first_terms_[kMostSums + 1]{};  // by sum
};

bool accepts(const Call& call) {
  if (call.op == op::ConvNormGradient::kName && (call.fused.bias || call.fused.has_activation()))
    return false;
  return suits(call) && !(call.fused.output_moments && call.has_epilogue()) && !is_left_to_matrix_tiles(call);
}

template <template <class> class Sink>
Kernel prepare(const Call& call, Context&) {
  return with_type_of(call, [&]<class T>() { return kernel_of<SlabConvolution<T, Sink<T>>>(call); });
}

const bool registered = add(op::Conv::kName, accepts, prepare<OutputSink>) &&
                        add(op::Linear::kName, accepts, prepare<OutputSink>) &&
                        add(op::ConvDataGradient::kName, accepts, prepare<OutputSink>) &&
                        add(op::LinearDataGradient::kName, accepts, prepare<OutputSink>) &&
                        add(op::ConvNormGradient::kName, accepts, prepare<NormGradientSink>);

}  // namespace
}  // namespace gyrus::cpu::slabs
