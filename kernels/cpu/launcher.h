#pragma once

#include <algorithm>

#include "kernels/cpu/tasks.h"
#include "kernels/cpu/vectors.h"
#include "kernels/portable/launcher.h"

namespace gyrus::cpu {

// Runs portable kernels as OpenMP loops over runs of pixels, with vectors along the channels.
template <class T>
class LauncherOf : public portable::LauncherBase {
 public:
  using LauncherBase::LauncherBase;

  template <class Domain, class Body>
  void map(Domain domain, Body body) {
    const Shape shape = domain.shape;
    const int widest = widest_pack();
    for_each_run(shape, [=] GYRUS_BODY(auto native, int, int first, int end) {
      // Row by row, which spares each pixel the divisions that find its place.
      for (portable::Site<1> place(shape, first, 0); place.pixel < end; place = {shape, place.pixel, 0}) {
        for (const int row_end = std::min(end, place.pixel + shape.w - place.x); place.pixel < row_end;
             ++place.pixel, ++place.x) {
          for_each_pack<Domain, native>(shape.c, widest, [&] GYRUS_BODY(auto width, int channel) {
            body(portable::Site<width>(place, channel));
          });
        }
      }
    });
  }

  template <class Domain, int K, class Add, class Finish>
  void sum(Domain domain, portable::Terms<K>, Add add, Finish finish) {
    const Shape shape = domain.shape;
    const int widest = widest_pack(), runs = run_count(shape);
    const int run_pitch = round_up(K * shape.c, 16);                  // no two threads share a cache line
    float* const partials = scratch(std::int64_t{runs} * run_pitch);  // (run, K, channel)
    if (measuring()) return;

    for_each_run(shape, [=] GYRUS_BODY(auto native, int run, int first, int end) {
      float* const partial = partials + std::int64_t{run} * run_pitch;
      std::fill_n(partial, K * shape.c, 0.0F);
      // A few pixels at a time: enough to keep sums in registers, few enough to read memory in order.
      for (int block = first; block < end; block += kPixelsPerBlock) {
        const int block_end = std::min(block + kPixelsPerBlock, end);
        for_each_pack<Domain, native>(shape.c, widest, [&] GYRUS_BODY(auto width, int channel) {
          portable::Pack<width> sums[K];
          for (auto& term : sums) term = 0;
          for (int pixel = block; pixel < block_end; ++pixel)
            add(portable::Site<width>(shape, pixel, channel), sums);
          for (int k = 0; k < K; ++k) {
            float* const total = partial + k * shape.c + channel;
            portable::store(total, portable::load<width>(total) + sums[k]);
          }
        });
      }
    });

    for (int run = 1; run < runs; ++run) {
      for (int i = 0; i < K * shape.c; ++i) partials[i] += partials[std::int64_t{run} * run_pitch + i];
    }
    for (int channel = 0; channel < shape.c; ++channel) {
      float totals[K];
      for (int k = 0; k < K; ++k) totals[k] = partials[k * shape.c + channel];
      finish(channel, totals);
    }
  }

 private:
  static constexpr int kPixelsPerBlock = 4;

  // The pixels are cut into runs, each with sums of its own. Their number depends on the shape and not on the
  // threads, so those cannot change the order of a sum.
  static int run_count(const Shape& shape) {
    return static_cast<int>(std::clamp<std::int64_t>(shape.size() / 1024, 1, std::min(shape.pixels(), 64)));
  }

  template <class Work>
  void for_each_run(const Shape& shape, const Work& work) const {
    if (measuring()) return;
    const int runs = run_count(shape);
    const std::int64_t pixels = shape.pixels();
    const int threads = std::min(runs, available_threads());
    Tasks tasks(runs, threads);
#pragma omp parallel if (threads > 1)
    tasks.share([&](int run) {
      const auto first = static_cast<int>(pixels * run / runs),
                 end = static_cast<int>(pixels * (run + 1) / runs);
      with_best_vectors<T>([=] GYRUS_BODY(auto native) { work(native, run, first, end); });
    });
  }

  template <class Domain, int Native, class Visit>
  GYRUS_HD static void for_each_pack(int channels, int widest, const Visit& visit) {
    int channel = 0;
    if constexpr (Domain::kPacked) {
      for (; widest >= Native && channel + Native <= channels; channel += Native)
        visit(Width<Native>(), channel);
    }
    if constexpr (Domain::kPacked && Native > 8) {
      for (; widest >= 8 && channel + 8 <= channels; channel += 8) visit(Width<8>(), channel);
    }
    if constexpr (Domain::kPacked && Native > 4) {
      for (; widest >= 4 && channel + 4 <= channels; channel += 4) visit(Width<4>(), channel);
    }
    for (; channel < channels; ++channel) visit(Width<1>(), channel);
  }
};
using Launcher = LauncherOf<float>;

}  // namespace gyrus::cpu
