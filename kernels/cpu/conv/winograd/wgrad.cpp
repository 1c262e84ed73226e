#include <omp.h>

#include <bit>

#include "kernels/cpu/conv/partial_sums.h"
#include "kernels/cpu/conv/winograd/tiles.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/tasks.h"

namespace gyrus::cpu {
namespace {

using namespace winograd;

// The filters' spectrum is summed over tiles, then transformed back. Tasks share nothing, since moving
// spectra between cores costs more than making them twice. How tiles are divided depends on the shape alone,
// so the number of threads cannot change a sum.
class WeightGradient {
 public:
  WeightGradient(const Call& call, int threads)
      : x_(call.inputs[0]),
        dy_(call.inputs[1]),
        dweights_(call.outputs[0]),
        norm_(call.fused),
        partials_{dweights_.data, static_cast<float*>(call.workspace), dweights_.shape.size()},
        margin_(call.as<op::ConvWeightGradient>().padding),
        threads_(threads),
        tiles_(dy_.shape) {
    const bool is_cached = Spectrum{nullptr, dy_.shape.c, x_.shape.c}.size() < kCachedFloats;
    partials_.parts =
        is_cached ? static_cast<int>(std::bit_floor(std::clamp(tiles_.count / 128U, 1U, 16U))) : 1;
    filters_per_task_ = round_up(divide_up(dy_.shape.c, divide_up(threads, partials_.parts)), 16);
    group_ = !is_cached ? 96 : std::min(x_.shape.c, dy_.shape.c) > kWidestVector ? 24 : 16;
  }

  std::size_t workspace_bytes() const {
    return (partials_.workspace_size() + scratch().size()) * sizeof(float);
  }

  void run() const {
    const int per_part = divide_up(dy_.shape.c, filters_per_task_);
    Tasks tasks(partials_.parts * per_part, threads_);
#pragma omp parallel num_threads(threads_)
    {
      float* const own = scratch().own(partials_.workspace + partials_.workspace_size());
      tasks.share([&](int task) {
        with_best_vectors([=, *this] GYRUS_BODY(auto width) {
          this->sum_tiles<width>(task / per_part, task % per_part * filters_per_task_, own);
        });
      });
      partials_.add_up();
    }
  }

 private:
  ThreadScratch scratch() const {
    return {Spectrum{nullptr, group_, x_.shape.c}.size() +
                Spectrum{nullptr, group_, filters_per_task_}.size() +
                Spectrum{nullptr, filters_per_task_, x_.shape.c}.size(),
            threads_};
  }

  template <int W>
  GYRUS_HD void sum_tiles(int part, int first_filter, float* memory) const {
    const int filters = std::min(filters_per_task_, dy_.shape.c - first_filter);
    const Spectrum in{memory, group_, x_.shape.c}, out{in.data + in.size(), group_, filters};
    const Spectrum sums{out.data + out.size(), round_up(filters, kTallestTile), x_.shape.c};
    View<float> dy = dy_;
    dy.data += first_filter;

    const int begin = tiles_.count / partials_.parts * part;
    const int end = part + 1 < partials_.parts ? begin + tiles_.count / partials_.parts : tiles_.count;
    for (int first = begin; first < end; first += group_) {
      const int count = std::min(group_, end - first);
      for (int row = 0; row < count; ++row) {
        transform_tile<kInput, W>(x_, norm_, tiles_[first + row], margin_, in, row);
        transform_tile<kOutputGradient, W>(dy, {}, tiles_[first + row], 0, out, row);
      }
      const int pauses = kPoints * pauses_in_product<W>(filters, count, in.channels);
      auto next_x = lookahead<kTile + 2>(x_, tiles_, first + group_, group_, margin_, pauses);
      auto next_dy = lookahead<kTile>(dy_, tiles_, first + group_, group_, 0, pauses);
      for (int point = 0; point < kPoints; ++point) {
        multiply<W>(ColumnsOf<W>{out[point], count}, in[point], sums[point], filters, first > begin,
                    [&] GYRUS_BODY() {
                      next_x();
                      next_dy();
                    });
      }
    }
    for (int channel = 0; channel < sums.channels; channel += W) {
      for (int filter = 0; filter < filters; ++filter) {
        transform<kFilterGradient, W>(sums.reader<W>(filter, channel), [&] GYRUS_BODY(int y, int x,
                                                                                      const Pack<W>& value) {
          const std::int64_t tap = dweights_.pixel(first_filter + filter, y, x);
          partials_.set(part, tap * dweights_.pitch + channel, value, std::min(W, sums.channels - channel));
        });
      }
    }
  }

  View<float> x_, dy_, dweights_;
  InputNorm norm_;
  PartialSums<float> partials_;
  int margin_, threads_;
  Tiling tiles_;
  int filters_per_task_;
  int group_;  // tiles
};

bool accepts(const Call& call) {
  return writes_plain_weights(call) &&
         suits(call.as<op::ConvWeightGradient>(), call.outputs[0].shape, call.inputs[1].shape);
}

Kernel prepare(const Call& call, Context&) {
  const int threads = available_threads();
  return {[threads](const Call& bound) { WeightGradient(bound, threads).run(); },
          WeightGradient(call, threads).workspace_bytes()};
}

const bool registered = Kernels::add({op::ConvWeightGradient::kName, "winograd", accepts, prepare, 2, true});

}  // namespace
}  // namespace gyrus::cpu
