// Host stand-ins for the few calls that the back end's kernels make to NVIDIA's libraries.

#include <cublas_v2.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "kernels/cpu/cpu_device.h"
#include "kernels/cuda/conv/conv_plan.h"
#include "kernels/cuda/precision.h"
#include "nn/transfer.h"
#include "tests/cuda/shim/fibers.h"

namespace gyrus {
namespace {

using cuda::ConvProblem;
using enum ConvProblem::Slot;

constexpr std::size_t kEngineWorkspaceBytes = 100;

float element(const void* array, DType type, std::int64_t index) {
  return cuda::with_type(type,
                         [&]<class T>() { return static_cast<float>(static_cast<const T*>(array)[index]); });
}

void set_element(void* array, DType type, std::int64_t index, float value) {
  cuda::with_type(type, [&]<class T>() { static_cast<T*>(array)[index] = static_cast<T>(value); });
}

DType type_of(cudaDataType type) {
  return type == CUDA_R_16BF ? DType::kBF16 : type == CUDA_R_16F ? DType::kF16 : DType::kF32;
}

// Where an operand has its i-th value.
std::int64_t place(const Operand& operand, std::int64_t i) {
  return i / operand.shape.c * operand.pitch + i % operand.shape.c;
}

std::vector<float> values_of(const Operand& operand) {
  std::vector<float> values(operand.shape.size());
  for (std::int64_t i = 0; i < operand.shape.size(); ++i)
    values[i] = element(operand.data, operand.type, place(operand, i));
  return values;
}

void require_what_cudnn_does(const ConvProblem& problem) {
  for (int slot = 0; slot < ConvProblem::kSlotCount; ++slot) {
    const Operand& operand = problem.operands[slot];
    if (!operand) continue;
    if (operand.type != (slot == kSums || slot == kSquares ? DType::kF32 : problem.precision()))
      throw Error("{}: cuDNN was given an operand of the wrong type", problem.op);
    if (reinterpret_cast<std::uintptr_t>(operand.data) % cuda::kCudnnAlignment != 0)
      throw Error("{}: cuDNN was given a misaligned operand", problem.op);
    if (slot != kOutput && operand.data == problem.operands[kOutput].data)
      throw Error("{}: cuDNN was told to overwrite an input", problem.op);
  }
}

// The CPU's convolution, on dense fp32 values.
std::vector<float> product(const ConvProblem& problem, std::vector<float> first, std::vector<float> second) {
  std::vector<float> result(problem.operands[kOutput].shape.size());
  const auto dense = [&](ConvProblem::Slot slot, std::vector<float>& values) {
    const Shape& shape = problem.operands[slot].shape;
    return Operand{DType::kF32, shape, shape.c, 0, values.data()};
  };
  Call call{
      problem.op, problem.settings, {dense(kFirst, first), dense(kSecond, second)}, {dense(kOutput, result)}};
  const auto cpu = cpu::open_device();
  const Kernel kernel = cpu->prepare(call);
  const Memory workspace = cpu->allocate(kernel.workspace_bytes);
  call.workspace = workspace.get();
  kernel.run(call);
  return result;
}

void convolve(const ConvProblem& problem, void* workspace, cudnnContext*) {
  require_what_cudnn_does(problem);
  if (shim::only_counts()) return;
  std::memset(workspace, 0xFF, kEngineWorkspaceBytes);  // shows if that overlaps an operand
  const auto values = [&](ConvProblem::Slot slot) { return values_of(problem.operands[slot]); };

  std::vector first = values(kFirst);
  const std::vector scale = values(kScale), shift = values(kShift);
  for (std::size_t i = 0; i < first.size() && !scale.empty(); ++i) {
    const float value = first[i] * scale[i % scale.size()] + shift[i % shift.size()];
    first[i] = rounded(std::fmax(value, 0.0F), problem.precision());
  }

  const Operand& output = problem.operands[kOutput];
  const std::vector result = product(problem, first, values(kSecond)), bias = values(kBias),
                    addend = values(kAddend);
  std::vector<double> sums(output.shape.c), squares(output.shape.c);
  for (std::int64_t i = 0; i < output.shape.size(); ++i) {
    const std::int64_t channel = i % output.shape.c;
    float value = result[i] + (bias.empty() ? 0 : bias[channel]) + (addend.empty() ? 0 : addend[i]);
    value = rounded(problem.relu && value < 0 ? 0 : value, output.type);
    set_element(output.data, output.type, place(output, i), value);
    sums[channel] += value;
    squares[channel] += value * value;
  }
  if (!problem.operands[kSums]) return;
  std::ranges::copy(sums, problem.operands[kSums].as<float>());
  std::ranges::copy(squares, problem.operands[kSquares].as<float>());
}

}  // namespace

const std::vector<cuda::ConvEngine>& cuda::ConvPlanner::engines(const ConvProblem&) {
  const auto build = [] { return ConvPlan{convolve, kEngineWorkspaceBytes}; };
  static const std::vector<ConvEngine> on_host{{"one", false, build}, {"other", false, build}};
  return on_host;
}

}  // namespace gyrus

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t) { return "refused by the stand-in"; }
const char* cublasGetStatusString(cublasStatus_t) { return "refused by the stand-in"; }

cudaError_t cudaMemcpyAsync(void* dst, const void* src, std::size_t count, cudaMemcpyKind, cudaStream_t) {
  std::memcpy(dst, src, count);
  return cudaSuccess;
}

cudaError_t cudaMemcpy2DAsync(void* dst, std::size_t dpitch, const void* src, std::size_t spitch,
                              std::size_t width, std::size_t height, cudaMemcpyKind, cudaStream_t) {
  for (std::size_t row = 0; row < height; ++row)
    std::memcpy(static_cast<char*>(dst) + row * dpitch, static_cast<const char*>(src) + row * spitch, width);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** ptr, std::size_t size) {
  *ptr = std::malloc(size);
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* ptr) {
  std::free(ptr);
  return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t, cudaHostFn_t fn, void* userData) {
  fn(userData);
  return cudaSuccess;
}

// C = alpha op(A) op(B) + beta C, all column-major, as cuBLAS's manual defines it.
cublasStatus_t cublasGemmEx(cublasHandle_t, cublasOperation_t transa, cublasOperation_t transb, int m, int n,
                            int k, const void* alpha, const void* A, cudaDataType Atype, int lda,
                            const void* B, cudaDataType Btype, int ldb, const void* beta, void* C,
                            cudaDataType Ctype, int ldc, cublasComputeType_t, cublasGemmAlgo_t) {
  using gyrus::element;
  const bool plain_a = transa == CUBLAS_OP_N, plain_b = transb == CUBLAS_OP_N;
  const gyrus::DType type = gyrus::type_of(Ctype);
  if (lda < (plain_a ? m : k) || ldb < (plain_b ? k : n) || ldc < m) return CUBLAS_STATUS_INVALID_VALUE;
  if (Atype != Ctype || Btype != Ctype) return CUBLAS_STATUS_NOT_SUPPORTED;
  if (gyrus::shim::only_counts()) return CUBLAS_STATUS_SUCCESS;
  const float gain = *static_cast<const float*>(alpha), keep = *static_cast<const float*>(beta);
  for (std::int64_t column = 0; column < n; ++column) {
    for (std::int64_t row = 0; row < m; ++row) {
      float sum = 0;
      for (std::int64_t i = 0; i < k; ++i) {
        sum += element(A, type, plain_a ? row + i * lda : i + row * lda) *
               element(B, type, plain_b ? i + column * ldb : column + i * ldb);
      }
      const std::int64_t at = row + column * ldc;
      gyrus::set_element(C, type, at, gain * sum + (keep == 0 ? 0 : keep * element(C, type, at)));
    }
  }
  return CUBLAS_STATUS_SUCCESS;
}
