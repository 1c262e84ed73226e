#pragma once

#include <span>

#include "diagnostics/checks/op_case.h"
#include "diagnostics/workloads.h"

// What any device must pass: the CPU, the CUDA kernels on the host, and a real GPU.
namespace gyrus::testing {

// The MIL loss and its gradient against a reference that sorts, from 1 cell to more than 65,536.
void expect_mil_matches_sorting(Device& device, DType precision);

void expect_cases_match_cpu(std::span<const OpCase> cases, Device& device, DType precision);
// Shapes that outgrow one block or one grid of a GPU's loops, and operands that share memory.
const std::vector<OpCase>& edge_cases();

// NaN equals nothing.
bool have_equal_values(const Arrays& some, const Arrays& others);

// The same network on smaller images.
Workload shrunk(std::string_view name, int side);
// The loss and the gradients of one step.
void expect_gradients_match_cpu(const Workload& workload, int batch, Device& device, DType precision);
// The losses of several steps, each of which must count once.
void expect_training_matches_cpu(const Workload& workload, int batch, Device& device, DType precision);

// Dynamic loss scaling, for a device with fp16.
void expect_every_loss_is_scaled(Device& device);
void expect_skipped_steps_leave_no_trace(Device& device);
void expect_scale_stays_in_limits(Device& device);

}  // namespace gyrus::testing
