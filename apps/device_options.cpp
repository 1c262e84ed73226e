#include "apps/device_options.h"

#include <set>

#include "apps/distributed.h"
#include "apps/engine/plugins.h"
#include "base/log.h"
#include "data/tables/text.h"
#include "kernels/device_choices.h"
#include "kernels/open_device.h"

namespace gyrus {
namespace {

std::string listed(const std::set<std::string>& words) { return join({words.begin(), words.end()}, ", "); }

KernelName parse_choice(const Device& device, const std::string& text) {
  const std::size_t sign = text.find('=');
  KernelName choice{text.substr(0, sign), sign == std::string::npos ? "" : text.substr(sign + 1)};
  const std::set<std::string> names = implementations_of(device, choice.op, "--kernel " + text);
  if (!names.contains(choice.name)) {
    throw InputError("--kernel {}: write {}=NAME, where NAME is one of this device's implementations: {}",
                     text, choice.op, listed(names));
  }
  return choice;
}

DeviceSettings settings_for(const Device& device, const DeviceOptions& options) {
  DeviceSettings settings{.deterministic = options.deterministic, .autotune = options.autotune};
  for (const std::string& text : options.kernels) {
    const KernelName choice = parse_choice(device, text);
    if (settings.choice_for(choice.op) != nullptr)
      throw InputError("--kernel names {} twice. Choose one implementation for it", choice.op);
    settings.chosen.push_back(choice);
  }
  return settings;
}

}  // namespace

std::set<std::string> implementations_of(const Device& device, const std::string& op,
                                         const std::string& option) {
  std::set<std::string> ops, names;
  for (const KernelName& kernel : device.kernels()) {
    ops.insert(kernel.op);
    if (kernel.op == op) names.insert(kernel.name);
  }
  if (names.empty()) throw InputError("{}: no such op; use one of {}", option, listed(ops));
  return names;
}

Compute open_compute(const DeviceOptions& options) {
  Compute compute{open_device(options.device), DType::kF32, options.fuse ? Fusion::kOn : Fusion::kOff};
  vet_plugin_kernels(*compute.device);
  compute.device->configure(settings_for(*compute.device, options));
  compute.precision = precision_for(*compute.device, options.precision);
  return compute;
}

int run_on_a_fit_device(DeviceOptions& options, const std::function<int()>& command) {
  try {
    return command();
  } catch (const UnfitDevice& unfit) {
    // One of several processes cannot start again without the others.
    if (options.device != "auto" || launched_copies() > 1) {
      throw Error(
          "the GPU cannot be used: {}\nUse --device cpu. `gyrus check` writes a file for a bug report",
          unfit.what());
    }
    inform("running on the CPU: {}\n`gyrus check` writes a file for a bug report", unfit.what());
  }
  options.device = "cpu";
  return command();
}

}  // namespace gyrus
