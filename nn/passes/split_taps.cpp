#include <algorithm>
#include <optional>

#include "nn/ops.h"
#include "nn/passes.h"

namespace gyrus {
namespace {

// A 3x3 convolution that keeps its input's size, with the padding and upsampling in front of it.
struct Match {
  Tensor source;
  op::TapAxis axis;
  Node *weight_gradient, *source_gradient;  // null if it was not differentiated
  Tensor dy;
};

template <class Op>
std::vector<Node*> readers_that_are(Tensor tensor) {
  std::vector<Node*> found = tensor.graph().readers(tensor);
  std::erase_if(found, [](const Node* node) { return !node->is<Op>(); });
  return found;
}

template <class Op>
Node* reader_that_is(Tensor tensor) {
  const std::vector<Node*> found = readers_that_are<Op>(tensor);
  return found.empty() ? nullptr : found[0];
}

// The op that made the match's source, if its gradient comes from the match alone.
template <class Op, class Gradient>
const Op* source_op(Graph& graph, const Match& match) {
  const Node* node = graph.producer(match.source);
  if (node == nullptr || !node->is<Op>()) return nullptr;
  if (match.source_gradient == nullptr) return &node->as<Op>();
  const Node* gradient = graph.sole_reader(match.source_gradient->outputs[0]);
  return gradient != nullptr && gradient->is<Gradient>() ? &node->as<Op>() : nullptr;
}

void absorb_source_op(Graph& graph, Match& match) {
  match.source = graph.producer(match.source)->inputs[0];
  if (match.source_gradient != nullptr)
    match.source_gradient = graph.sole_reader(match.source_gradient->outputs[0]);
}

std::optional<Match> match_convolution(Graph& graph, Device& device, const Node& convolution) {
  const Tensor x = convolution.inputs[0], weights = convolution.inputs[1];
  const auto& geometry = convolution.as<op::Conv>();
  // With an operand that is shared, the gradient nodes could not be told apart.
  const bool is_alone =
      readers_that_are<op::Conv>(x).size() == 1 && readers_that_are<op::Conv>(weights).size() == 1;
  const bool is_3x3 = weights.shape().d == 1 && weights.shape().h == 3 && weights.shape().w == 3;
  if (!is_3x3 || !geometry.is_2d() || geometry.stride != 1 || !is_alone) return {};

  Match match{x,
              {.dilation = geometry.dilation},
              reader_that_is<op::ConvWeightGradient>(x),
              reader_that_is<op::ConvDataGradient>(weights)};
  if (match.weight_gradient != nullptr) match.dy = match.weight_gradient->inputs[1];

  const op::Pad* pad = source_op<op::Pad, op::PadGradient>(graph, match);
  match.axis.replicates = pad != nullptr && geometry.padding == 0;
  if ((match.axis.replicates ? pad->margin : geometry.padding.w) != geometry.dilation) return {};
  if (match.axis.replicates) absorb_source_op(graph, match);

  const op::Upsample* upsampling = source_op<op::Upsample, op::UpsampleGradient>(graph, match);
  match.axis.doubles = upsampling != nullptr && upsampling->interpolation == op::Interpolation::kBilinear;
  if (match.axis.doubles) absorb_source_op(graph, match);

  // So few outputs fill neither a CPU's vector nor a library's tile.
  const bool is_narrow = weights.shape().n < 16 && weights.shape().c >= 2 * weights.shape().n;
  if (match.axis.doubles) return match;
  // A back end that fuses such a convolution's gradient has kernels of its own for it.
  const bool has_own_kernels = !match.axis.replicates && can_attach_norm_gradient(convolution, device);
  return is_narrow && !has_own_kernels ? std::optional(match) : std::nullopt;
}

std::vector<Tensor> gradients_of(Graph& graph, Tensor result, Tensor dy) {
  const Node& node = *graph.producer(result);
  return node.rules.gradient(node, dy);
}

}  // namespace

void split_taps(Graph& graph, Device& device) {
  for (Node* convolution : graph.find(op::Conv::kName)) {
    std::optional<Match> match = match_convolution(graph, device, *convolution);
    if (!match) continue;

    Tensor weights, taps, rows, y;
    graph.insert_before(*convolution, [&] {
      op::TapAxis down = match->axis;
      down.down = true;
      weights = weights_by_tap(convolution->inputs[1]);  // (9 * out, 1, 1, in)
      taps = linear(match->source, weights);             // (N, H, W, 9 * out)
      rows = sum_taps(taps, match->axis);                // (N, H, W, 3 * out)
      y = sum_taps(rows, down);
    });
    if (match->dy) {
      Tensor dsource, dweights;
      graph.insert_before(*match->weight_gradient, [&] {
        const Tensor dtaps = gradients_of(graph, rows, gradients_of(graph, y, match->dy)[0])[0];
        const std::vector<Tensor> of_product = gradients_of(graph, taps, dtaps);
        dsource = of_product[0];
        dweights = gradients_of(graph, weights, of_product[1])[0];
      });
      graph.take_over(dweights, *match->weight_gradient);
      graph.take_over(dsource, *match->source_gradient);
    }
    graph.take_over(y, *convolution);
  }
}

}  // namespace gyrus
