#pragma once

#include <cstdint>

#include "kernels/call.h"
#include "kernels/portable/pack.h"

namespace gyrus::portable {

// Where a kernel's body is working: W channels from `channel` on, at one pixel.
template <int W>
struct Site {
  using Values = Pack<W>;

  int pixel, channel;
  int n, y, x;  // n counts slices, which in 2D are the samples

  // The divisions vanish from bodies that do not use their results.
  GYRUS_HD Site(const Shape& shape, int pixel_index, int first_channel)
      : pixel(pixel_index),
        channel(first_channel),
        n(pixel_index / (shape.h * shape.w)),
        y(pixel_index / shape.w % shape.h),
        x(pixel_index % shape.w) {}
  GYRUS_HD Site(const Site<1>& place, int first_channel)
      : pixel(place.pixel), channel(first_channel), n(place.n), y(place.y), x(place.x) {}
};

// Typed access to an operand. False when the operand is absent.
template <class T>
struct View {
  T* data;
  Shape shape;
  int pitch;

  explicit View(const Operand& operand) : data(operand.as<T>()), shape(operand.shape), pitch(operand.pitch) {}
  GYRUS_HD explicit operator bool() const { return data != nullptr; }

  // One of `groups` equal runs of samples. Instance norm has a group for each sample, and batch norm just
  // one.
  GYRUS_HD View group(int index, int groups) const {
    View part = *this;
    part.shape.n /= groups;
    if (data != nullptr) part.data = address(index * part.shape.pixels(), 0);
    return part;
  }

  GYRUS_HD T* address(int pixel, int channel) const { return data + std::int64_t{pixel} * pitch + channel; }
  GYRUS_HD int pixel(int n, int y, int x) const { return (n * shape.h + y) * shape.w + x; }

  template <int W>
  GYRUS_HD Pack<W> operator()(const Site<W>& at) const {
    return (*this)(at, at.pixel);
  }
  // The site's channels at another pixel.
  template <int W>
  GYRUS_HD Pack<W> operator()(const Site<W>& at, int other_pixel) const {
    look_ahead(at, other_pixel);
    return load<W>(address(other_pixel, at.channel));
  }
  // The same for an fp32 operand that is present, and that this loop does not write.
  template <int W>
  GYRUS_HD Pack<W> per_channel(const Site<W>& at, int row = 0) const {
    return load_unchanging<W>(address(row, at.channel));
  }
  template <int W>
  GYRUS_HD void set(const Site<W>& at, const typename Site<W>::Values& values) const {
    look_ahead(at, at.pixel);
    store(address(at.pixel, at.channel), values);
  }

  GYRUS_HD float scalar(int pixel, int channel) const { return static_cast<float>(*address(pixel, channel)); }
  GYRUS_HD void set_scalar(int pixel, int channel, float value) const {
    *address(pixel, channel) = static_cast<T>(value);
  }

 private:
  // In a view there are gaps between the pixels, and a CPU's own prefetcher does not follow those.
  template <int W>
  GYRUS_HD void look_ahead([[maybe_unused]] const Site<W>& at, [[maybe_unused]] int from) const {
#ifdef GYRUS_VECTOR_PACKS
    if constexpr (W >= 8) __builtin_prefetch(address(from + 16, at.channel));
#endif
  }
};

// A call's first output. set() applies the epilogue: output = activation(values + bias + addend).
template <class T>
struct Result {
  View<T> output, addend;
  View<float> bias;
  Activation activation;

  explicit Result(const Call& call)
      : output(call.outputs[0]),
        addend(call.fused.addend),
        bias(call.fused.bias),
        activation(call.fused.activation) {}

  GYRUS_HD Result group(int index, int groups) const {
    Result part = *this;
    part.output = output.group(index, groups);
    part.addend = addend.group(index, groups);
    return part;
  }

  template <int W>
  GYRUS_HD void set(const Site<W>& at, typename Site<W>::Values values) const {
    if (bias) values += bias(at, 0);
    if (addend) values += addend(at);
    output.set(at, activate(activation, values));
  }
};

}  // namespace gyrus::portable
