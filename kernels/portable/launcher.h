#pragma once

#include <cstddef>

#include "kernels/bfloat16.h"
#include "kernels/portable/view.h"
#include "kernels/registry.h"

// Portable kernels are written once for all back ends, as
//
//   template <class T, class Launcher>
//   void run(const op::Name& settings, const Call& call, Launcher& launcher);
//
// where T is the call's precision. Such a kernel says what happens at one "site": one pixel, and a few
// neighbouring channels that are handled together as a "pack". Each back end brings a launcher, derived from
// LauncherBase, that runs it at every site of a shape. It has two loops:
//
//   map(domain, body)                    body(site) for every site, in any order
//   sum(domain, kTerms<K>, add, finish)  add(site, sums) adds to K packs; then finish(channel, totals) gets
//                                        the K totals over all pixels, as floats, once for each channel
//
// Sums are added in an order that depends on the shape alone, so results repeat exactly.

#ifdef __CUDACC__
#define GYRUS_BODY __device__
#elif defined(__clang__)
#define GYRUS_BODY  // Clang takes no attribute ahead of a lambda's parameters
#else
#define GYRUS_BODY __attribute__((always_inline))
#endif

namespace gyrus::portable {

// A domain whose sites have as many channels as suit the back end.
struct Packs {
  static constexpr bool kPacked = true;
  Shape shape;
};
// A domain whose sites have one channel.
struct Scalars {
  static constexpr bool kPacked = false;
  Shape shape;
};

template <int K>
struct Terms {};
template <int K>
inline constexpr Terms<K> kTerms;

class LauncherBase {
 public:
  // A launcher that is `measuring` runs no loop; it only learns how much workspace the kernel takes.
  LauncherBase(const Call& call, bool measuring)
      : workspace_(static_cast<std::byte*>(call.workspace)), measuring_(measuring) {}

  // Workspace that lasts until the kernel ends.
  float* scratch(std::int64_t count) {
    float* start = measuring_ ? nullptr : reinterpret_cast<float*>(workspace_ + workspace_bytes_);
    workspace_bytes_ += round_up<std::size_t>(count * sizeof(float), 256);
    return start;
  }

  Operand scratch_tensor(Shape shape) { return {DType::kF32, shape, shape.c, 0, scratch(shape.size())}; }

  // Narrows the packs so that none crosses a multiple of `channels`. A body needs this if it also reads or
  // writes that many channels further on.
  void split_packs_at(int channels) {
    if (channels % widest_pack_ != 0) widest_pack_ = channels & -channels;
  }

  std::size_t workspace_bytes() const { return workspace_bytes_; }

 protected:
  bool measuring() const { return measuring_; }
  int widest_pack() const { return widest_pack_; }

 private:
  std::byte* workspace_;
  std::size_t workspace_bytes_ = 0;
  int widest_pack_ = 16;
  bool measuring_;
};

template <class... Ops>
struct OpList {};

}  // namespace gyrus::portable
