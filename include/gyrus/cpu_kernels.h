#pragma once

// Registers a kernel with the CPU back end.
#include <gyrus/plugin.h>

#include "kernels/cpu/cpu_device.h"
