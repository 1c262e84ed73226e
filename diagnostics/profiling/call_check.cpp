#include "diagnostics/profiling/call_check.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>

#include "diagnostics/checks/op_case.h"
#include "diagnostics/profiling/references.h"
#include "diagnostics/profiling/step_costs.h"
#include "kernels/cpu/cpu_device.h"
#include "nn/lowering.h"
#include "nn/transfer.h"

namespace gyrus {
namespace {

// From an operand's first element to its last, with a view's neighbours.
std::vector<float> read_extent(Device& device, const Operand& operand) {
  const std::size_t count = std::size_t{1} * (operand.shape.pixels() - 1) * operand.pitch + operand.shape.c;
  return download_values(device, operand.data, operand.type, count);
}

std::vector<float> read(Device& device, const Operand& operand) {
  std::vector<float> values = read_extent(device, operand);
  for (std::int64_t pixel = 1; !operand.is_dense() && pixel < operand.shape.pixels(); ++pixel)
    std::copy_n(&values[pixel * operand.pitch], operand.shape.c, &values[pixel * operand.shape.c]);
  values.resize(operand.shape.size());
  return values;
}

void write(Device& device, const Operand& operand, const std::vector<float>& values) {
  if (operand.is_dense()) return upload_values(device, operand.data, operand.type, values);
  std::vector<float> extent = read_extent(device, operand);
  for (std::int64_t pixel = 0; pixel < operand.shape.pixels(); ++pixel)
    std::copy_n(&values[pixel * operand.shape.c], operand.shape.c, &extent[pixel * operand.pitch]);
  upload_values(device, operand.data, operand.type, extent);
}

std::vector<std::byte> bytes_of(Device& device, const IsolatedCall::Buffer& buffer) {
  std::vector<std::byte> bytes(buffer.bytes);
  device.download(bytes.data(), buffer.memory.get(), bytes.size());
  return bytes;
}

bool is_floating(DType type) { return type != DType::kI32 && type != DType::kU8; }

// A struct's fields are whole numbers and floats, and a device may round a float otherwise. Read as a float,
// a whole number that is wrong is still wrong by a large share of itself.
double struct_error(const std::vector<float>& actual_bytes, const std::vector<float>& expected_bytes) {
  const auto field = [](const std::vector<float>& bytes, std::size_t start) {
    std::array<std::uint8_t, sizeof(float)> word{};
    std::copy_n(&bytes[start], word.size(), word.begin());
    return word;
  };
  double worst = 0;
  for (std::size_t start = 0; start + sizeof(float) <= expected_bytes.size(); start += sizeof(float)) {
    const auto actual = field(actual_bytes, start), expected = field(expected_bytes, start);
    if (actual == expected) continue;
    const double error = std::abs(1.0 * std::bit_cast<float>(actual) / std::bit_cast<float>(expected) - 1);
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
  return worst;
}

// Returns its name. The portable one is preferred, since the kernel on trial may be the CPU's first choice.
std::string run_cpu_kernel(Device& cpu, Call call) {
  const std::vector<Kernel> kernels = cpu.alternatives(call);
  if (kernels.empty()) throw Error("{}: there is no reference for it, and no kernel on the CPU", call.op);
  const auto portable = std::ranges::find(kernels, "portable", implementation_of);
  const Kernel& kernel = portable != kernels.end() ? *portable : kernels.front();
  const Memory workspace = cpu.allocate(kernel.workspace_bytes);
  call.workspace = workspace.get();
  kernel.run(call);
  return implementation_of(kernel);
}

}  // namespace

std::string complaint(const std::string& kernel, const CallText& call, const Verdict& verdict) {
  std::string fault =
      fmt::format("its error is {:.1e}, and the limit is {:.0e}", verdict.error, verdict.limit);
  if (!std::isfinite(verdict.error)) fault = "an output is NaN or infinite, or was never written";
  if (verdict.strayed) fault = "it wrote outside its outputs";
  return fmt::format("the kernel {} is wrong for {} on {}: {}", kernel, call.op, call.shapes, fault);
}

CallCheck::CallCheck(IsolatedCall& call) : call_(call) {
  compute_expected();
  // What a kernel leaves unwritten must not pass for a result.
  const std::vector<Tensor> reads = call.node().reads();
  for (const Tensor output : call.node().writes()) {
    const Operand operand = call.operand(output);
    const bool is_read = updates(call.node(), output) || std::ranges::any_of(reads, [&](Tensor input) {
                           return call.operand(input).data == operand.data;
                         });
    if (!is_read && is_floating(operand.type))
      write(call.device(), operand, std::vector(operand.shape.size(), NAN));
  }
  for (const auto& buffer : call.buffers()) before_.push_back(bytes_of(call.device(), buffer));
}

void CallCheck::compute_expected() {
  const auto cpu = cpu::open_device();
  std::map<int, Memory> copies;  // by the tensor's id
  const auto on_host = [&](Tensor tensor) {
    const Operand source = call_.operand(tensor);
    Operand copy{is_floating(source.type) ? DType::kF32 : source.type, source.shape, source.shape.c};
    Memory& memory = copies[tensor.value().id];
    if (!memory) {
      memory = cpu->allocate(copy.bytes());
      upload_values(*cpu, memory.get(), copy.type, read(call_.device(), source));
    }
    copy.data = memory.get();
    return copy;
  };
  const Node& node = call_.node();
  const Call plain = to_call(node, on_host);
  if (const auto result = run_reference(plain, call_.call().precision())) {
    size_of_sums_ = result->size_of_sums;
    for (const Tensor input : node.reads())
      write(call_.device(), call_.operand(input), read(*cpu, on_host(input)));
  } else {
    reference_ = fmt::format("the CPU's {} kernel", run_cpu_kernel(*cpu, plain));
  }
  for (const Tensor output : node.writes()) {
    const bool is_struct = output.type() == DType::kU8 && updates(node, output);
    expected_.push_back({call_.operand(output), read(*cpu, on_host(output)), is_struct});
  }
}

Verdict CallCheck::judge(const Kernel& kernel) {
  Device& device = call_.device();
  device.time_each(std::vector{call_.launch(kernel)});

  Verdict verdict{0, tolerance(call_.call().precision()), !others_are_unchanged()};
  for (const Expected& expected : expected_) {
    std::vector<float> actual = read(device, expected.output), wanted = expected.values;
    if (expected.is_struct) {
      verdict.error = std::max(verdict.error, struct_error(actual, wanted));
      continue;
    }
    if (expected.output.shape.pixels() == 1) {
      // One more element, equal in both, makes that the least magnitude.
      actual.push_back(size_of_sums_);
      wanted.push_back(size_of_sums_);
    }
    verdict.error = std::max(verdict.error, relative_error(actual, wanted));
  }
  for (std::size_t i = 0; i < before_.size(); ++i)
    device.upload(call_.buffers()[i].memory.get(), before_[i].data(), before_[i].size());
  return verdict;
}

bool CallCheck::others_are_unchanged() const {
  for (std::size_t i = 0; i < before_.size(); ++i) {
    const IsolatedCall::Buffer& buffer = call_.buffers()[i];
    std::vector<std::byte> after = bytes_of(call_.device(), buffer);
    for (const Expected& expected : expected_) {
      const Operand& output = expected.output;
      const std::size_t size = size_of(output.type);
      if (output.as<std::byte>() != buffer.memory.get() + output.offset * size) continue;
      for (std::size_t pixel = 0; pixel < static_cast<std::size_t>(output.shape.pixels()); ++pixel) {
        const std::size_t start = (pixel * output.pitch + output.offset) * size;
        std::copy_n(&before_[i][start], output.shape.c * size, &after[start]);
      }
    }
    if (after != before_[i]) return false;
  }
  return true;
}

}  // namespace gyrus
