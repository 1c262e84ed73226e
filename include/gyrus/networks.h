#pragma once

// Layers, ops and losses to build a network from, and the record that gives it to the commands.
#include <gyrus/plugin.h>

#include "models/architecture.h"
#include "nn/layers.h"
