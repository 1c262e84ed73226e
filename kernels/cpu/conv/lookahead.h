#pragma once

#include "kernels/shape.h"

namespace gyrus::cpu {

// Prefetches the next block's cache lines a few at a time, so that they arrive while this block is
// multiplied. The block is `runs` runs of `length` floats, and start_of(i) gives the start of each.
template <class StartOf>
class Lookahead {
 public:
  GYRUS_HD Lookahead(int runs, int length, int calls, StartOf start_of)
      : start_of_(start_of),
        runs_(runs),
        length_(length),
        lines_per_call_(divide_up(runs * divide_up(length, kLine), calls)) {}

  GYRUS_HD void operator()() {
    for (int line = 0; line < lines_per_call_; ++line, next_ += kLine) {
      if (next_ >= run_end_) {
        if (run_ == runs_) return;
        next_ = start_of_(run_++);
        run_end_ = next_ + length_;
      }
      __builtin_prefetch(next_, 0, 2);
    }
  }

 private:
  static constexpr int kLine = 16;  // floats

  StartOf start_of_;
  int runs_, length_, lines_per_call_, run_ = 0;
  const float *next_ = nullptr, *run_end_ = nullptr;
};

}  // namespace gyrus::cpu
