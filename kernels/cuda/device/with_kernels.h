#pragma once

#include <mutex>

#include "kernels/cuda/first_use/kernel_choice.h"
#include "kernels/device.h"
#include "kernels/open_device.h"

namespace gyrus::cuda {

// The part of a device that chooses among the CUDA kernels. Tests put it on devices that are no GPU.
template <class Base>
class WithKernels : public Base {
 public:
  // Only cuDNN knows what it can run, so the kernel is prepared to find out. Plans are kept for next time.
  bool supports(const Call& call) override {
    if (!Kernels::supports(call, this->settings())) return false;
    const auto turn = take_turn();
    try {
      choose_kernel(call, context_, this->settings(), nullptr);
      return true;
    } catch (const NoEngine&) {
      return false;
    }
  }
  Kernel prepare(const Call& call) override {
    const auto turn = take_turn();
    try {
      return choose_kernel(call, context_, this->settings(), tuner_);
    } catch (const NoEngine& refusal) {
      if (tuner_ == nullptr) throw;
      throw UnfitDevice(refusal.what());
    }
  }

  std::vector<KernelName> kernels() const override { return Kernels::names(); }
  std::vector<Kernel> alternatives(const Call& call) override {
    const auto turn = take_turn();
    std::vector<Kernel> prepared;
    for (const auto* implementation : Kernels::candidates(call, this->settings())) {
      if (prepared.empty()) prepared.push_back(WithKernels::prepare(call));
      if (implementation->name == implementation_of(prepared[0])) continue;
      if (std::optional<Kernel> kernel = best_of(*implementation, call))
        prepared.push_back(*std::move(kernel));
    }
    return prepared;
  }

 protected:
  // Without a tuner nothing is checked or timed.
  void lend(const Context& context, Autotuner* tuner = nullptr) {
    context_ = context;
    tuner_ = tuner;
  }
  // One thread at a time: no two may share a cuDNN handle, and a graph that one is capturing would record the
  // other's launches too.
  [[nodiscard]] std::unique_lock<std::recursive_mutex> take_turn() const {
    std::unique_lock turn(mutex_);
    select();
    return turn;
  }

 private:
  // Makes the GPU the calling thread's.
  virtual void select() const {}

  // Its best engine or, if none is right, its first: whoever asks for alternatives judges them again.
  std::optional<Kernel> best_of(const Kernels::Entry& implementation, const Call& call) const {
    DeviceSettings wishes = this->settings();
    wishes.chosen.insert(wishes.chosen.begin(), {std::string(call.op), std::string(implementation.name)});
    for (Autotuner* const tuner : {tuner_, static_cast<Autotuner*>(nullptr)}) {
      try {
        return choose_kernel(call, context_, wishes, tuner);
      } catch (const NoEngine&) {
        continue;
      }
    }
    return std::nullopt;
  }

  mutable std::recursive_mutex mutex_;  // trials use the device from within prepare()
  Context context_;
  Autotuner* tuner_ = nullptr;
};

}  // namespace gyrus::cuda
