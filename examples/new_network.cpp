// A network of your own, in one file. As a plugin, it gives any gyrus `--net residual`:
//
//   g++ -std=c++23 -O2 -shared -fPIC -I PREFIX/include new_network.cpp -o my_network.so
//   gyrus explain residual --plugin my_network.so
//
// To build it in, link it with gyrus::program or, in a checkout, put it into models/architectures/.
#include <gyrus/networks.h>

namespace {

using namespace gyrus;

constexpr int kWidth = 16;
constexpr int kSlices = 3;

// x + conv(relu(norm(x)))
struct Block {
  BatchNorm norm;
  Conv conv;
};

// Layers declare their parameters here, once. The function that is returned records ops for each new graph.
Forward build(ParameterList& parameters, const NetworkShape& shape) {
  const Conv stem(parameters, "stem", kSlices * shape.inputs, kWidth, {});
  std::vector<Block> blocks;
  for (const int dilation : {1, 2, 4}) {
    const std::string name = "block" + std::to_string(dilation);
    blocks.push_back({BatchNorm(parameters, name + "_norm", kWidth),
                      Conv(parameters, name, kWidth, kWidth, {.dilation = dilation})});
  }
  const Linear head(parameters, "head", kWidth, shape.outputs);

  return [=](Tensor images) {  // (N, H, W, kSlices * inputs)
    Tensor x = stem(images);   // (N, H, W, kWidth)
    for (const Block& block : blocks) x = x + block.conv(relu(block.norm(x)));
    return NetworkOutput{head(relu(x))};  // (N, H, W, outputs)
  };
}

const bool registered = register_architecture({
    .name = "residual",
    .build = build,
    .input = InputForm::kSliceCrops,
    .slices = kSlices,
    .defaults = {.rate = 1e-2F},
});

}  // namespace
