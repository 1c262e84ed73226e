#include "diagnostics/workloads.h"

#include <algorithm>
#include <numeric>

#include "models/network.h"

namespace gyrus {
namespace {

using LossOfImages = std::function<Loss(Tensor, WorkloadRun&)>;

constexpr int kImageNetClasses = 1000;

template <int kValue>
float a_quarter_positive(Random& random) {
  return random.below(4) == 0 ? kValue : 0;
}

Tensor targets_for(Tensor logits, WorkloadRun& run) {
  return run.labels(logits.graph(), logits.shape(), DType::kF32, a_quarter_positive<1>);
}

Tensor label_per_image(Tensor images, WorkloadRun& run, WorkloadRun::Draw draw) {
  return run.labels(images.graph(), {images.shape().n, 1, 1, 1}, DType::kI32, draw);
}

LossOfImages mil(ParameterList& list) {
  return [net = MultiScaleNet(list, {})](Tensor images, WorkloadRun& run) {
    return mil_loss(net(images), label_per_image(images, run, a_quarter_positive<4>), {.pool = 10});
  };
}

LossOfImages classifier(ParameterList& list) {
  return [net = ResNetClassifier(list, {}, 1)](Tensor images, WorkloadRun& run) {
    const Tensor logits = net(images);
    return pixel_loss(logits, targets_for(logits, run));
  };
}

LossOfImages resnet50(ParameterList& list) {
  const ResNetClassifier net(list, {.variant = ResNetVariant::kTorch}, kImageNetClasses);
  return [net](Tensor images, WorkloadRun& run) {
    const auto any_class = [](Random& random) { return static_cast<float>(random.below(kImageNetClasses)); };
    return softmax_loss(net(images), label_per_image(images, run, any_class));
  };
}

LossOfImages segmentation(const Forward& forward, PixelObjective objective, bool is_exclusive) {
  return [=](Tensor images, WorkloadRun& run) {
    const NetworkOutput output = forward(images);
    const Tensor targets = is_exclusive ? run.one_hot_labels(images.graph(), output.logits.shape())
                                        : targets_for(output.logits, run);
    return segmentation_loss(output, targets, objective, is_exclusive);
  };
}

// An architecture's step with its default loss. One that sets itself up does so for cubic voxels on a CPU.
Workload usual_workload(const Architecture& architecture) {
  const BenchmarkStep& step = architecture.benchmark;
  const auto declare = [architecture](ParameterList& list) -> LossOfImages {
    const BenchmarkStep& own = architecture.benchmark;
    NetworkShape shape{std::max(own.inputs, architecture.least_inputs), own.outputs};
    if (architecture.plan != nullptr)
      shape.plan = architecture.plan({{own.size.width, own.size.height, own.size.depth}, {1, 1, 1}});
    return segmentation(architecture.build(list, shape), architecture.defaults.objective, own.is_exclusive);
  };
  const bool is_3d = architecture.input == InputForm::kPatches;
  const int multiple = architecture.size_multiple;
  return {.name = architecture.name,
          .height = step.size.height,
          .width = step.size.width,
          .channels = architecture.slices * std::max(step.inputs, architecture.least_inputs),
          .cpu_batch = step.cpu_batch,
          .gpu_batch = step.gpu_batch,
          .declare = declare,
          .side_multiple = {is_3d ? multiple : 1, multiple, multiple},
          .depth = !is_3d                ? 0
                   : step.size.depth > 1 ? step.size.depth
                                         : 2 * multiple};
}

std::vector<float> draw_one_hot(const Shape& shape, Random& random) {
  std::vector<float> values(shape.size());
  for (std::size_t first = 0; first < values.size(); first += shape.c)
    values[first + random.below(shape.c)] = 1;
  return values;
}

}  // namespace

std::string Workload::size_text() const {
  return depth == 0 ? fmt::format("{}x{}", height, width) : fmt::format("{}x{}x{}", depth, height, width);
}

const std::vector<Workload>& workloads() {
  static const std::vector<Workload> all = [] {
    // The steps that no segmentation model takes.
    std::vector<Workload> list{{.name = "mil",
                                .height = 176,
                                .width = 144,
                                .channels = 3,
                                .cpu_batch = 32,
                                .gpu_batch = 32,
                                .declare = mil,
                                .side_multiple = 16,
                                .least_side = 48},
                               {.name = "classifier",
                                .height = 176,
                                .width = 144,
                                .channels = 3,
                                .cpu_batch = 32,
                                .gpu_batch = 32,
                                .declare = classifier},
                               {.name = "resnet50",
                                .height = 224,
                                .width = 224,
                                .channels = 3,
                                .cpu_batch = 16,
                                .gpu_batch = 256,
                                .declare = resnet50}};
    std::ranges::transform(architectures(), std::inserter(list, list.begin()), usual_workload);
    return list;
  }();
  return all;
}

const Workload& find_workload(std::string_view name) {
  const auto found = std::ranges::find(workloads(), name, &Workload::name);
  if (found == workloads().end())
    throw InputError("{}: no such workload; use one of {}", name, workload_names());
  return *found;
}

std::string workload_names() {
  std::string names;
  for (const Workload& workload : workloads())
    names += fmt::format("{}{}", names.empty() ? "" : ", ", workload.name);
  return names;
}

Workload workload_of(const Model& model, PixelObjective objective) {
  const auto network = std::make_shared<const Network>(model.spec);
  const Architecture& architecture = network->architecture();
  Workload workload = usual_workload(architecture);
  workload.channels = architecture.slices * network->inputs();
  workload.weights = std::make_shared<const Arrays>(model.arrays);
  workload.declare = [network, objective](ParameterList& list) {
    list = network->parameters();
    return segmentation([network](Tensor images) { return (*network)(images); }, objective,
                        network->spec().task.is_exclusive());
  };
  if (architecture.input != InputForm::kPatches) return workload;
  const NetworkPlan& plan = model.spec.plan;
  if (!plan.levels.empty()) workload.side_multiple = UNetConfig{.levels = plan.levels}.size_multiple();
  return resized(workload, plan.patch.height, plan.patch.width, plan.patch.depth);
}

Workload fitted(Workload workload) {
  const auto fit = [&](int side, int multiple) {
    return round_up(std::max(side, workload.least_side), multiple);
  };
  workload.height = fit(workload.height, workload.side_multiple.h);
  workload.width = fit(workload.width, workload.side_multiple.w);
  if (workload.depth != 0) workload.depth = fit(workload.depth, workload.side_multiple.d);
  return workload;
}

Workload resized(Workload workload, int height, int width, int depth) {
  if ((depth == 0) != (workload.depth == 0)) {
    throw InputError("{} is a {} network: write its size as in {}", workload.name,
                     workload.depth == 0 ? "2D" : "3D", workload.size_text());
  }
  workload.height = height;
  workload.width = width;
  workload.depth = depth;
  if (const Workload nearest = fitted(workload); nearest.images(1) != workload.images(1)) {
    throw InputError("{} cannot take images of {}: the sides must be multiples of {}{}. Try {}",
                     workload.name, workload.size_text(), to_string(workload.side_multiple),
                     workload.least_side > 1 ? fmt::format(" and at least {}", workload.least_side) : "",
                     nearest.size_text());
  }
  return workload;
}

WorkloadRun::WorkloadRun(const Workload& workload, Device& device, DType precision, int batch, Fusion fusion,
                         Mode mode)
    : weights_(workload.weights) {
  ParameterList list;
  const LossOfImages loss = workload.declare(list);
  store_ = std::make_unique<ParameterStore>(std::move(list), device, precision);
  const Objective objective = [&](Graph& graph, Tensor) {
    images_ = graph.input(workload.images(batch), precision);
    return loss(images_, *this);
  };
  if (mode == Mode::kTraining) {
    step_ = std::make_unique<TrainingStep>(*store_, objective, fusion);
    return;
  }
  // Nothing reads the loss, so the program drops it.
  forward_graph_ = std::make_unique<Graph>(mode, precision, store_.get());
  for (const Seed& seed : objective(*forward_graph_, {}).seeds) logits_ = Graph::expose(seed.tensor);
  forward_ = std::make_unique<Program>(*forward_graph_, device, fusion);
}

float WorkloadRun::result() {
  if (step_) {
    const op::StepState state = step_->adam().read_state();
    return state.losses[(state.step - 1) % op::StepState::kHistory];
  }
  const std::vector<float> logits = forward_->read(logits_);
  return std::accumulate(logits.begin(), logits.end(), 0.0F) / static_cast<float>(logits.size());
}

Tensor WorkloadRun::labels(Graph& graph, Shape shape, DType type, Draw draw) {
  return labels_.emplace_back(Labels{graph.input(shape, type), draw}).tensor;
}

void WorkloadRun::fill(std::uint64_t seed) {
  store_->load(weights_ ? *weights_ : store_->list().initial_values(seed));
  if (step_) step_->adam().set_schedule({.peak_rate = 1e-4F});
  Random random(seed);
  const auto write = [&](Tensor tensor, const auto& draw) {
    std::vector<float> values(tensor.shape().size());
    std::ranges::generate(values, draw);
    program().write(tensor, values);
  };
  write(images_, [&] { return random.normal(); });
  if (!step_) return;
  for (const Labels& labels : labels_) {
    if (labels.draw != nullptr) {
      write(labels.tensor, [&] { return labels.draw(random); });
    } else {
      program().write(labels.tensor, draw_one_hot(labels.tensor.shape(), random));
    }
  }
}

}  // namespace gyrus
