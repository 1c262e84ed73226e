#include "apps/engine/product_options.h"

#include <algorithm>

#include "apps/engine/number_list.h"
#include "base/memory.h"

namespace gyrus {
namespace {

constexpr int kMostValues = 1 << 30;  // of a tensor; kernels count them in an int
constexpr int kLongestStep = 1024;    // of a stride or a dilation, and a filter's longest side
constexpr double kMostFlops = 2e12;   // the reference runs on the CPU, where this takes minutes

// In floating point, since the true count may fit no integer.
double values_of(const Shape& shape) { return 1.0 * shape.n * shape.d * shape.h * shape.w * shape.c; }

// Some kernels make a copy of the input with its zeros round it.
Shape padded_input(const Product& product) {
  const auto& [n, h, w, c, d] = product.x;
  const op::PerAxis<0>& padding = product.geometry.padding;
  return {n, h + 2 * padding.h, w + 2 * padding.w, c, d + 2 * padding.d};
}

// The pixels from a filter's first tap to its last.
op::PerAxis<0> reach_of(const Product& product) {
  const op::PerAxis<1>& dilation = product.geometry.dilation;
  const Shape& taps = product.weights;
  return {dilation.d * (taps.d - 1), dilation.h * (taps.h - 1), dilation.w * (taps.w - 1)};
}

Shape parse_input(const std::string& text, bool is_linear) {
  const std::vector<int> sizes = parse_numbers(text, 1, kMostValues);
  if (sizes.size() == 2 && is_linear) return {sizes[0], 1, 1, sizes[1]};
  if (sizes.size() == 4) return {sizes[0], sizes[1], sizes[2], sizes[3]};
  if (sizes.size() == 5) return {sizes[0], sizes[2], sizes[3], sizes[4], sizes[1]};
  throw InputError("--shape {}: write {}, each from 1 to {}", text,
                   is_linear ? "the input's rows and columns, as in 4096,512"
                             : "N,H,W,C as in 8,56,56,64, or N,D,H,W,C in 3D",
                   kMostValues);
}

Shape parse_filters(const std::string& text, int inputs, int axes) {
  const std::vector<int> sizes = parse_numbers(text, 1, kMostValues);
  if (std::ssize(sizes) != 1 + axes || *std::max_element(sizes.begin() + 1, sizes.end()) > kLongestStep) {
    throw InputError("--filters {}: for this --shape write {}. Each side is from 1 to {}", text,
                     axes == 2 ? "K,R,S: their number, height and width, as in 64,3,3"
                               : "K,T,R,S: their number, depth, height and width, as in 32,3,3,3",
                     kLongestStep);
  }
  return {sizes[0], sizes[axes - 1], sizes[axes], inputs, axes == 3 ? sizes[1] : 1};
}

// kLeast is also the value that the depth has in 2D.
template <int kLeast>
op::PerAxis<kLeast> parse_per_axis(std::string_view option, const std::string& text, int axes, int most) {
  std::vector<int> values = parse_numbers(text, kLeast, most);
  if (values.size() == 1) values = std::vector(axes, values[0]);
  if (std::ssize(values) != axes) {
    throw InputError("{} {}: write one number from {} to {}, or one for each of the {} axes", option, text,
                     kLeast, most, axes);
  }
  return {axes == 3 ? values[0] : kLeast, values[axes - 2], values[axes - 1]};
}

Product parse_convolution(const std::string& op, const ProductOptions& options) {
  const Shape x = parse_input(options.shape, false);
  const int axes = static_cast<int>(parse_numbers(options.shape, 1, kMostValues).size()) - 2;
  Product product{op,
                  x,
                  parse_filters(options.filters, x.c, axes),
                  {.stride = parse_per_axis<1>("--stride", options.stride, axes, kLongestStep),
                   .dilation = parse_per_axis<1>("--dilation", options.dilation, axes, kLongestStep)}};
  const op::PerAxis<0> reach = reach_of(product);
  op::PerAxis<0>& padding = product.geometry.padding;
  padding = options.padding.empty()
                ? op::PerAxis<0>(reach.d / 2, reach.h / 2, reach.w / 2)
                : parse_per_axis<0>("--padding", options.padding, axes, kLongestStep * kLongestStep);
  if (padding.d > reach.d || padding.h > reach.h || padding.w > reach.w) {
    throw InputError("--padding {}: some outputs would see only zeros. These filters take at most {}",
                     options.padding, to_string(reach));
  }
  if (const Shape y = product.y(); std::min({y.d, y.h, y.w}) < 1) {
    throw InputError("--filters {}: they are larger than the padded input. Use a larger --shape or --padding",
                     options.filters);
  }
  return product;
}

// A linear layer is a 1x1 convolution, and may be written as one.
Product parse_linear(const std::string& op, const ProductOptions& options) {
  const Shape x = parse_input(options.shape, true);
  const std::vector<int> sizes = parse_numbers(options.filters, 1, kMostValues);
  if (sizes.empty() || std::any_of(sizes.begin() + 1, sizes.end(), [](int side) { return side != 1; }))
    throw InputError("--filters {}: for {} write the output's columns, as in 256", options.filters, op);
  if (options.stride != "1" || options.dilation != "1" || !options.padding.empty())
    throw InputError("--op {}: a matrix product has no --stride, --dilation or --padding", op);
  return {op, x, {sizes[0], 1, 1, x.c}};
}

}  // namespace

Product parse_product(const std::string& op, const ProductOptions& options) {
  const auto is_one_of = [&](auto... ops) { return ((op == ops.kName) || ...); };
  const bool is_linear = is_one_of(op::Linear(), op::LinearDataGradient(), op::LinearWeightGradient());
  if (!is_linear && !is_one_of(op::Conv(), op::ConvDataGradient(), op::ConvWeightGradient())) {
    throw InputError(
        "--op {}: --shape is for conv.fwd, conv.dgrad, conv.wgrad, linear.fwd, linear.dgrad and "
        "linear.wgrad. For another op, name a workload that calls it",
        op);
  }
  Product product = is_linear ? parse_linear(op, options) : parse_convolution(op, options);
  for (const auto& [name, shape] : {std::pair("padded input", padded_input(product)),
                                    {"filters", product.weights},
                                    {"output", product.y()}}) {
    if (values_of(shape) > kMostValues) {
      throw InputError(
          "the {} {} would be too large: {:.3g} values, and the limit is {}. Use a smaller "
          "--shape or --filters",
          name, to_string(shape), values_of(shape), kMostValues);
    }
  }
  if (product.flops() > kMostFlops) {
    throw InputError(
        "this call is too large to check: {:.0f} GFLOP, and the limit is {:.0f}. Use a smaller "
        "--shape or --filters",
        product.flops() / 1e9, kMostFlops / 1e9);
  }
  return product;
}

void require_room(const Product& product, const Device& device, DType precision) {
  // The device holds each tensor twice, and a workspace. The check keeps several more copies as floats.
  constexpr double kOnDevice = 3, kOnHost = 8;
  const double values =
      values_of(padded_input(product)) + values_of(product.weights) + values_of(product.y());
  const auto require = [](double bytes, std::size_t free, std::string_view where) {
    if (bytes <= static_cast<double>(free)) return;
    throw InputError(
        "this call is too large: its check needs about {:.0f} MB of memory, and the {} has {}. "
        "Use a smaller --shape or --filters",
        bytes / (1 << 20), where, free >> 20);
  };
  require(kOnHost * values * sizeof(float), available_memory(), "machine");
  require(kOnDevice * values * size_of(precision), device.free_bytes(), "device");
}

}  // namespace gyrus
