// The tensor-core kernels, compiled for the host.

#include "tests/cuda/shim/shim.h"

#include "kernels/cuda/conv/mma/conv_1x1.cu"
#include "kernels/cuda/conv/mma/conv_3x3.cu"
