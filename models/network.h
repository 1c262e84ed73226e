#pragma once

#include <vector>

#include "models/model.h"

namespace gyrus {

// A model's network, joined to its task: how its images are made, and what its logits mean.
class Network {
 public:
  explicit Network(const ModelSpec& spec);

  const ModelSpec& spec() const { return spec_; }
  const Architecture& architecture() const { return *spec_.architecture; }
  const ParameterList& parameters() const { return parameters_; }
  const op::CropImages& image_form() const { return image_form_; }
  // The channels of one slice, the grade's included.
  int inputs() const { return image_form_.channels + (image_form_.tagged ? 1 : 0); }

  // What each logit stands for. If the targets share a softmax, the first is the background.
  const std::vector<Region>& outputs() const { return outputs_; }
  int output_of(const Region& target) const;
  // How the labels become a target for each logit.
  op::CropTargets target_form() const;

  NetworkOutput operator()(Tensor images) const { return forward_(images); }

 private:
  ModelSpec spec_;
  ParameterList parameters_;
  op::CropImages image_form_;
  std::vector<Region> outputs_;
  Forward forward_;
};

// For the ResNet classifier that shares a multi-scale net's trunk.
ResNetConfig resnet_config(const Network& network);

// A parent's weights for a network of the same architecture with other inputs or outputs. Inputs that the
// parent did not have start with no effect, and layers of another shape start afresh.
Arrays adapt_weights(const Network& parent, Arrays arrays, const Network& child, std::uint64_t seed = 0);

}  // namespace gyrus
