// The .cu files of the back end, compiled for the host. Those of mma/ are in mma_kernels.cpp.

#include "tests/cuda/shim/shim.h"

#include "kernels/cuda/conv/conv_stem.cu"
#include "kernels/cuda/conv/conv_vectors.cu"
#include "kernels/cuda/conv/linear_narrow.cu"
#include "kernels/cuda/loss_scale.cu"
#include "kernels/cuda/mil_loss.cu"
#include "kernels/cuda/norm/norm.cu"
#include "kernels/cuda/norm/norm_track.cu"
#include "kernels/cuda/portable_kernels.cu"
