// The forward pass and the data gradient. A thread takes a group of columns through all three steps while
// they are in its cache: transform the source, multiply at each of the six points, and transform back into a
// sink.
#ifdef __x86_64__

#include <omp.h>

#include "kernels/cpu/conv/bands/filters.h"
#include "kernels/cpu/conv/sinks.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/precision.h"

namespace gyrus::cpu::bands {
namespace {

// Neighbouring columns of one band, at some of their channels, and where their points go.
struct ColumnRun {
  RowStarts<kPoints> rows;
  std::int64_t offset, pitch;  // of the first column in those rows, and to the next
  int columns, channels;
  float* target;
  std::int64_t point_step;

  // Up to 16 channels, each through `map`.
  template <class Map>
  GYRUS_HD void transform(const Map& map) const {
    for (int i = 0; i < columns; ++i) {
      const auto points = transform_input(read_column(rows, offset + i * pitch, channels, map));
      GYRUS_UNROLL for (int point = 0; point < kPoints; ++point) portable::store(
          reinterpret_cast<BFloat16*>(target + i * kLanes + point * point_step), points[point]);
    }
  }

  // Up to 32, as the even channels and the odd ones, which takes no shuffle.
  template <class Map>
  GYRUS_HD void transform(const Map& even_map, const Map& odd_map) const {
    for (int i = 0; i < columns; ++i) {
      Vectors<kPoints> even, odd;
      GYRUS_UNROLL for (int y = 0; y < kPoints; ++y) {
        even[y] = odd[y] = 0;
        if (rows[y] == nullptr) continue;
        const Vector words = load_words<kLanes>(rows[y] + offset + i * pitch, channels);
        even[y] = even_map(half_of<false>(words));
        odd[y] = odd_map(half_of<true>(words));
      }
      const auto even_points = transform_input(even), odd_points = transform_input(odd);
      GYRUS_UNROLL for (int point = 0; point < kPoints; ++point) portable::store(
          target + i * kLanes + point * point_step, pair_up(even_points[point], odd_points[point]));
    }
  }
};

template <class Sink>
class BandConvolution {
 public:
  BandConvolution(const Call& call, int threads)
      : BandConvolution(call, as_convolution(call).value(), threads) {}

  std::size_t workspace_bytes() const {
    return (sink_.size() + filters_.spectrum().size() + scratch().size()) * sizeof(float);
  }

  void run(const Call& call) const {
    Tasks parts(parts_, threads_);
#pragma omp parallel num_threads(threads_)
    {
#pragma omp for schedule(static)
      for (int channel = 0; channel < layout_.output.c; channel += kLanes)
        with_bf16_vectors([filters = filters_, channel] GYRUS_BODY(auto) { filters.transform(channel); });
      float* const own = scratch().own(filters_.spectrum().data + filters_.spectrum().size());
      parts.share([&](int part) {
        with_bf16_vectors([*this, part, own] GYRUS_BODY(auto) { this->convolve_part(part, own); });
      });
      sink_.finish();
    }
    sink_.run_second_pass(call);
  }

 private:
  static constexpr int kGroup = 4 * kChunk;  // columns, at most
  static constexpr int kMostParts = 64;

  // The pixels that a chunk's columns stand for.
  struct Outputs {
    int count = 0;
    int pixels[kHeight * kChunk];
    int rows[kChunk];  // that each column has in the image
  };

  BandConvolution(const Call& call, const ConvCall& conv, int threads)
      : source_(conv.source()),
        norm_(call.fused),
        layout_(conv),
        threads_(threads),
        columns_(layout_.columns(layout_.count)),
        chunks_(divide_up(columns_, kChunk)),
        // An even number, so that two cores get equal shares, and none empty.
        parts_(std::min({round_up(divide_up(columns_, kGroup), 2), chunks_, kMostParts})),
        sink_(call, parts_),
        filters_(conv, static_cast<float*>(call.workspace) + sink_.size()),
        // Filters that do not fit a core's L2 cache are read once for a whole group.
        span_(filters_.spectrum().size() * sizeof(float) <= 512 << 10 ? kChunk : kGroup) {}

  GYRUS_HD Spectrum inputs(float* memory) const {
    return {memory, (kGroup + layout_.halo()) | 1, filters_.words()};
  }
  GYRUS_HD Spectrum sums(float* memory) const { return {memory, span_, 2 * kLanes}; }
  ThreadScratch scratch() const { return {inputs(nullptr).size() + sums(nullptr).size(), threads_}; }
  GYRUS_HD int first_chunk(int part) const { return static_cast<int>(std::int64_t{chunks_} * part / parts_); }

  GYRUS_HD void convolve_part(int part, float* memory) const {
    const Spectrum in = inputs(memory), out = sums(memory + in.size());
    const int begin = first_chunk(part) * kChunk, end = first_chunk(part + 1) * kChunk;
    const int targets = layout_.output.c;
    for (int first = begin; first < end; first += kGroup) {
      const int columns = std::min(kGroup, end - first);
      transform_source(first, columns + layout_.halo(), in);
      RowLookahead ahead(source_, 0, source_.shape.c);
      plan_lookahead(first + columns, ahead);
      ahead.spread_over(kPoints * columns / kChunk * divide_up(targets, 2 * kLanes));

      for (int start = 0; start < columns; start += span_) {
        const int chunks = std::min(span_, columns - start) / kChunk;
        Outputs outputs[kGroup / kChunk];
        for (int i = 0; i < chunks; ++i) find_outputs(first + start + i * kChunk, outputs[i]);
        for (int channel = 0; channel < targets; channel += 2 * kLanes) {
          const int channels = std::min(2 * kLanes, targets - channel);
          for (int point = 0; point < kPoints; ++point) {
            for (int i = 0; i < chunks; ++i) {
              ahead();
              const int sixth = divide_up(outputs[i].count, kPoints),
                        done = std::min(point * sixth, outputs[i].count);
              sink_.expect(std::span(outputs[i].pixels + done, std::min(sixth, outputs[i].count - done)),
                           channel, channels);
              multiply_chunk(in[point], start + i * kChunk, filters_.spectrum()[point], channel, out[point],
                             i * kChunk);
            }
          }
          for (int i = 0; i < chunks; ++i) {
            const bool starts_part = first + start + i * kChunk == begin;
            write_chunk(out, i * kChunk, outputs[i], {part, starts_part, channel, channels});
          }
        }
      }
    }
  }

  GYRUS_HD void transform_source(int first, int columns, const Spectrum& in) const {
    layout_.for_each_run(
        first, columns, layout_.margin.w, source_.shape.w,
        [&] GYRUS_BODY(int band, int x, int run, int done, bool is_inside) {
          const auto rows = is_inside ? layout_.source_rows(source_, band) : RowStarts<kPoints>{};
          // A row of a strip holds 32 channels.
          for (int channel = 0; channel < source_.shape.c; channel += 2 * kLanes) {
            const ColumnRun columns_of_run{.rows = rows,
                                           .offset = x * std::int64_t{source_.pitch} + channel,
                                           .pitch = source_.pitch,
                                           .columns = run,
                                           .channels = std::min(source_.shape.c - channel, 2 * kLanes),
                                           .target = in[0].at<kLanes>(done, channel / 2),
                                           .point_step = in.point_size()};
            if (columns_of_run.channels > kLanes) {
              transform_32(columns_of_run, channel);
            } else {
              for_each_normalised_vector(
                  channel, columns_of_run.channels, norm_,
                  [&] GYRUS_BODY(int, int, const auto& map) { columns_of_run.transform(map); });
            }
          }
        });
  }

  GYRUS_HD void transform_32(const ColumnRun& run, int channel) const {
    if (!norm_) return run.transform(std::identity(), std::identity());
    const auto low = norm_.at<kLanes, BFloat16>(channel),
               high = norm_.at<kLanes, BFloat16>(channel + kLanes, run.channels - kLanes);
    run.transform(ScaleShiftRelu<kLanes>{every_other<false>(low.slope, high.slope),
                                         every_other<false>(low.offset, high.offset)},
                  ScaleShiftRelu<kLanes>{every_other<true>(low.slope, high.slope),
                                         every_other<true>(low.offset, high.offset)});
  }

  GYRUS_HD void plan_lookahead(int first, RowLookahead& ahead) const {
    layout_.for_each_run(first + layout_.halo(), kGroup, layout_.margin.w, source_.shape.w,
                         [&] GYRUS_BODY(int band, int x, int run, int, bool is_inside) {
                           if (is_inside) ahead.add(layout_.source_rows(source_, band), x, run);
                         });
  }

  GYRUS_HD void find_outputs(int first, Outputs& outputs) const {
    const Shape shape = layout_.output;
    const int gap = layout_.dilation.h;
    int count = 0;
    layout_.for_each_run(
        first, kChunk, 0, shape.w, [&] GYRUS_BODY(int index, int x, int run, int done, bool is_inside) {
          const Band band = layout_[index];
          const int rows =
              is_inside && index < layout_.count ? std::min(kHeight, divide_up(shape.h - band.y, gap)) : 0;
          const int top = (band.slice * shape.h + band.y) * shape.w + x;
          for (int i = 0; i < run; ++i, count += rows) {
            outputs.rows[done + i] = rows;
            GYRUS_UNROLL for (int y = 0; y < kHeight; ++y) outputs.pixels[count + y] =
                top + y * gap * shape.w + i;
          }
        });
    outputs.count = count;
  }

  // One point's products for a chunk of columns and up to 32 targets. A tile has 24 sums, in registers.
  GYRUS_HD void multiply_chunk(Strips in, int column, Strips filters, int channel, Strips out,
                               int out_row) const {
    const auto multiply = [&]<class Arithmetic, int kStrips> GYRUS_BODY(Arithmetic, Width<kStrips>) {
      constexpr int kRows = kChunk / kStrips, kStep = std::is_same_v<Arithmetic, TwoWords> ? 2 : 1;
      for (int row = 0; row < kChunk; row += kRows) {
        TileSums<kLanes, kRows, kStrips> tile;
        const float* vectors = filters.at<kLanes>(0, channel);
        for (int word = 0; word < in.channels; word += kLanes) {
          const int steps = std::min(kLanes, in.channels - word) / kStep;
          for (int tap = 0; tap < kTaps; ++tap, vectors += steps * kLanes) {
            const float* const scalars = in.at<kLanes>(column + row + tap * layout_.dilation.w, word);
            tile.template add<Arithmetic, kLanes, kStep>(scalars, vectors, filters.rows * kLanes, steps);
          }
        }
        tile.store(out.at<kLanes>(out_row + row, 0), out.rows * kLanes);
      }
    };
    if (filters_.is_narrow()) return multiply(TwoWords(), Width<1>());
    if (filters.channels - channel <= kLanes) return multiply(BFloat16(), Width<1>());
    multiply(BFloat16(), Width<2>());
  }

  GYRUS_HD void write_chunk(const Spectrum& out, int first_row, const Outputs& outputs,
                            ResultStrip both) const {
    const std::int64_t point_step = out.point_size();
    const bool is_narrow = filters_.is_narrow();
    for (int offset = 0; offset < both.count; offset += kLanes) {
      alignas(64) float values[kHeight * kChunk * kLanes];
      float* next = values;
      for (int column = 0; column < kChunk; next += outputs.rows[column++] * kLanes) {
        const float* const source = out[0].at<kLanes>(first_row + column, offset);
        Vectors<kPoints> points;
        GYRUS_UNROLL for (int point = 0; point < kPoints; ++point) points[point] =
            portable::load<kLanes>(source + point * point_step);
        const auto rows = transform_output(points);
        GYRUS_UNROLL for (int y = 0; y < kHeight; ++y) portable::store(
            next + y * kLanes,
            is_narrow ? every_other<false>(rows[y], rows[y]) + every_other<true>(rows[y], rows[y]) : rows[y]);
      }
      const ResultStrip strip{both.part,
                              both.starts_part,
                              both.channel + offset,
                              std::min(kLanes, both.count - offset),
                              std::span(outputs.pixels, outputs.count),
                              values};
      with_bf16_vectors([&] GYRUS_BODY(auto) { sink_.template write<kLanes>(strip); });
    }
  }

  Tensor source_;
  InputNorm norm_;
  Layout layout_;
  int threads_;
  int columns_, chunks_, parts_;
  Sink sink_;
  Filters filters_;
  int span_;  // the columns that are multiplied before any is written
};

bool accepts(const Call& call) {
  if (call.op == op::ConvNormGradient::kName && (call.fused.bias || call.fused.has_activation()))
    return false;
  return suits(as_convolution(call).value()) && !(call.fused.output_moments && call.has_epilogue()) &&
         !is_left_to_matrix_tiles(call);
}

template <class Sink>
bool add(std::string_view op) {
  const auto prepare = [](const Call& call, Context&) { return kernel_of<BandConvolution<Sink>>(call); };
  return add_for_bf16({.op = op,
                       .name = "bands",
                       .accepts = accepts,
                       .prepare = prepare,
                       .priority = 2,
                       .normalises = op == op::Conv::kName,
                       .is_3d = true});
}

const bool registered = add<OutputSink<BFloat16>>(op::Conv::kName) &&
                        add<OutputSink<BFloat16>>(op::ConvDataGradient::kName) &&
                        add<NormGradientSink<BFloat16>>(op::ConvNormGradient::kName);

}  // namespace
}  // namespace gyrus::cpu::bands

#endif
