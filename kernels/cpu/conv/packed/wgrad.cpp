// The weight gradient of linear layers and convolutions: dweights (out, taps * in) = dy' (out, pixels) x
// patches (pixels, taps * in). A task keeps one block of it in its core's cache, and sums over one part of
// the pixels.
#include <omp.h>

#include <bit>

#include "kernels/cpu/conv/packed/patches.h"
#include "kernels/cpu/conv/partial_sums.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/precision.h"

namespace gyrus::cpu {
namespace {

template <class T>
class PatchSum {
 public:
  PatchSum(const Call& call, int threads)
      : x_(call.inputs[0], as_convolution(call).value().geometry, call.outputs[0].shape),
        dy_(call.inputs[1]),
        norm_(call.fused),
        partials_{call.outputs[0].as<T>(), static_cast<float*>(call.workspace), call.outputs[0].shape.size(),
                  static_cast<int>(std::bit_floor(std::clamp(dy_.count() / 2048U, 1U, 64U)))},
        threads_(threads) {
    const int across = divide_up(x_.channels(), kBlockSide);
    const int down =
        std::max(divide_up(dy_.channels(), kBlockSide), divide_up(threads, across * partials_.parts));
    inputs_ = round_up(divide_up(x_.channels(), across), kWidestVector);
    filters_ = round_up(divide_up(dy_.channels(), down), kWidestVector);
  }

  std::size_t workspace_bytes() const {
    return (partials_.workspace_size() + scratch().size()) * sizeof(float);
  }

  void run(const Call&) const {
    const int down = divide_up(dy_.channels(), filters_), across = divide_up(x_.channels(), inputs_);
    Tasks tasks(partials_.parts * down * across, threads_);
#pragma omp parallel num_threads(threads_)
    {
      float* const own = scratch().own(partials_.workspace + partials_.workspace_size());
      tasks.share([&](int task) {
        with_best_vectors<T>([=, *this] GYRUS_BODY(auto width) {
          this->sum_part<width>(task / (down * across), task / across % down * filters_,
                                task % across * inputs_, own);
        });
      });
      partials_.add_up();
    }
  }

 private:
  static constexpr int kBlockSide = 256;  // channels
  static constexpr int kChunk = 96;       // rows of words; one more spreads the strips over the cache
  static constexpr int kPixels = kChunk * kPerWord<T>;

  ThreadScratch scratch() const {
    return {(kChunk + 1) * (inputs_ + filters_) + (filters_ + 1) * inputs_, threads_};
  }

  template <int W>
  GYRUS_HD void sum_part(int part, int first_filter, int first_input, float* memory) const {
    const Strips in{memory, kChunk + 1, std::min(inputs_, x_.channels() - first_input)};
    const Strips out{in.data + in.size(), kChunk + 1, std::min(filters_, dy_.channels() - first_filter)};
    const Strips sums{out.data + out.size(), filters_ + 1, in.channels};
    const auto first_row = [&](int index) {
      return static_cast<int>(std::int64_t{dy_.count()} * index / partials_.parts);
    };

    for (int first = first_row(part), end = first_row(part + 1); first < end; first += kPixels) {
      const int rows = std::min(kPixels, end - first), next_rows = std::min(kPixels, end - first - rows);
      x_.template pack<W, SumOver::kRows>({first, rows, first_input, in.channels}, norm_, in);
      dy_.template pack<W, SumOver::kRows>({first, rows, first_filter, out.channels}, {}, out);
      const int pauses = pauses_in_product<W>(out.channels, words_of<T>(rows), in.channels);
      auto next_x = x_.lookahead({first + rows, next_rows, first_input, in.channels}, pauses);
      auto next_dy = dy_.lookahead({first + rows, next_rows, first_filter, out.channels}, pauses);
      multiply<W, T>(ColumnsOf<W>{out, words_of<T>(rows)}, in, sums, out.channels, first > first_row(part),
                     [&] GYRUS_BODY() {
                       next_x();
                       next_dy();
                     });
    }
    for (int filter = 0; filter < out.channels; ++filter) {
      const std::int64_t start = std::int64_t{first_filter + filter} * x_.channels() + first_input;
      for_each_vector<W>(in.channels, [&] GYRUS_BODY(int channel, int count) {
        partials_.set(part, start + channel, portable::load<W>(sums.at<W>(filter, channel)), count);
      });
    }
  }

  Patches<T> x_, dy_;
  InputNorm norm_;
  PartialSums<T> partials_;
  int threads_;
  int inputs_, filters_;  // of a block
};

Kernel prepare(const Call& call, Context&) {
  return with_type_of(call, [&]<class T>() { return kernel_of<PatchSum<T>>(call); });
}

bool add(std::string_view op) {
  return Kernels::add({op, "packed", writes_plain_weights, prepare, 1, true, fp32_and_bf16(), true});
}

const bool registered = add(op::ConvWeightGradient::kName) && add(op::LinearWeightGradient::kName);

}  // namespace
}  // namespace gyrus::cpu
