// A convolution of your own, as a plugin. With Gyrus installed in PREFIX:
//
//   g++ -std=c++23 -O3 -march=native -fopenmp -shared -fPIC -I PREFIX/include my_kernel.cpp -o my_kernel.so
//   gyrus bench --plugin my_kernel.so --op conv.fwd --shape 2,32,32,32 --filters 32,3,3
#include <gyrus/cpu_kernels.h>

namespace {

using namespace gyrus;

// x (n, h, w, in), weights (out, rows, columns, in) -> y (n, h', w', out)
// y[n, i, j, k] = sum over r, s, c of weights[k, r, s, c] * x[n, i * stride + r * dilation - padding, ..., c]
void convolve(const Call& call) {
  const op::Conv& conv = call.as<op::Conv>();
  const Operand &x = call.inputs[0], &weights = call.inputs[1], &y = call.outputs[0];
  const Shape &in = x.shape, &filter = weights.shape, &out = y.shape;
#pragma omp parallel for
  for (std::int64_t pixel = 0; pixel < out.pixels(); ++pixel) {
    const std::int64_t n = pixel / out.w / out.h, i = pixel / out.w % out.h, j = pixel % out.w;
    for (std::int64_t k = 0; k < out.c; ++k) {
      float sum = 0;
      for (int r = 0; r < filter.h; ++r) {
        for (int s = 0; s < filter.w; ++s) {
          const std::int64_t row = i * conv.stride.h + r * conv.dilation.h - conv.padding.h;
          const std::int64_t column = j * conv.stride.w + s * conv.dilation.w - conv.padding.w;
          if (row < 0 || row >= in.h || column < 0 || column >= in.w) continue;  // the padding is zeros
          const float* values = x.as<float>() + ((n * in.h + row) * in.w + column) * in.c;
          const float* factors = weights.as<float>() + ((k * filter.h + r) * filter.w + s) * in.c;
#pragma omp simd reduction(+ : sum)
          for (int c = 0; c < in.c; ++c) sum += values[c] * factors[c];
        }
      }
      y.as<float>()[pixel * out.c + k] = sum;
    }
  }
}

// Leaves other kernels the calls with a fused bias, addition or ReLU, and those on part of a wider buffer.
bool accepts(const Call& call) { return !call.has_epilogue() && call.is_dense(); }

// Runs once for each shape, before there is any data. It is the place to choose tile sizes.
Kernel prepare(const Call&, cpu::Context&) { return {.run = convolve, .workspace_bytes = 0}; }

const bool registered =
    cpu::Kernels::add({.op = op::Conv::kName, .name = "mine", .accepts = accepts, .prepare = prepare});

}  // namespace
