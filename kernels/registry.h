#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "kernels/conv_call.h"
#include "kernels/device_settings.h"
#include "kernels/norm_call.h"

namespace gyrus {

// One way to run one op on the back end whose state is `Context`.
template <class Context>
struct Implementation {
  std::string_view op;
  std::string_view name;  // one word
  bool (*accepts)(const Call&);
  Kernel (*prepare)(const Call&, Context&);
  int priority = 0;  // of those that accept a call, the highest runs it

  // `accepts` is asked only about calls that need no more than is declared here.
  bool normalises = false;  // it takes a normalisation attached to its input, or statistics to its output
  DTypes precisions = Context::kUsualPrecisions;
  bool is_3d = false;  // it takes convolutions with depth, or with settings that differ by axis
  bool instance_norm = false, leaky_relu = false;

  bool takes(const Call& call) const {
    if (op != call.op || !precisions.contains(call.precision())) return false;
    const std::optional<ConvCall> convolution = as_convolution(call);
    return (normalises || !call.has_norm()) && (is_3d || !convolution || convolution->is_2d()) &&
           (instance_norm || !has_instance_norm(call)) && (leaky_relu || !has_leaky_relu(call)) &&
           accepts(call);
  }

  // The kernel's `engine` starts with this implementation's name.
  Kernel make_kernel(const Call& call, Context& context) const {
    Kernel kernel = prepare(call, context);
    kernel.engine = fmt::format("{}{}{}", name, kernel.engine.empty() ? "" : " ", kernel.engine);
    return kernel;
  }
};

inline std::string implementation_of(const Kernel& kernel) {
  return kernel.engine.substr(0, kernel.engine.find(' '));
}

// A call as it is without fusion: nothing attached, and no views.
inline Call plain_form(const Call& call) {
  Call plain{call.op, call.settings, call.inputs, call.outputs};
  for (auto* group : {&plain.inputs, &plain.outputs}) {
    for (Operand& operand : *group) operand = {operand.type, operand.shape, operand.shape.c};
  }
  return plain;
}

template <class Context>
class Registry {
 public:
  using Entry = Implementation<Context>;

  // A kernel's file ends with `const bool registered = Registry<...>::add({...});` and nothing else changes.
  static bool add(const Entry& implementation) {
    all().push_back(implementation);
    return true;
  }

  // Those that take the call, best first: the user's choice, and then by priority.
  static std::vector<const Entry*> candidates(const Call& call, const DeviceSettings& settings = {}) {
    std::vector<const Entry*> found;
    for (const Entry& entry : all()) {
      if (entry.takes(call)) found.push_back(&entry);
    }
    const Entry* const first = chosen(call.op, settings);
    std::stable_sort(found.begin(), found.end(), [first](const Entry* a, const Entry* b) {
      return b != first && (a == first || a->priority > b->priority);
    });
    return found;
  }

  static const Entry* find(const Call& call, const DeviceSettings& settings = {}) {
    const auto found = candidates(call, settings);
    return found.empty() ? nullptr : found.front();
  }

  // If the user chose a kernel that takes the unfused call, a fused form is supported only if that kernel
  // takes it too. Otherwise fusion would take the call away from it.
  static bool supports(const Call& call, const DeviceSettings& settings) {
    const Entry* const choice = chosen(call.op, settings);
    if (choice != nullptr && choice->takes(plain_form(call))) return choice->takes(call);
    return find(call) != nullptr;
  }

  static Kernel prepare(const Call& call, Context& context, const DeviceSettings& settings = {}) {
    const Entry* const implementation = find(call, settings);
    if (implementation == nullptr) {
      throw Error("{}: this device has no kernel for {} in {}", call.op, to_string(call.outputs[0].shape),
                  name_of(call.precision()));
    }
    return implementation->make_kernel(call, context);
  }

  static std::vector<KernelName> names() {
    std::vector<KernelName> names;
    for (const Entry& entry : all())
      names.push_back(KernelName{std::string(entry.op), std::string(entry.name)});
    return names;
  }

  static std::vector<Entry>& all() {
    static std::vector<Entry> implementations;
    return implementations;
  }

 private:
  static const Entry* chosen(std::string_view op, const DeviceSettings& settings) {
    const KernelName* const choice = settings.choice_for(op);
    for (const Entry& entry : all()) {
      if (choice != nullptr && entry.op == op && entry.name == choice->name) return &entry;
    }
    return nullptr;
  }
};

}  // namespace gyrus
