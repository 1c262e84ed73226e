#pragma once

#include <array>
#include <vector>

#include "kernels/ops.h"
#include "nn/autograd.h"
#include "nn/parameters.h"

namespace gyrus {

struct Schedule {
  float peak_rate = 1e-3F;
  int warmup_steps = 0;
  int decay_end = 0;  // the step at which a cosine reaches zero; 0 keeps the rate constant
};

// What Adam carries from one step to the next. The moments have their parameters' names.
struct AdamState {
  int step = 0;
  float rate = 0;
  op::LossScale loss_scale;
  Arrays first_moments, second_moments;
};

// Adam (Kingma and Ba 2015) over a store's flat buffers; kernels/portable/adam.h has the formula. Its state,
// the schedule and the latest losses live on the device. It serves one graph: gradients that the graph does
// not write stay zero, so their parameters do not change.
class Adam {
 public:
  explicit Adam(const ParameterStore& store, op::AdamSettings settings = {});

  // The op::StepState, for ops that need the step count.
  Tensor state(Graph& graph) const;
  // Appends the backward pass and the update.
  void minimise(const Loss& loss) const;

  void set_schedule(const Schedule& schedule);
  // These wait for the device.
  op::StepState read_state() const;
  Arrays gradients() const;
  AdamState save() const;
  // Clears the schedule.
  void load(const AdamState& saved);

  // Flat, like the store's buffer of that role.
  std::byte* gradient_buffer(Role role) const { return groups_[static_cast<int>(role)].gradients.get(); }
  std::byte* state_buffer() const { return state_.get(); }

  std::size_t bytes() const;

 private:
  struct Group {
    Role role;
    Memory gradients, first_moments, second_moments;
  };
  Group make_group(Role role) const;
  void update(const Group& group, Tensor gradients, Tensor step_state) const;
  std::byte* gradient_of(const Parameter& parameter) const;
  std::byte* moments_of(const Parameter& parameter, Memory Group::* moments) const;

  const ParameterStore& store_;
  op::AdamSettings settings_;
  std::array<Group, 2> groups_;  // by role
  Memory state_;
};

}  // namespace gyrus
