#include "kernels/cuda/first_use/probe.h"

#include <algorithm>

#include "kernels/cuda/first_use/call_key.h"
#include "kernels/cuda/first_use/probe.cuh"

namespace gyrus::cuda {
namespace {

// Runs body(i) for every i below `count`, each of which takes about `steps` steps.
template <class Body>
void for_each_index(std::int64_t count, int steps, const Queue& queue, const Body& body) {
  constexpr std::int64_t kThreads = 128, kStepsPerThread = 64, kMostBlocks = 4096;
  const std::int64_t threads = std::min(count, divide_up(count * steps, kStepsPerThread));
  const std::int64_t blocks = std::min(divide_up(threads, kThreads), kMostBlocks);
  launch(probing::index_kernel<Body>, dim3(static_cast<unsigned>(blocks)), Block{kThreads}, queue, count,
         blocks * kThreads, body);
}

std::int64_t buffer_length(const Operand& operand) {
  return std::int64_t{operand.shape.pixels()} * operand.pitch + Probe::kMargin;
}

probing::Direction direction_of(const Call& call) {
  if (call.op == op::Conv::kName || call.op == op::Linear::kName) return probing::Direction::kForward;
  const bool to_data = call.op == op::ConvDataGradient::kName || call.op == op::LinearDataGradient::kName;
  return to_data ? probing::Direction::kToData : probing::Direction::kToWeights;
}

}  // namespace

bool is_per_channel(const Operand& operand) {
  return operand.type == DType::kF32 && op::is_per_channel(operand.shape);
}

void Probe::fill(const Operand& operand, Pattern pattern, int seed) const {
  for_each_index(buffer_length(operand), 1, queue_,
                 probing::Fill{{operand}, pattern, is_per_channel(operand), seed});
}

Probe::Flaws Probe::find_flaws(const Operand& operand) const {
  Flaws flaws;
  device_.upload(scratch_, &flaws, sizeof flaws);
  for_each_index(buffer_length(operand), 1, queue_,
                 probing::FindFlaws{{operand}, static_cast<Flaws*>(scratch_)});
  device_.download(&flaws, scratch_, sizeof flaws);
  return flaws;
}

// `count` sums of `length` terms each. Threads share a long sum, and the host adds up their parts.
template <class Terms>
std::vector<double> Probe::sums(int count, int length, const Terms& terms) const {
  if (count > kMostSums) throw Error("a trial cannot take {} sums at once", count);
  const int parts = std::clamp(length / 256, 1, kMostSums / count);
  std::vector<double> partial(std::size_t{1} * parts * count), totals(count);
  for_each_index(parts * count, length / parts, queue_,
                 probing::PartialSums<Terms>{terms, count, parts, static_cast<double*>(scratch_)});
  device_.download(partial.data(), scratch_, partial.size() * sizeof(double));
  for (int part = 0; part < parts; ++part) {
    for (int i = 0; i < count; ++i) totals[i] += partial[part * count + i];
  }
  return totals;
}

std::vector<double> Probe::sample(const Operand& operand, int count) const {
  return sums(count, 1, probing::Sample{{operand}, count});
}

int Probe::terms_of_product(const Call& call) {
  const Shape &first = call.inputs[0].shape, &second = call.inputs[1].shape;
  return direction_of(call) == probing::Direction::kToWeights ? second.pixels()
                                                              : second.positions() * first.c;
}

std::vector<double> Probe::sample_of_product(const Call& call, int count) const {
  const int length = terms_of_product(call);
  const probing::Product product{.direction = direction_of(call),
                                 .geometry = product_geometry(call).value(),
                                 .first = {call.inputs[0]},
                                 .second = {call.inputs[1]},
                                 .moments = {call.fused.input_moments},
                                 .gamma = {call.fused.input_gamma},
                                 .beta = {call.fused.input_beta},
                                 .bias = {call.fused.bias},
                                 .addend = {call.fused.addend},
                                 .output = call.outputs[0].shape,
                                 .count = count,
                                 .length = length};
  std::vector<double> values = sums(count, length, product);
  for (double& value : values) value = call.fused.has_activation() && value < 0 ? 0 : value;
  return values;
}

std::vector<double> Probe::channel_sums(const Operand& operand, bool of_squares) const {
  return sums(operand.shape.c, operand.shape.pixels(), probing::ChannelSum{{operand}, of_squares});
}

}  // namespace gyrus::cuda
