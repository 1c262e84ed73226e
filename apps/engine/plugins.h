#pragma once

#include <string>
#include <vector>

#include "kernels/device.h"

// Kernels and networks from the user's shared libraries: see include/gyrus/plugin.h.
namespace gyrus {

// Loads the file of each --plugin among a command's arguments. This comes before the other options are
// read, since they may name what a plugin brings.
void load_plugins(const std::vector<std::string>& arguments);

// The kernels that plugins have brought for this kind of device.
const std::vector<KernelName>& plugin_kernels(const Device& device);

// Refuses a plugin's kernel that has the op and the name of another, since --kernel could not tell them
// apart. Warns if all the plugins' kernels are for the other kind of device.
void vet_plugin_kernels(const Device& device);

}  // namespace gyrus
