#pragma once

// Registers a kernel with the CPU back end.
#include "kernels/cpu/cpu_device.h"
