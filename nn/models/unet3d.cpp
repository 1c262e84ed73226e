#include "nn/models/unet3d.h"

namespace gyrus {
namespace {

bool each_is_1_or(int other, op::PerAxis<1> axes) {
  return (axes.d == 1 || axes.d == other) && (axes.h == 1 || axes.h == other) &&
         (axes.w == 1 || axes.w == other);
}

const UNetConfig& checked(const UNetConfig& config) {
  if (config.inputs < 1 || config.outputs < 1 || config.levels.empty() || !config.levels[0].stride.is_unset())
    throw Error("a U-Net needs inputs, outputs and a first level whose strides are all 1");
  for (const UNetLevel& level : config.levels) {
    if (level.width < 1 || !each_is_1_or(2, level.stride) || !each_is_1_or(3, level.kernel))
      throw Error("each level of a U-Net needs a width, strides of 1 or 2, and kernel sides of 1 or 3");
  }
  return config;
}

}  // namespace

op::PerAxis<1> UNetConfig::size_multiple() const {
  op::PerAxis<1> product;
  for (const UNetLevel& level : levels)
    product = {product.d * level.stride.d, product.h * level.stride.h, product.w * level.stride.w};
  return product;
}

// The convolutions have no bias, since instance norm would subtract it again.
UNet3d::Block::Block(ParameterList& list, const std::string& name, int inputs, const UNetLevel& level)
    : conv1(list, name + "/conv1", inputs, level.width,
            {.size = level.kernel, .stride = level.stride, .bias = false}),
      conv2(list, name + "/conv2", level.width, level.width, {.size = level.kernel, .bias = false}),
      norm1(list, name + "/norm1", level.width),
      norm2(list, name + "/norm2", level.width) {}

Tensor UNet3d::Block::operator()(Tensor x) const {
  x = leaky_relu(norm1(conv1(x)));
  return leaky_relu(norm2(conv2(x)));
}

UNet3d::UNet3d(ParameterList& list, const UNetConfig& config)
    : size_multiple_(checked(config).size_multiple()),
      head_(list, "head", config.levels[0].width, config.outputs) {
  const std::vector<UNetLevel>& levels = config.levels;
  for (std::size_t i = 0; i < levels.size(); ++i) {
    encoder_.emplace_back(list, fmt::format("encoder{}", i), i == 0 ? config.inputs : levels[i - 1].width,
                          levels[i]);
  }
  for (std::size_t i = 0; i + 1 < levels.size(); ++i) {
    const int width = levels[i].width;
    up_.emplace_back(list, fmt::format("up{}", i), levels[i + 1].width, width, levels[i + 1].stride);
    decoder_.emplace_back(list, fmt::format("decoder{}", i), 2 * width,
                          UNetLevel{.width = width, .kernel = levels[i].kernel});
  }
}

Tensor UNet3d::operator()(Tensor images) const {
  const Shape& shape = images.shape();
  const auto [depth, height, width] = size_multiple_;
  if (shape.d % depth != 0 || shape.h % height != 0 || shape.w % width != 0) {
    throw Error("this U-Net cannot take {}: the sides must be multiples of {}x{}x{}", to_string(shape), depth,
                height, width);
  }

  Tensor x = images;
  std::vector<Tensor> skips;
  for (const Block& block : encoder_) {
    x = block(x);
    skips.push_back(x);
  }
  for (int level = static_cast<int>(decoder_.size()) - 1; level >= 0; --level)
    x = decoder_[level](concat(up_[level](x), skips[level]));
  return head_(x);
}

}  // namespace gyrus
