#pragma once

#include <gyrus/prediction.h>

#include <memory>

#include "models/network.h"
#include "nn/program.h"

namespace gyrus {

// A model's network alone, in fp32, on arrays whose channels come first. Not thread-safe.
class ForwardPass {
 public:
  ForwardPass(const Model& model, std::unique_ptr<Device> device);
  ~ForwardPass();

  // As Predictor::forward.
  FloatArray operator()(const ArrayView& images);

 private:
  struct Plan;
  Shape sample_shape(const ArrayView& images) const;

  std::unique_ptr<Device> device_;
  Network network_;
  ParameterStore store_;
  std::unique_ptr<Plan> plan_;  // for one sample of the latest size
};

}  // namespace gyrus
