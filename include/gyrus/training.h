#pragma once

// Devices, Adam, a whole step as one program, and the training loop.
#include "base/random.h"
#include "kernels/open_device.h"
#include "nn/layers.h"
#include "optim/training_loop.h"
