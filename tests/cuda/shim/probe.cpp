// The trials' own kernels, compiled for the host.

#include "tests/cuda/shim/shim.h"

#include "kernels/cuda/first_use/probe.cu"
