#include "optim/adam.h"

#include <algorithm>
#include <cmath>

#include "nn/ops.h"
#include "nn/transfer.h"
#include "optim/loss_scaling.h"

namespace gyrus {

Adam::Adam(const ParameterStore& store, op::AdamSettings settings)
    : store_(store),
      settings_(settings),
      groups_{make_group(Role::kMatrix), make_group(Role::kVector)},
      state_(store.device().allocate(sizeof(op::StepState))) {}

Adam::Group Adam::make_group(Role role) const {
  Device& device = store_.device();
  const std::size_t length = store_.list().buffer_length(role);
  return {role, device.allocate(length * size_of(store_.working_type(role))),
          device.allocate(length * sizeof(float)), device.allocate(length * sizeof(float))};
}

std::byte* Adam::gradient_of(const Parameter& parameter) const {
  return gradient_buffer(parameter.role) + parameter.offset * size_of(store_.working_type(parameter.role));
}

std::byte* Adam::moments_of(const Parameter& parameter, Memory Group::* moments) const {
  return (groups_[static_cast<int>(parameter.role)].*moments).get() + parameter.offset * sizeof(float);
}

Tensor Adam::state(Graph& graph) const { return graph.external_bytes(state_.get(), sizeof(op::StepState)); }

void Adam::minimise(const Loss& loss) const {
  Graph& graph = loss.value.graph();
  const Tensor step_state = state(graph);
  scale_gradients(loss, step_state);
  const std::vector<Seed> gradients = differentiate(graph, loss.seeds);
  // Each gradient is written straight into its place in the flat buffer.
  for (const Parameter& parameter : store_.list().all()) {
    const auto found = std::ranges::find(gradients, parameter.in(loss.value), &Seed::tensor);
    if (found == gradients.end()) continue;
    Tensor gradient = found->gradient;
    if (gradient.value().external != nullptr) gradient = slice_channels(gradient, 0, gradient.shape().c);
    gradient.value().external = gradient_of(parameter);
  }

  std::vector<const Group*> used;
  std::vector<Tensor> flat_gradients;
  for (const Group& group : groups_) {
    constexpr int kRow = ParameterList::kAlignment;
    const Shape flat{static_cast<int>(store_.list().buffer_length(group.role) / kRow), 1, 1, kRow};
    if (flat.n == 0) continue;
    used.push_back(&group);
    flat_gradients.push_back(graph.external(group.gradients.get(), flat, store_.working_type(group.role)));
  }
  skip_on_overflow(flat_gradients, step_state, store_);
  graph.record(op::Advance{settings_}, {loss.value}, {step_state});
  for (std::size_t i = 0; i < used.size(); ++i) update(*used[i], flat_gradients[i], step_state);
}

void Adam::update(const Group& group, Tensor gradients, Tensor step_state) const {
  Graph& graph = gradients.graph();
  const auto flat = [&](void* memory, DType type) { return graph.external(memory, gradients.shape(), type); };
  const Tensor shadow =
      gradients.type() == DType::kF32 ? Tensor() : flat(store_.working(group.role), gradients.type());
  graph.record(op::Adam{settings_}, {step_state, gradients},
               {flat(store_.master(group.role), DType::kF32), flat(group.first_moments.get(), DType::kF32),
                flat(group.second_moments.get(), DType::kF32), shadow});
}

void Adam::set_schedule(const Schedule& schedule) {
  op::StepState state = read_state();
  state.peak_rate = schedule.peak_rate;
  state.warmup_steps = schedule.warmup_steps;
  state.decay_end = schedule.decay_end;
  store_.device().upload(state_.get(), &state, sizeof state);
}

op::StepState Adam::read_state() const {
  op::StepState state;
  store_.device().download(&state, state_.get(), sizeof state);
  return state;
}

Arrays Adam::gradients() const {
  const int exponent = read_state().loss_scale.gradient_exponent;
  Arrays arrays;
  for (const Parameter& parameter : store_.list().all()) {
    if (parameter.role == Role::kStatistic) continue;
    std::vector<float> values = download_values(store_.device(), gradient_of(parameter),
                                                store_.working_type(parameter.role), parameter.shape.size());
    for (float& value : values) value = std::ldexp(value, -exponent);
    arrays[parameter.name] = {parameter.shape, std::move(values)};
  }
  return arrays;
}

AdamState Adam::save() const {
  const op::StepState state = read_state();
  AdamState saved{state.step, state.rate, state.loss_scale};
  for (const Parameter& parameter : store_.list().all()) {
    if (parameter.role == Role::kStatistic) continue;
    const auto download = [&](Memory Group::* moments) {
      return Array{parameter.shape, download_values(store_.device(), moments_of(parameter, moments),
                                                    DType::kF32, parameter.shape.size())};
    };
    saved.first_moments[parameter.name] = download(&Group::first_moments);
    saved.second_moments[parameter.name] = download(&Group::second_moments);
  }
  return saved;
}

void Adam::load(const AdamState& saved) {
  const op::StepState state{.step = saved.step, .rate = saved.rate, .loss_scale = saved.loss_scale};
  store_.device().upload(state_.get(), &state, sizeof state);
  for (const Parameter& parameter : store_.list().all()) {
    if (parameter.role == Role::kStatistic) continue;
    const auto upload = [&](Memory Group::* moments, const Arrays& arrays) {
      const auto found = arrays.find(parameter.name);
      if (found == arrays.end() || found->second.shape != parameter.shape)
        throw InputError("Adam's moments of {} are missing or misshapen", parameter.name);
      upload_values(store_.device(), moments_of(parameter, moments), DType::kF32, found->second.values);
    };
    upload(&Group::first_moments, saved.first_moments);
    upload(&Group::second_moments, saved.second_moments);
  }
}

std::size_t Adam::bytes() const {
  std::size_t total = sizeof(op::StepState);
  for (const Group& group : groups_) {
    total += store_.list().buffer_length(group.role) *
             (2 * sizeof(float) + size_of(store_.working_type(group.role)));
  }
  return total;
}

}  // namespace gyrus
