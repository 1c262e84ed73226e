#include "kernels/cuda/first_use/trials.h"

#include <algorithm>
#include <cmath>

#include "kernels/cuda/first_use/probe.h"
#include "kernels/open_device.h"
#include "kernels/ops.h"

namespace gyrus::cuda {
namespace {

using Pattern = Probe::Pattern;
using Sample = std::vector<double>;

// What error_of() may be: rounding in sums for fp32, and otherwise eight roundings to 8 or 11 bits.
double limit_for(DType precision) {
  return precision == DType::kF32 ? 1e-4 : precision == DType::kBF16 ? 0x1p-5 : 0x1p-8;
}

// The worst error over the largest value or, if that is more, four times the same ratio of root mean squares.
// The first finds a few bad values. The second finds noise in all, as from partial sums kept in 16 bits.
double error_of(std::span<const double> actual, std::span<const double> expected) {
  // A handful of sums may all happen to cancel, so those are measured against no less than 1.
  double largest = expected.size() < 8 ? 1 : 1e-30, squares = largest * largest;
  double worst = 0, squared_errors = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double error = std::abs(actual[i] - expected[i]);
    if (!std::isfinite(error)) return INFINITY;
    worst = std::max(worst, error);
    largest = std::max(largest, std::abs(expected[i]));
    squared_errors += error * error;
    squares += expected[i] * expected[i];
  }
  return std::max(worst / largest, 4 * std::sqrt(squared_errors / squares));
}

// A mean and a variance differ in size, so each row of a per-channel output is measured by itself.
double error_in(const Operand& output, std::span<const double> actual, std::span<const double> expected) {
  const bool by_row = is_per_channel(output) && std::ssize(expected) == output.shape.size();
  const std::size_t length = by_row ? output.shape.c : expected.size();
  double error = 0;
  for (std::size_t start = 0; start < expected.size(); start += length)
    error = std::max(error, error_of(actual.subspan(start, length), expected.subspan(start, length)));
  return error;
}

Sample moments_of(const Probe& probe, const Operand& x, double epsilon) {
  const Sample sums = probe.channel_sums(x, false), squares = probe.channel_sums(x, true);
  const int channels = x.shape.c;
  const double count = x.shape.pixels();
  Sample moments(op::kMomentCount * sums.size());
  for (int c = 0; c < channels; ++c) {
    const double mean = sums[c] / count, variance = std::max(squares[c] / count - mean * mean, 0.0);
    moments[op::kMean * channels + c] = mean;
    moments[op::kInverseDeviation * channels + c] = 1 / std::sqrt(variance + epsilon);
    moments[op::kUnbiasedVariance * channels + c] = variance * count / std::max(count - 1, 1.0);
  }
  return moments;
}

std::size_t buffer_bytes(const Operand& operand) {
  const std::size_t length = std::size_t{1} * operand.shape.pixels() * operand.pitch + Probe::kMargin;
  return round_up<std::size_t>(length * size_of(operand.type), 256);
}

// Memory as rows of 256 bytes, for a Probe to work on.
Operand as_rows(void* start, std::size_t bytes) {
  return {DType::kF32, {static_cast<int>(divide_up<std::size_t>(bytes, 256)), 1, 1, 64}, 64, 0, start};
}

// By the GPU's clock, over graphs of enough launches that starting one does not count.
double seconds_per_launch(Device& device, const Launch& launch, double to_beat) {
  constexpr double kGraphSeconds = 400e-6, kMostLaunches = 32;
  constexpr int kReplays = 4;
  const double once = device.time_each({&launch, 1})[0];
  if (once > 2 * to_beat + kGraphSeconds) return once;  // it cannot win
  const int launches = static_cast<int>(std::clamp(kGraphSeconds / once, 1.0, kMostLaunches));
  const std::function<void()> graph = device.sequence(std::vector(launches, launch));
  graph();  // captures
  const Launch replay{{[&](const Call&) { graph(); }}, {.op = launch.call.op}};
  return std::ranges::min(device.time_each(std::vector(kReplays, replay))) / launches;
}

}  // namespace

class Trials::OfCall {
 public:
  OfCall(Trials& trials, Call call, const Kernel* reference)
      : trials_(trials), device_(trials.device_), call_(std::move(call)), reference_(reference) {}

  Outcome operator()(const Kernel& kernel, bool timed) {
    if (const auto fault = lasting_fault()) throw UnfitDevice(*fault);  // not this kernel's doing
    if (!bind(std::max(kernel.workspace_bytes, reference_ != nullptr ? reference_->workspace_bytes : 0)))
      return {Outcome::kUntried, "too little memory is free"};
    try {
      if (expected_.empty()) find_expected();
    } catch (const Error& error) {
      throw UnfitDevice(fmt::format("the reference for {} could not run: {}", call_.op, error.what()));
    }
    if (expected_.empty()) return {Outcome::kUntried, "the reference does not take made-up data"};

    try {
      run(kernel);
      if (const auto fault = find_fault(kernel)) return {Outcome::kWrong, *fault};
      if (!timed) return {};
      const double seconds = seconds_per_launch(device_, {kernel, call_}, least_seconds_);
      least_seconds_ = std::min(least_seconds_, seconds);
      return {.seconds = seconds};
    } catch (const Error& error) {
      return {lasting_fault() ? Outcome::kFatal : Outcome::kFailed, error.what()};
    }
  }

 private:
  Probe probe() const { return {device_, trials_.queue_, trials_.memory_.get()}; }

  // After a fault such as a bad address, CUDA refuses everything that this process asks.
  std::optional<std::string> lasting_fault() const {
    try {
      device_.synchronize();
      return std::nullopt;
    } catch (const Error& error) {
      return error.what();
    }
  }

  // A step adds in place where it can, and that is the harder case.
  bool adds_in_place() const {
    const Operand &addend = call_.fused.addend, &output = call_.outputs[0];
    return addend && addend.pitch == output.pitch && addend.offset == output.offset;
  }

  std::vector<Operand*> reads() { return present(call_.inputs, call_.fused.reads()); }
  std::vector<Operand*> writes() { return present(call_.outputs, call_.fused.writes()); }
  static std::vector<Operand*> present(std::vector<Operand>& own, std::span<Operand* const> attached) {
    std::vector<Operand*> all;
    all.reserve(own.size() + attached.size());
    for (Operand& operand : own) all.push_back(&operand);
    all.insert(all.end(), attached.begin(), attached.end());
    std::erase_if(all, [](const Operand* operand) { return !*operand; });
    return all;
  }

  // The block holds the probe's scratch, each operand's buffer and the workspace.
  bool bind(std::size_t workspace_bytes) {
    std::vector<Operand*> operands = reads();
    std::ranges::copy(writes(), std::back_inserter(operands));
    if (adds_in_place()) std::erase(operands, &call_.fused.addend);
    std::size_t bytes = Probe::kScratchBytes + buffer_bytes(as_rows(nullptr, workspace_bytes));
    for (const Operand* operand : operands) bytes += buffer_bytes(*operand);
    std::byte* next = trials_.memory(bytes);
    if (next == nullptr) return false;
    next += Probe::kScratchBytes;
    for (Operand* operand : operands) {
      operand->data = next + operand->offset * size_of(operand->type);
      next += buffer_bytes(*operand);
    }
    if (adds_in_place()) call_.fused.addend.data = call_.outputs[0].data;
    call_.workspace = next;
    return true;
  }

  // Outputs start as NaN, so that what a kernel leaves unwritten cannot pass for a result.
  void fill() {
    for (const Operand* output : writes()) probe().fill(*output, Pattern::kNan, 0);
    int seed = 0;
    for (const Operand* input : reads()) {
      probe().fill(*input,
                   seed == 0   ? Pattern::kShifted
                   : seed == 1 ? Pattern::kSmall
                               : Pattern::kCentred,
                   seed);
      ++seed;
    }
  }

  void run(const Kernel& kernel) {
    fill();
    probe().fill(as_rows(call_.workspace, kernel.workspace_bytes), Pattern::kNan, 0);
    device_.synchronize();  // the kernel may be on the other stream
    kernel.run(call_);
    device_.synchronize();
  }

  // The definition is slow, so it gives fewer values where each has many terms.
  int sample_size(const Operand& output) const {
    constexpr int kMostValues = 1 << 15, kLeastValues = 256, kMostTerms = 1 << 30;
    const bool is_defined = reference_ == nullptr && &output == call_.outputs.data();
    const int affordable = is_defined ? kMostTerms / Probe::terms_of_product(call_) : kMostValues;
    return static_cast<int>(
        std::min<std::int64_t>(output.shape.size(), std::clamp(affordable, kLeastValues, kMostValues)));
  }

  void find_expected() {
    if (reference_ == nullptr) {
      fill();
      expected_ = {probe().sample_of_product(call_, sample_size(call_.outputs[0]))};
      return;
    }
    run(*reference_);
    const auto is_finite = [&](const Operand* output) {
      return probe().find_flaws(*output).is_not_finite == 0;
    };
    if (!std::ranges::all_of(writes(), is_finite)) return;
    for (const Operand* output : writes()) expected_.push_back(probe().sample(*output, sample_size(*output)));
  }

  std::optional<std::string> find_fault(const Kernel& kernel) {
    auto* const workspace_end =
        static_cast<std::byte*>(call_.workspace) + round_up<std::size_t>(kernel.workspace_bytes, 256);
    if (probe().find_flaws(as_rows(workspace_end, 0)).has_strayed != 0)
      return "it writes beyond its workspace";

    const std::vector<Operand*> outputs = writes();
    const double limit = limit_for(call_.precision());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Operand& output = *outputs[i];
      const Probe::Flaws flaws = probe().find_flaws(output);
      if (flaws.has_strayed != 0) return fmt::format("it writes outside output {}", i);
      if (flaws.is_not_finite != 0)
        return fmt::format("output {} has values that are unwritten or not finite", i);
      // A product's moments are those of the output that has just passed.
      const Sample expected =
          i < expected_.size() ? expected_[i] : moments_of(probe(), call_.outputs[0], call_.fused.epsilon);
      const double error =
          error_in(output, probe().sample(output, static_cast<int>(expected.size())), expected);
      if (!(error < limit))
        return fmt::format("output {} is off by {:.1e}, and the limit is {:.1e}", i, error, limit);
    }
    return std::nullopt;
  }

  Trials& trials_;
  Device& device_;
  Call call_;
  const Kernel* reference_;
  std::vector<Sample> expected_;  // by output
  double least_seconds_ = INFINITY;
};

Autotuner::Trial Trials::begin(const Call& call, const Kernel* reference) {
  return OfCall(*this, call, reference);
}

void Trials::launch_any_kernel() {
  const Memory margin = device_.allocate(buffer_bytes(as_rows(nullptr, 0)));
  Probe(device_, queue_, nullptr).fill(as_rows(margin.get(), 0), Pattern::kNan, 0);
  device_.synchronize();
}

void Trials::release_memory() {
  memory_.reset();
  held_bytes_ = 0;
}

std::byte* Trials::memory(std::size_t bytes) {
  if (bytes <= held_bytes_) return memory_.get();
  release_memory();
  try {
    memory_ = device_.allocate(bytes);
    held_bytes_ = bytes;
  } catch (const Error&) {
    // A kernel with a smaller workspace may still fit.
  }
  return memory_.get();
}

}  // namespace gyrus::cuda
