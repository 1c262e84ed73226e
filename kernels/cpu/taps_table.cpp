// taps.fwd and taps.bwd after bilinear upsampling. Along one axis, each is a product with a sparse matrix.
// The portable kernel works out that matrix's entries anew for every vector, and this one looks them up in a
// table.
#ifdef __x86_64__

#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/precision.h"
#include "kernels/cpu/words.h"
#include "kernels/portable/taps.h"

namespace gyrus::cpu {
namespace {

constexpr int kLanes = 16;

// A row of the matrix is one result of a line: the sum of weight * source[offset], for each channel.
struct Term {
  std::int64_t offset;
  float weight;
};
using Matrix = std::vector<std::vector<Term>>;

// The rows are the positions of y or, for the gradient, the three taps at each position of dtaps.
Matrix matrix_of(const op::TapAxis& axis, const Operand& source, const Shape& y, bool is_gradient) {
  const int size = axis.down ? y.h : y.w;
  const std::int64_t step = std::int64_t{source.pitch} * (axis.down ? source.shape.w : 1);
  const portable::Doubling doubling(size / 2);
  Matrix matrix(is_gradient ? 3 * (size / 2) : size);
  for (int output = 0; output < size; ++output) {
    for (int tap = 0; tap < 3; ++tap) {
      const int wanted = output + (tap - 1) * axis.dilation, position = portable::clamp_index(wanted, size);
      if (position != wanted && !axis.replicates) continue;
      const portable::Span inputs = doubling.inputs(position);
      for (int input = inputs.first; input <= inputs.last; ++input) {
        const float weight = doubling.weight(input, position);
        if (is_gradient) {
          matrix[3 * input + tap].push_back({output * step, weight});
        } else {
          matrix[output].push_back({input * step + tap * y.c, weight});
        }
      }
    }
  }
  return matrix;
}

// The results of one row of pixels.
GYRUS_HD void apply(const Matrix& matrix, bool down, int taps, const portable::View<BFloat16> source,
                    const portable::Result<BFloat16> result, int line) {
  const Shape shape = result.output.shape;
  const int slice = line / shape.h, y = line % shape.h, channels = shape.c / taps;
  for (int x = 0; x < shape.w; ++x) {
    const BFloat16* const start =
        source.address(down ? source.pixel(slice, 0, x) : source.pixel(slice, y, 0), 0);
    for (int tap = 0; tap < taps; ++tap) {
      const std::span<const Term> terms = matrix[(down ? y : x) * taps + tap];
      BFloat16* const target = result.output.address(line * shape.w + x, tap * channels);
      for_each_vector<2 * kLanes>(channels, [&] GYRUS_BODY(int channel, int count) {
        Pack<kLanes> even{}, odd{};
        if (result.bias) {
          const float* const bias = result.bias.address(0, channel);
          const auto low = load_masked<kLanes>(bias, std::min(count, kLanes)),
                     high = load_masked<kLanes>(bias + kLanes, std::max(count - kLanes, 0));
          even = every_other<false>(low, high);
          odd = every_other<true>(low, high);
        }
        for (const Term& term : terms) {
          const Pack<kLanes> words = load_words<kLanes>(start + term.offset + channel, count);
          even += half_of<false>(words) * term.weight;
          odd += half_of<true>(words) * term.weight;
        }
        store_words<kLanes>(target + channel, pair_up(even, odd), count);
      });
    }
  }
}

template <class Op>
Kernel prepare(const Call& call, Context&) {
  constexpr bool kIsGradient = std::is_same_v<Op, op::SpreadTaps>;
  const op::TapAxis axis = call.as<Op>();
  const Shape y = kIsGradient ? call.inputs[0].shape : call.outputs[0].shape;
  return {[down = axis.down, matrix = matrix_of(axis, call.inputs[0], y, kIsGradient)](const Call& bound) {
    const portable::View<BFloat16> source(bound.inputs[0]);
    const portable::Result<BFloat16> result(bound);
    const int lines = result.output.shape.slices() * result.output.shape.h;
#pragma omp parallel for schedule(static)
    for (int line = 0; line < lines; ++line) {
      with_bf16_vectors([&matrix, down, source, result, line] GYRUS_BODY(auto) {
        apply(matrix, down, kIsGradient ? 3 : 1, source, result, line);
      });
    }
  }};
}

template <class Op>
bool add() {
  const auto accepts = [](const Call& call) {
    return call.as<Op>().doubles && !call.fused.addend && !call.fused.has_activation() &&
           (!call.fused.bias || call.op == op::SumTaps::kName);
  };
  return add_for_bf16({Op::kName, "table", accepts, prepare<Op>, 1});
}

const bool registered = add<op::SumTaps>() && add<op::SpreadTaps>();

}  // namespace
}  // namespace gyrus::cpu

#endif
