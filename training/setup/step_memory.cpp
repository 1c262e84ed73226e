#include "training/setup/step_memory.h"

namespace gyrus {
namespace {

// The host's copies of the weights: 3 of the starting model, and 3 kept in case training diverges. Writing a
// checkpoint holds the weights and Adam's 2 moments in 3 forms at once (arrays, HDF5's image, bytes). Each
// further set of weights in the checkpoint has those 3 forms and its original.
std::size_t host_copies(const ParameterStore& store, int further_sets) {
  return (3 + 3 + 3 * 3 + further_sets * 4) * store.list().trainable_count() * sizeof(float);
}

}  // namespace

StepMemory memory_to_train(Trainer& trainer, const Stage& stage) {
  const TrainingStep step(trainer.store(), stage.objective(), trainer.compute().fusion);
  return {step.peak_bytes(), host_copies(trainer.store(), 1)};  // self-training keeps its last round's
}

StepMemory memory_to_classify(Trainer& trainer) {
  const Compute& compute = trainer.compute();
  const ResNetConfig config = resnet_config(trainer.network());
  ParameterList parameters;
  const ResNetClassifier classifier(parameters, config, 1);
  ParameterStore store(parameters, *compute.device, compute.precision);
  const Objective objective = [&](Graph& graph, Tensor) {
    const Recipe& recipe = trainer.recipe();
    const Tensor logits = classifier(
        graph.input({recipe.own_batch(), recipe.framing.height, recipe.framing.width, config.input_channels},
                    compute.precision));
    return pixel_loss(logits, graph.input(logits.shape(), DType::kF32));
  };
  Graph validation(Mode::kInference, compute.precision, &store);
  Graph::expose(objective(validation, Tensor()).value);
  return {trainer.store().bytes() + TrainingStep(store, objective, compute.fusion).peak_bytes() +
              Program(validation, *compute.device, compute.fusion).arena_bytes(),
          host_copies(store, 1)};  // the best so far
}

}  // namespace gyrus
