#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/random.h"
#include "nn/autograd.h"
#include "nn/program.h"

// Small graphs that between them run every op. One table serves the gradient check, the comparison of
// fused with unfused, and the comparison of a GPU with the CPU.
namespace gyrus {

class CaseRun;

struct OpCase {
  std::string name;
  std::function<void(CaseRun&)> record;
  Mode mode = Mode::kTraining;
};

const std::vector<OpCase>& op_cases();
// Those of them that are not about layers.
std::vector<OpCase> training_cases();
// Those of the 3D U-Net.
std::vector<OpCase> volume_cases();

// One case, recorded and ready to run on one device. Its inputs are the same on every device, and exact
// in every precision.
class CaseRun {
 public:
  struct Input {
    Tensor tensor;
    std::vector<float> values;
  };

  // kImitated imitates a 16-bit precision: it runs in fp32 on the CPU, and each kernel's results are rounded
  // afterwards.
  enum class Arithmetic : std::uint8_t { kNative, kImitated };

  CaseRun(const OpCase& op_case, Device& device, DType precision, Fusion fusion,
          Arithmetic arithmetic = Arithmetic::kNative);

  // ---- For a case to record itself ----
  Graph& graph() { return graph_; }
  // An input in the graph's precision whose gradient is wanted. Within about 250 neighbours its values
  // differ from each other and from zero by kGap, so small changes cross no kink of ReLU or max.
  static constexpr float kGap = 1.0F / 64;
  Tensor variable(Shape shape);
  Tensor fp32_variable(Shape shape);
  Tensor constant(Shape shape, DType type, const std::function<float(Random&)>& draw);
  // Memory that the graph updates in place.
  Tensor state(Shape shape, float low, float high);
  // A copy that lasts as long as this run.
  template <class T>
  T* copy(const std::vector<T>& items, bool on_host = false) {
    if (!on_host) return reinterpret_cast<T*>(memory_.emplace_back(device_.copy_of(std::span(items))).get());
    const auto kept = std::make_shared<std::vector<T>>(items);
    memory_.emplace_back(reinterpret_cast<std::byte*>(kept->data()), [kept](std::byte*) {});
    return kept->data();
  }
  template <class T>
  Tensor bytes(const std::vector<T>& items, bool on_host = false) {
    return graph_.external_bytes(copy(items, on_host), items.size() * sizeof(T));
  }
  void compare(Tensor result);
  // Also differentiates the sum of the tensor's elements, each with a random weight.
  void differentiate(Tensor result);
  void differentiate(const Loss& loss);

  // ---- For checks ----
  // The compared tensors, then the variables' gradients.
  std::vector<std::vector<float>> run();
  // The differentiated sum at the variables' present values.
  double objective();
  std::vector<Input>& variables() { return variables_; }
  Program& program() { return *program_; }

 private:
  Tensor add_variable(Shape shape, DType type);
  void widen();
  bool is_rounded(Tensor tensor) const;
  void execute();

  Device& device_;
  Graph graph_;
  Random random_{7};
  std::vector<Memory> memory_;
  std::vector<Input> variables_, constants_;
  std::vector<Input> terms_;  // of the objective, with their weights
  std::vector<Tensor> results_;
  std::vector<Seed> seeds_;
  std::vector<bool> was_narrow_;  // for an imitation, by the id of a recorded tensor
  std::unique_ptr<Program> program_;
};

// The largest difference over the largest magnitude of `expected`; infinite if any value is not finite.
double relative_error(std::span<const float> actual, std::span<const float> expected);
// The worst of a case's results.
double relative_error(const std::vector<std::vector<float>>& actual,
                      const std::vector<std::vector<float>>& expected);

// What relative_error may be between a device and the CPU: rounding in sums for fp32, and otherwise a few
// roundings to 8 or 11 bits.
constexpr double tolerance(DType precision) {
  return precision == DType::kF32 ? 1e-4 : precision == DType::kBF16 ? 3e-2 : 4e-3;
}

}  // namespace gyrus
