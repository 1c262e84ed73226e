#include <map>
#include <utility>

#include "nn/ops.h"
#include "nn/passes.h"

namespace gyrus {

void share_statistics(Graph& graph) {
  std::map<std::pair<int, float>, Tensor> known;  // moments, by their tensor's id and epsilon
  for (Node* statistics : graph.find(op::NormStatistics::kName)) {
    const Tensor x = statistics->inputs[0], moments = statistics->outputs[0];
    const float epsilon = statistics->as<op::NormStatistics>().epsilon;
    if (moments.shape().n > 1) continue;  // batch norm only
    known[{x.value().id, epsilon}] = moments;

    const Node* joined = graph.producer(x);
    if (joined == nullptr || !joined->is<op::Concat>()) continue;
    const auto earlier = known.find({joined->inputs[0].value().id, epsilon});
    if (earlier == known.end()) continue;
    graph.insert_before(*statistics, [&] {
      graph.producer(concat(earlier->second, batch_moments(joined->inputs[1], epsilon)))->outputs = {moments};
    });
    graph.erase(*statistics);
  }
}

}  // namespace gyrus
