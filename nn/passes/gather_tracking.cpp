#include <algorithm>

#include "kernels/fused_ops.h"
#include "nn/lowering.h"
#include "nn/passes.h"

namespace gyrus {
namespace {

// A layer's update can be put off if no other node of the step uses its running statistics.
bool can_wait(Graph& graph, const Node& track) {
  const auto is_shared = [&](const Node& other) {
    const auto touches = [&](Tensor statistic) {
      return std::ranges::contains(other.reads(), statistic) ||
             std::ranges::contains(other.outputs, statistic);
    };
    return &other != &track && std::ranges::any_of(track.outputs, touches);
  };
  return std::ranges::none_of(graph.nodes(), is_shared);
}

}  // namespace

void gather_tracking(Graph& graph, Device& device) {
  const Node* gathered = nullptr;
  for (Node* track : graph.find(op::NormTrack::kName)) {
    if (!can_wait(graph, *track)) continue;
    const op::NormTrackAll settings{track->as<op::NormTrack>().momentum};
    Node all = *track;
    all.op = op::NormTrackAll::kName;
    all.settings = settings;
    const bool joins = gathered != nullptr &&
                       gathered->as<op::NormTrackAll>().momentum == settings.momentum &&
                       std::ssize(gathered->inputs) / 2 < settings.kMostLayers;
    if (joins) {
      all.inputs.insert(all.inputs.end(), gathered->inputs.begin(), gathered->inputs.end());
      all.outputs.insert(all.outputs.end(), gathered->outputs.begin(), gathered->outputs.end());
    }
    if (!device.supports(to_call(all))) return;
    if (joins) graph.erase(*gathered);
    *track = all;
    gathered = track;
  }
}

}  // namespace gyrus
