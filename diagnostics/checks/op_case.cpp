#include "diagnostics/checks/op_case.h"

#include <algorithm>
#include <cmath>

#include "nn/transfer.h"

namespace gyrus {
namespace {

void round_in_place(const Operand& operand, DType precision) {
  for (std::int64_t pixel = 0; pixel < operand.shape.pixels(); ++pixel) {
    for (float& value : std::span(operand.as<float>() + pixel * operand.pitch, operand.shape.c))
      value = rounded(value, precision);
  }
}

}  // namespace

CaseRun::CaseRun(const OpCase& op_case, Device& device, DType precision, Fusion fusion, Arithmetic arithmetic)
    : device_(device), graph_(op_case.mode, precision) {
  op_case.record(*this);
  const std::vector<Seed> gradients = gyrus::differentiate(graph_, seeds_);
  if (!seeds_.empty() && gradients.size() != variables_.size())
    throw Error("{}: a variable has no gradient", op_case.name);
  for (const Seed& gradient : gradients) compare(gradient.gradient);
  if (arithmetic == Arithmetic::kImitated) widen();
  program_ = std::make_unique<Program>(graph_, device, fusion);
}

void CaseRun::widen() {
  for (Value& value : graph_.values()) {
    was_narrow_.push_back(size_of(value.type) == 2);
    if (was_narrow_.back()) value.type = DType::kF32;
  }
}

// Of the tensors that passes add, only those with a few values for each channel are fp32 in every precision.
bool CaseRun::is_rounded(Tensor tensor) const {
  const auto id = static_cast<std::size_t>(tensor.value().id);
  if (id < was_narrow_.size()) return was_narrow_[id];
  return tensor.type() == DType::kF32 && !op::is_per_channel(tensor.shape());
}

Tensor CaseRun::add_variable(Shape shape, DType type) {
  std::vector<float> levels;
  for (int level = 1; level <= 127; ++level) {
    levels.insert(levels.end(), {static_cast<float>(level) * kGap, static_cast<float>(-level) * kGap});
  }
  random_.shuffle(levels);
  // 251 is prime, so values repeat at no fixed offset in any shape.
  std::vector<float> values(shape.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = levels[i % 251];
  variables_.push_back({graph_.input(shape, type), std::move(values)});
  variables_.back().tensor.value().is_trainable = true;
  return variables_.back().tensor;
}

Tensor CaseRun::variable(Shape shape) { return add_variable(shape, graph_.precision()); }

Tensor CaseRun::fp32_variable(Shape shape) { return add_variable(shape, DType::kF32); }

Tensor CaseRun::constant(Shape shape, DType type, const std::function<float(Random&)>& draw) {
  std::vector<float> values(shape.size());
  for (float& value : values)
    value = type == DType::kI32 ? draw(random_) : rounded(rounded(draw(random_), DType::kBF16), DType::kF16);
  return constants_.emplace_back(Input{graph_.input(shape, type), std::move(values)}).tensor;
}

Tensor CaseRun::state(Shape shape, float low, float high) {
  const Tensor tensor =
      constant(shape, DType::kF32, [=](Random& random) { return random.uniform(low, high); });
  tensor.value().external = memory_.emplace_back(device_.allocate(shape.size() * sizeof(float))).get();
  return tensor;
}

void CaseRun::compare(Tensor result) { results_.push_back(Graph::expose(result)); }

void CaseRun::differentiate(Tensor result) {
  compare(result);
  seeds_.push_back({result, constant(result.shape(), result.type(),
                                     [](Random& random) { return random.uniform(-1, 1); })});
  terms_.push_back({result, constants_.back().values});
}

void CaseRun::differentiate(const Loss& loss) {
  compare(loss.value);
  seeds_.insert(seeds_.end(), loss.seeds.begin(), loss.seeds.end());
  terms_.push_back({loss.value, {1}});
}

void CaseRun::execute() {
  for (const auto* inputs : {&variables_, &constants_}) {
    for (const Input& input : *inputs) program_->write(input.tensor, input.values);
  }
  if (was_narrow_.empty()) return program_->run();
  for (std::size_t step = 0; step < program_->steps().size(); ++step) {
    const Launch launch = program_->launch(step);
    launch.kernel.run(launch.call);
    const std::vector<Tensor>& outputs = program_->steps()[step].node->outputs;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] && is_rounded(outputs[i])) round_in_place(launch.call.outputs[i], graph_.precision());
    }
  }
}

std::vector<std::vector<float>> CaseRun::run() {
  execute();
  std::vector<std::vector<float>> values(results_.size());
  std::ranges::transform(results_, values.begin(), [&](Tensor result) { return program_->read(result); });
  return values;
}

double CaseRun::objective() {
  execute();
  double total = 0;
  for (const Input& term : terms_) {
    const std::vector<float> values = program_->read(term.tensor);
    for (std::size_t i = 0; i < values.size(); ++i) total += static_cast<double>(values[i]) * term.values[i];
  }
  return total;
}

double relative_error(std::span<const float> actual, std::span<const float> expected) {
  if (actual.size() != expected.size()) return INFINITY;
  double difference = 0, magnitude = 1e-30;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (!std::isfinite(actual[i]) || !std::isfinite(expected[i])) return INFINITY;
    difference = std::max(difference, std::abs(static_cast<double>(actual[i]) - expected[i]));
    magnitude = std::max<double>(magnitude, std::abs(expected[i]));
  }
  return difference / magnitude;
}

double relative_error(const std::vector<std::vector<float>>& actual,
                      const std::vector<std::vector<float>>& expected) {
  if (actual.empty() || actual.size() != expected.size()) return INFINITY;
  double worst = 0;
  for (std::size_t i = 0; i < actual.size(); ++i)
    worst = std::max(worst, relative_error(actual[i], expected[i]));
  return worst;
}

}  // namespace gyrus
