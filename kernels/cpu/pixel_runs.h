#pragma once

#include "kernels/cpu/tasks.h"
#include "kernels/cpu/vector_access.h"

namespace gyrus::cpu {

// One vector of channels at some neighbouring pixels of one sample.
struct PixelRun {
  int sample, first, end;  // pixels count from the start of the batch
  int channel, count;
};

// Calls work(Width<W>, run) over a whole tensor, on all threads. Unlike a portable body, which sees one
// pixel, the work can keep its channels' constants in registers. A run is short enough for memory to be read
// nearly in order.
template <class T, class Work>
void for_each_pixel_run(const Shape& shape, const Work& work) {
  constexpr int kValuesInRun = 2048, kRunsInTask = 8;
  const int run_pixels = std::max(kValuesInRun / shape.c, 4), task_pixels = run_pixels * kRunsInTask;
  const int positions = shape.positions(), per_sample = divide_up(positions, task_pixels);
  const int threads = std::min(shape.n * per_sample, available_threads());
  Tasks tasks(shape.n * per_sample, threads);
#pragma omp parallel if (threads > 1)
  tasks.share([&](int task) {
    const int sample = task / per_sample, begin = sample * positions + task % per_sample * task_pixels;
    const int end = std::min(begin + task_pixels, (sample + 1) * positions);
    with_best_vectors<T>([=, channels = shape.c] GYRUS_BODY(auto width) {
      for (int first = begin; first < end; first += run_pixels) {
        for_each_vector<width>(channels, [&] GYRUS_BODY(int channel, int count) {
          work(width, PixelRun{sample, first, std::min(first + run_pixels, end), channel, count});
        });
      }
    });
  });
}

}  // namespace gyrus::cpu
