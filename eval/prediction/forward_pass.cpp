#include "eval/prediction/forward_pass.h"

#include <optional>

#include "base/finite.h"
#include "base/interruption.h"
#include "base/memory.h"
#include "data/images/stored_rows.h"
#include "eval/prediction/array_image.h"

namespace gyrus {
namespace {

// images[sample], from (C, [D,] H, W) to the engine's (D, H, W, C).
std::vector<float> channels_last(const ArrayView& images, std::int64_t sample, const Shape& shape) {
  const std::vector<std::int64_t>& strides = images.strides;
  const std::span plane = std::span(strides).last(2);
  std::vector<float> values(shape.size());
  auto pixel = values.begin();
  for (int z = 0; z < shape.d; ++z) {  // in 2D z stays 0
    for (int y = 0; y < shape.h; ++y) {
      for (int x = 0; x < shape.w; ++x, pixel += shape.c) {
        images.read(sample * strides[0] + z * strides[2] + y * plane[0] + x * plane[1], strides[1],
                    {pixel, pixel + shape.c});
      }
    }
  }
  return values;
}

void append_channels_first(std::vector<float>& target, const std::vector<float>& values, int channels) {
  for (int c = 0; c < channels; ++c) {
    for (std::size_t i = c; i < values.size(); i += channels) target.push_back(values[i]);
  }
}

}  // namespace

struct ForwardPass::Plan {
  Graph graph;
  Tensor image, logits;
  std::optional<Program> program;

  Plan(const Network& network, const ParameterStore& store, const Shape& shape)
      : graph(Mode::kInference, DType::kF32, &store), image(graph.input(shape, DType::kF32)) {
    try {
      logits = Graph::expose(network(image).logits);
    } catch (const Error& error) {
      throw InputError("the images do not suit the network: {}", error.what());
    }
    for (const Value& value : graph.values()) {
      if (static_cast<double>(value.shape.size()) >= kMaxVoxels)
        throw InputError(
            "the images are too large: a layer would have 2^31 values or more. Give them in parts");
    }
    program.emplace(graph, store.device());
    if (!store.device().is_gpu())
      require_memory(program->arena_bytes(), "the network on images of this size");
  }
};

ForwardPass::ForwardPass(const Model& model, std::unique_ptr<Device> device)
    : device_(std::move(device)), network_(model.spec), store_(network_.parameters(), *device_, DType::kF32) {
  store_.load(model.arrays);
}

ForwardPass::~ForwardPass() = default;

Shape ForwardPass::sample_shape(const ArrayView& images) const {
  const Architecture& architecture = network_.architecture();
  const bool is_3d = architecture.input == InputForm::kPatches;
  const int channels = architecture.slices * network_.inputs();
  const std::vector<std::int64_t>& sides = images.shape;
  if (sides.size() != (is_3d ? 5 : 4) || sides[1] != channels) {
    throw InputError("the images have the shape {}. This {} net takes (N, {}, {}H, W)", shape_text(images),
                     architecture.name, channels, is_3d ? "D, " : "");
  }
  if (!has_usable_size(images))
    throw InputError("the images have the shape {}. Give at least 1 and under 2^31 values",
                     shape_text(images));
  const auto from_end = [&](int axis) { return static_cast<int>(sides[sides.size() - axis]); };
  const Shape shape{.n = 1, .h = from_end(2), .w = from_end(1), .c = channels, .d = is_3d ? from_end(3) : 1};
  // A 3D net's multiples depend on its plan, and it checks them itself.
  if (const int multiple = architecture.size_multiple;
      !is_3d && (shape.h % multiple != 0 || shape.w % multiple != 0)) {
    throw InputError("the images have the shape {}. Pad their height and width to multiples of {}",
                     shape_text(images), multiple);
  }
  return shape;
}

FloatArray ForwardPass::operator()(const ArrayView& images) {
  const Shape shape = sample_shape(images);
  if (plan_ && plan_->image.shape() != shape) plan_.reset();
  if (!plan_) plan_ = std::make_unique<Plan>(network_, store_, shape);

  const std::int64_t samples = images.shape[0];
  const Shape& out = plan_->logits.shape();
  FloatArray logits{.shape = {samples, out.c, out.h, out.w}};
  if (images.shape.size() == 5) logits.shape.insert(logits.shape.begin() + 2, out.d);
  logits.values.reserve(samples * out.size());
  // In inference no sample affects another, so one at a time will do, and bounds the memory.
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    stop_if_interrupted();
    const std::vector<float> image = channels_last(images, sample, shape);
    if (!all_finite(image))
      throw InputError("image {} has values that are NaN or infinite. Replace them with 0", sample);
    plan_->program->write(plan_->image, image);
    plan_->program->run();
    append_channels_first(logits.values, plan_->program->read(plan_->logits), out.c);
  }
  return logits;
}

}  // namespace gyrus
