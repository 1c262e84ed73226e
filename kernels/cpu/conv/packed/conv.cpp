// Linear layers and convolutions, and the data gradient of the 1x1 ones, as a matrix product on patches. A
// block of patches is normalised while it is copied, and the statistics of a tile of results are summed while
// it is written, so neither takes a pass over memory of its own.
#include <omp.h>

#include "kernels/cpu/conv/packed/patches.h"
#include "kernels/cpu/conv/sinks.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/precision.h"

namespace gyrus::cpu {
namespace {

using portable::View;

template <class T, class Sink>
class PatchProduct {
 public:
  PatchProduct(const Call& call, int threads) : PatchProduct(call, as_convolution(call).value(), threads) {}

  std::size_t workspace_bytes() const {
    return (sink_.size() + right_.size() + scratch().size()) * sizeof(float);
  }

  void run(const Call& call) const {
    Tasks parts(parts_, threads_);
#pragma omp parallel num_threads(threads_)
    {
      if (!target_stride_.is_unset()) fill_gaps(portable::Result<T>(call));
#pragma omp for schedule(static)
      for (int channel = 0; channel < right_.channels; channel += kWidestVector)
        with_best_vectors<T>([&] GYRUS_BODY(auto width) { this->pack_weights<width>(channel); });
      float* const own = scratch().own(right_.data + right_.size());
      parts.share([&](int part) {
        with_best_vectors<T>(
            [*this, part, own] GYRUS_BODY(auto width) { this->multiply_part<width>(part, own); });
      });
      sink_.finish();
    }
    sink_.run_second_pass(call);
  }

 private:
  static constexpr int kMostParts = 64;
  static constexpr int kMostRows = 64;  // of a block

  PatchProduct(const Call& call, const ConvCall& conv, int threads)
      : is_gradient_(conv.direction == ConvCall::Direction::kToData),
        source_(conv.source(), is_gradient_ ? op::ConvGeometry() : conv.geometry, conv.weights.shape),
        target_(conv.target(), is_gradient_ ? conv.geometry : op::ConvGeometry()),
        weights_(conv.weights),
        norm_(call.fused),
        target_stride_(is_gradient_ ? conv.geometry.stride : op::PerAxis<1>()),
        threads_(threads),
        parts_(count_parts()),
        block_rows_(even_block_rows()),
        sink_(call, parts_),
        right_{static_cast<float*>(call.workspace) + sink_.size(), round_up(depth(), kTallestTile) + 1,
               target_.channels()} {}

  GYRUS_HD int depth() const { return words_of<T>(source_.channels()); }

  // While the weights fit a core's L2 cache, a block is one tile's rows, which stay in L1. Larger weights are
  // read once per block, so blocks grow.
  int wanted_rows() const { return weights_.bytes() <= 512 << 10 ? kTallestTile : kMostRows; }
  int wanted_blocks() const { return divide_up(source_.count(), wanted_rows()); }
  // An even number, so that two cores get equal shares, and no more than leaves each some rows.
  int count_parts() const {
    return std::min({round_up(wanted_blocks(), 2), divide_up(source_.count(), kTallestTile), kMostParts});
  }
  // So that each part has equally many blocks.
  int even_block_rows() const {
    return round_up(divide_up(source_.count(), round_up(wanted_blocks(), count_parts())), kTallestTile);
  }
  Strips left(float* memory) const { return {memory, block_rows_ + 1, depth()}; }
  ThreadScratch scratch() const { return {left(nullptr).size(), threads_}; }
  int first_row(int part) const {
    const std::int64_t tiles = divide_up(source_.count(), kTallestTile);
    return std::min(static_cast<int>(tiles * part / parts_) * kTallestTile, source_.count());
  }

  template <int W>
  GYRUS_HD void pack_weights(int first_channel) const {
    const int channels = std::min(kWidestVector, right_.channels - first_channel);
    if (is_gradient_) {
      const Strips target{right_.at<W>(0, first_channel), right_.rows, channels};
      return Patches<T>(weights_).template pack<W, SumOver::kRows>(
          {0, source_.channels(), first_channel, channels}, {}, target);
    }
    const View<T> weights(weights_);
    for (int channel = first_channel; channel < first_channel + channels; channel += W) {
      for_each_vector<W * kPerWord<T>>(source_.channels(), [&] GYRUS_BODY(int first, int count) {
        const auto columns = transposed<W>([&] GYRUS_BODY(int i) {
          const int filter = std::min(channel + i, right_.channels - 1);
          return load_words<W>(weights.address(filter * weights.shape.positions(), first), count);
        });
        for (int i = 0; i < words_of<T>(count); ++i)
          portable::store(right_.at<W>(first / kPerWord<T> + i, channel), columns[i]);
      });
    }
  }

  template <int W>
  GYRUS_HD void multiply_part(int part, float* memory) const {
    const Strips packed = left(memory);
    const int begin = first_row(part), end = first_row(part + 1), inputs = source_.channels();
    for (int first = begin; first < end; first += block_rows_) {
      const int rows = std::min(block_rows_, end - first), next = first + rows;
      source_.template pack<W, SumOver::kChannels>({first, rows, 0, inputs}, norm_, packed);
      auto ahead = source_.lookahead({next, std::min(block_rows_, source_.count() - next), 0, inputs},
                                     pauses_in_product<W>(rows, depth(), right_.channels));
      // A small block is multiplied in less time than a load from memory takes, so its tiles prefetch what
      // the next block will write.
      const int lead = block_rows_ == kTallestTile ? std::min(kTallestTile, source_.count() - next) : 0;
      int pixels[kMostRows];
      target_.find_pixels(first, std::span(pixels, rows + lead));
      for_each_tile<W>(rows, right_.channels, [&] GYRUS_BODY(ProductTile tile) {
        const int tile_rows = std::min(W / 2, rows - tile.row);
        const int channels = std::min(tile.strips * W, right_.channels - tile.channel);
        sink_.expect(std::span(pixels + tile.row + lead, tile_rows), tile.channel, channels);
        alignas(64) float values[3 * W / 2 * W];
        multiply_tile<W, T>(RowsOf<W>{packed}, right_, tile, values, W / 2, false, ahead);
        for_each_vector<W>(channels, [&] GYRUS_BODY(int offset, int count) {
          sink_.template write<W>({part, first + tile.row == begin, tile.channel + offset, count,
                                   std::span(pixels + tile.row, tile_rows), values + offset * (W / 2)});
        });
      });
    }
  }

  // The gradient of the pixels that a stride skipped is zero, before the epilogue.
  void fill_gaps(const portable::Result<T>& result) const {
    const Shape shape = result.output.shape;
    if (result.addend.data == result.output.data) return;
#pragma omp for schedule(static) nowait
    for (int pixel = 0; pixel < shape.pixels(); ++pixel) {
      const portable::Site<1> at(shape, pixel, 0);
      if (at.n % shape.d % target_stride_.d == 0 && at.y % target_stride_.h == 0 &&
          at.x % target_stride_.w == 0)
        continue;
      T* const target = result.output.address(pixel, 0);
      if (result.addend) {
        std::copy_n(result.addend.address(pixel, 0), shape.c, target);
      } else {
        std::fill_n(target, shape.c, T(0));
      }
    }
  }

  bool is_gradient_;
  Patches<T> source_, target_;
  Operand weights_;
  InputNorm norm_;
  op::PerAxis<1> target_stride_;
  int threads_;
  int parts_, block_rows_;
  Sink sink_;
  Strips right_;  // rows are the source's words. An odd number of them spreads the strips over the cache.
};

bool accepts_forward(const Call& call) {
  const ConvCall conv = as_convolution(call).value();
  // In fp32, oneDNN is faster on an image's few channels.
  const bool has_channels = conv.weights.shape.c >= 8 || call.precision() == DType::kBF16;
  return (conv.is_pointwise() || (conv.weights.is_dense() && has_channels)) &&
         !(call.fused.output_moments && call.has_epilogue()) && !is_left_to_matrix_tiles(call);
}

bool accepts_gradient(const Call& call) {
  return as_convolution(call).value().is_pointwise() && !call.fused.bias && !call.fused.has_activation() &&
         !call.has_norm() && !is_left_to_matrix_tiles(call);
}

Kernel prepare(const Call& call, Context&) {
  return with_type_of(call, [&]<class T>() { return kernel_of<PatchProduct<T, OutputSink<T>>>(call); });
}

bool add(std::string_view op, bool (*accepts)(const Call&)) {
  return Kernels::add({op, "packed", accepts, prepare, 1, true, fp32_and_bf16(), true});
}

const bool registered = add(op::Conv::kName, accepts_forward) && add(op::Linear::kName, accepts_forward) &&
                        add(op::ConvDataGradient::kName, accepts_gradient) &&
                        add(op::LinearDataGradient::kName, accepts_gradient);

#ifdef __x86_64__
// In bf16 alone: another order of sums would change the bits with which an fp32 run resumes.
bool accepts_norm_gradient(const Call& call) {
  return accepts_gradient(call) && call.as<op::ConvNormGradient>().stride.is_unset();
}

Kernel prepare_norm_gradient(const Call& call, Context&) {
  return kernel_of<PatchProduct<BFloat16, NormGradientSink<BFloat16>>>(call);
}

const bool fusion_registered = add_for_bf16({.op = op::ConvNormGradient::kName,
                                             .name = "packed",
                                             .accepts = accepts_norm_gradient,
                                             .prepare = prepare_norm_gradient,
                                             .priority = 1,
                                             .is_3d = true});
#endif

}  // namespace
}  // namespace gyrus::cpu
