#pragma once

// Registers a kernel with the CUDA back end. It needs the CUDA toolkit's headers.
#include <gyrus/plugin.h>

#include "kernels/cuda/context.h"
#include "kernels/cuda/status.h"
