#pragma once

#include <functional>
#include <vector>

#include "data/sampling/anchors.h"
#include "models/model.h"
#include "nn/models/dense_net.h"

namespace gyrus {

// What the multi-scale net's MIL pool sees of its image.
inline constexpr Framing kMultiscaleFraming{.height = 176, .width = 144, .box_height = 160, .box_width = 120};

// A model's network, with what it needs of MRI: how its images are made and what its logits mean.
class Network {
 public:
  explicit Network(const ModelSpec& spec);

  const ModelSpec& spec() const { return spec_; }
  const ParameterList& parameters() const { return parameters_; }
  bool is_dense() const { return spec_.net != Net::kMultiscale; }

  const op::CropImages& image_form() const { return image_form_; }
  // Pixels per logit, along each axis.
  int cell() const { return is_dense() ? 1 : MultiScaleNet::kStride; }
  // The label that each logit stands for.
  const std::vector<LabelBit>& outputs() const { return outputs_; }
  int output_of(Region region) const;

  // The multi-scale net has no flip logits.
  DenseNetOutput operator()(Tensor images) const { return forward_(images); }

 private:
  ModelSpec spec_;
  ParameterList parameters_;
  op::CropImages image_form_;
  std::vector<LabelBit> outputs_;
  std::function<DenseNetOutput(Tensor)> forward_;
};

ResNetConfig resnet_config(const Network& network);

// A parent's weights for a network of the same kind that takes other inputs. Inputs that the parent did not
// have start with no effect.
Arrays adapt_inputs(const Network& parent, Arrays arrays, const Network& child);

}  // namespace gyrus
