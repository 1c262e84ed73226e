// A strided convolution of an image's few channels would fill little of a tensor core's tile. So the image is
// first rearranged: the pixels under the filter's width, in `stride` rows, become the 64 channels of one
// pixel. What is left is a convolution with stride 1 down the rows: for a ResNet, 4x1 over 64 channels in
// place of 7x7 over 3. cuDNN runs that.

#include "kernels/cuda/launcher.cuh"
#include "kernels/cuda/vector.cuh"

namespace gyrus::cuda {
namespace {

constexpr int kStemChannels = 64;

// Writes target(n, y, x, row * run + i) = source(n, y * stride + row - padding) from pixel x * stride -
// padding on, for i < run. The same rule serves the image and the weights, which have no padding and one x.
template <class T>
void gather_taps(portable::View<T> source, portable::View<T> target, int run, int stride, int padding,
                 Launcher<T>& launcher) {
  launcher.map(WholeVectors{target.shape}, [=] GYRUS_BODY(portable::Site<8> at) {
    const int row_length = source.shape.w * source.shape.c,
              start = (at.x * stride - padding) * source.shape.c;
    portable::Pack<8> values;
    int row = at.channel / run, i = at.channel % run;
    GYRUS_LANES for (int lane = 0; lane < 8; ++lane) {
      const int y = at.y * stride + row - padding;
      const bool inside =
          row < stride && y >= 0 && y < source.shape.h && start + i >= 0 && start + i < row_length;
      values.lane[lane] = inside ? source.scalar(source.pixel(at.n, y, 0), start + i) : 0;
      if (++i < run) continue;
      i = 0;
      ++row;
    }
    target.set(at, values);
  });
}

// The reverse, for the weights' gradient.
template <class T>
void scatter_taps(portable::View<T> gathered, portable::View<T> dweights, int run, int stride,
                  Launcher<T>& launcher) {
  launcher.map(portable::Scalars{dweights.shape}, [=] GYRUS_BODY(portable::Site<1> at) {
    const int channel = at.y % stride * run + at.x * dweights.shape.c + at.channel;
    dweights.set(at, gathered.scalar(gathered.pixel(at.n, at.y / stride, 0), channel));
  });
}

// The call that is left, with its image and weights at the start of the workspace.
struct StemPart {
  ConvCall conv;
  Operand image, weights;
  std::size_t staged_bytes = 0;
  Call call;

  explicit StemPart(const Call& whole) : conv(as_convolution(whole).value()), call(whole) {
    const auto place = [&](Shape shape) {
      const Operand operand{
          conv.x.type, shape, shape.c, 0,
          whole.workspace == nullptr ? nullptr : static_cast<std::byte*>(whole.workspace) + staged_bytes};
      staged_bytes += round_up<std::size_t>(operand.bytes(), 256);
      return operand;
    };
    const Shape y = conv.y.shape;
    const int taps = divide_up(conv.weights.shape.h, conv.geometry.stride.h);
    call.inputs[0] = image = place({y.n, y.h + taps - 1, y.w, kStemChannels});
    weights = place({y.c, taps, 1, kStemChannels});
    (is_forward() ? call.inputs[1] : call.outputs[0]) = weights;
    call.settings = is_forward() ? std::any(op::Conv()) : std::any(op::ConvWeightGradient());
    call.workspace = place({}).data;
  }

  bool is_forward() const { return conv.direction == ConvCall::Direction::kForward; }
};

template <class T>
void run_stem(const Call& call, const Kernel& product, const Queue& queue) {
  using Tensor = portable::View<T>;
  const StemPart part(call);
  const ConvCall& conv = part.conv;
  const int run = conv.weights.shape.w * conv.weights.shape.c, stride = conv.geometry.stride;
  Launcher<T> launcher(Call(), false, queue);
  if (part.is_forward()) gather_taps(Tensor(conv.weights), Tensor(part.weights), run, stride, 0, launcher);
  gather_taps(Tensor(conv.x), Tensor(part.image), run, stride, conv.geometry.padding, launcher);
  product.run(part.call);
  if (!part.is_forward()) scatter_taps(Tensor(part.weights), Tensor(conv.weights), run, stride, launcher);
}

Kernel prepare_stem(const Call& call, Context& context) {
  const StemPart part(call);
  const Kernel product = context.prepare_part(part.call);
  const auto run = [product, queue = context.queue(product.stream)](const Call& bound) {
    with_narrow_type(bound.precision(), [&]<class T>() { run_stem<T>(bound, product, queue); });
  };
  return {run, part.staged_bytes + product.workspace_bytes, {}, product.stream};
}

bool is_stem(const Call& call) {
  const ConvCall conv = as_convolution(call).value();
  const int stride = conv.geometry.stride, run = conv.weights.shape.w * conv.weights.shape.c;
  return size_of(call.precision()) == 2 && conv.x.shape.c <= 4 && stride > 1 && conv.geometry.dilation == 1 &&
         stride * run <= kStemChannels && conv.x.is_dense() && conv.weights.is_dense() &&
         (conv.direction == ConvCall::Direction::kForward || !call.has_epilogue());
}

const bool stem_registered = Kernels::add({op::Conv::kName, "stem", is_stem, prepare_stem, 1}) &&
                             Kernels::add({op::ConvWeightGradient::kName, "stem", is_stem, prepare_stem, 1});

}  // namespace
}  // namespace gyrus::cuda
