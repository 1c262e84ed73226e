#include "kernels/cpu/cpu_device.h"

#include <omp.h>
#include <oneapi/dnnl/dnnl.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/memory.h"
#include "kernels/cpu/spin_control.h"
#include "kernels/cpu/vectors.h"
#include "kernels/cpu/widened.h"

namespace gyrus::cpu {
namespace {

class CpuDevice : public Device {
 public:
  std::string description() const override {
    const dnnl_version_t* version = dnnl_version();
    return fmt::format("CPU, {} threads, oneDNN {}.{}.{}", omp_get_max_threads(), version->major,
                       version->minor, version->patch);
  }
  bool is_gpu() const override { return false; }
  std::size_t free_bytes() const override { return available_memory(); }
  // A user who chose a kernel wants to see it run.
  DType default_precision() const override {
    const bool is_bf16_lacking = std::ranges::any_of(Kernels::all(), [&](const Kernels::Entry& entry) {
      const KernelName* const choice = settings().choice_for(entry.op);
      return choice != nullptr && choice->name == entry.name && !entry.precisions.contains(DType::kBF16);
    });
    return has_bf16_instructions() && !is_bf16_lacking ? DType::kBF16 : DType::kF32;
  }

  Memory allocate(std::size_t bytes) override {
    bytes = std::max<std::size_t>(bytes, 1);
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw Error("out of memory: {} MB more were needed", bytes >> 20);
    madvise(start, bytes, MADV_HUGEPAGE);  // kernels stream through the arena, and small pages throttle that
    return {static_cast<std::byte*>(start), [bytes](std::byte* memory) { munmap(memory, bytes); }};
  }
  void upload(void* target, const void* source, std::size_t bytes) override {
    std::copy_n(static_cast<const std::byte*>(source), bytes, static_cast<std::byte*>(target));
  }
  void download(void* target, const void* source, std::size_t bytes) override {
    upload(target, source, bytes);
  }
  void synchronize() override {}
  void copy_within(void* target, const void* source, std::size_t bytes) override {
#pragma omp parallel
    {
      const std::size_t part = omp_get_thread_num(), parts = omp_get_num_threads();
      const std::size_t first = bytes * part / parts, end = bytes * (part + 1) / parts;
      upload(static_cast<std::byte*>(target) + first, static_cast<const std::byte*>(source) + first,
             end - first);
    }
  }

  bool supports(const Call& call) override {
    if (!is_widened(call)) return Kernels::supports(call, settings());
    // An fp32 kernel would not round the input that it normalises.
    return !call.fused.input_moments && Kernels::supports(widened(call), settings());
  }
  Kernel prepare(const Call& call) override {
    if (call.precision() == DType::kF16)
      throw InputError("the CPU has no fp16; use --precision bf16 or fp32");
    if (is_widened(call)) return with_rounding(call, prepare(widened(call)));
    return Kernels::prepare(call, context_, settings());
  }
  std::function<void()> sequence(std::vector<Launch> launches) override {
    return [launches = std::move(launches), spinning = spinning_] {
      for (const Launch& launch : launches) {
        spinning->poll();
        launch.kernel.run(launch.call);
      }
    };
  }

  std::vector<KernelName> kernels() const override { return Kernels::names(); }
  std::vector<Kernel> alternatives(const Call& call) override {
    std::vector<Kernel> kernels;
    if (is_widened(call)) {
      for (const Kernel& kernel : alternatives(widened(call))) kernels.push_back(with_rounding(call, kernel));
      return kernels;
    }
    for (const auto* candidate : Kernels::candidates(call, settings()))
      kernels.push_back(candidate->make_kernel(call, context_));
    return kernels;
  }

 private:
  static bool is_widened(const Call& call) {
    return call.precision() == DType::kBF16 && Kernels::find(plain_form(call)) == nullptr;
  }

  Context context_;
  std::shared_ptr<SpinControl> spinning_ = std::make_shared<SpinControl>();
};

}  // namespace

std::unique_ptr<Device> open_device() { return std::make_unique<CpuDevice>(); }

void set_threads(int count) { omp_set_num_threads(count); }

}  // namespace gyrus::cpu
