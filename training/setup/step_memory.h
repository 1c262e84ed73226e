#pragma once

#include <cstddef>

#include "training/trainer.h"

// What training will take, from plans alone, so that a batch can be refused before it starts.
namespace gyrus {

struct StepMemory {
  std::size_t device = 0;  // parameters, optimiser, activations and workspaces
  std::size_t host = 0;  // the copies of the weights that are kept to fall back on, and made for a checkpoint
};

StepMemory memory_to_train(Trainer& trainer, const Stage& stage);
// The largest stage of `weak`: the whole ResNet-50, with validation and early stopping.
StepMemory memory_to_classify(Trainer& trainer);

}  // namespace gyrus
