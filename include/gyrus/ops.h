#pragma once

// What a new op needs: the graph that records it, and the call that its kernels get.
#include "kernels/call.h"
#include "nn/graph.h"
