#pragma once

// Tests an op on a device, and its gradient against finite differences.
#include "diagnostics/checks/op_case.h"
#include "kernels/open_device.h"
