#include "nn/graph.h"

#include <algorithm>
#include <climits>
#include <span>
#include <utility>

namespace gyrus {
namespace {

std::vector<Tensor> present(std::vector<Tensor> tensors, std::span<const Tensor* const> attached) {
  for (const Tensor* tensor : attached) tensors.push_back(*tensor);
  std::erase(tensors, Tensor());
  return tensors;
}

std::ptrdiff_t count_in(const std::vector<Tensor>& own, std::span<const Tensor* const> attached,
                        Tensor tensor) {
  return std::ranges::count(own, tensor) +
         std::ranges::count_if(attached, [&](const Tensor* other) { return *other == tensor; });
}

bool writes(const Node& node, Tensor tensor) {
  return count_in(node.outputs, node.fused.writes(), tensor) > 0;
}

std::ptrdiff_t count_reads(const Node& node, Tensor tensor) {
  return count_in(node.inputs, node.fused.reads(), tensor);
}

}  // namespace

std::vector<Tensor> Node::reads() const { return present(inputs, fused.reads()); }

std::vector<Tensor> Node::writes() const { return present(outputs, fused.writes()); }

Tensor Graph::tensor(Shape shape, DType type) {
  if (std::min({shape.n, shape.d, shape.h, shape.w, shape.c}) < 1 ||
      1.0 * shape.n * shape.d * shape.h * shape.w > INT_MAX / 2) {
    throw Error("a tensor cannot have the shape {}", to_string(shape));
  }
  return Tensor(values_.emplace_back(Value{this, static_cast<int>(values_.size()), shape, type}));
}

Tensor Graph::expose(Tensor tensor) {
  tensor.value().is_exposed = true;
  return tensor;
}

Tensor Graph::external(void* memory, Shape shape, DType type) {
  const Tensor result = tensor(shape, type);
  result.value().external = memory;
  return result;
}

Tensor Graph::external_bytes(void* memory, std::size_t bytes) {
  const std::size_t row = std::clamp<std::size_t>(bytes, 1, std::size_t{1} << 16);
  return external(memory, {static_cast<int>(divide_up(bytes, row)), 1, 1, static_cast<int>(row)}, DType::kU8);
}

Node& Graph::append(Node node) {
  node.is_backward = cursor_ == nodes_.end() ? is_backward_ : cursor_->is_backward;
  return *nodes_.insert(cursor_, std::move(node));
}

std::list<Node>::iterator Graph::locate(const Node& node) {
  return std::ranges::find_if(nodes_, [&](const Node& other) { return &other == &node; });
}

void Graph::insert_before(const Node& position, const std::function<void()>& edit) {
  const auto previous = std::exchange(cursor_, locate(position));
  edit();
  cursor_ = previous;
}

void Graph::erase(const Node& node) { nodes_.erase(locate(node)); }

void Graph::take_over(Tensor result, const Node& old) {
  producer(result)->outputs = old.outputs;
  erase(old);
}

Node* Graph::producer(Tensor tensor) {
  const auto found = std::ranges::find_if(nodes_, [&](const Node& node) { return writes(node, tensor); });
  return found == nodes_.end() ? nullptr : &*found;
}

std::vector<Node*> Graph::readers(Tensor tensor) {
  std::vector<Node*> found;
  for (Node& node : nodes_) {
    if (count_reads(node, tensor) > 0) found.push_back(&node);
  }
  return found;
}

Node* Graph::sole_reader(Tensor tensor) {
  const std::vector<Node*> found = readers(tensor);
  const bool is_private = !tensor.value().is_exposed && tensor.value().external == nullptr;
  return is_private && found.size() == 1 && count_reads(*found[0], tensor) == 1 ? found[0] : nullptr;
}

bool Graph::is_ready(Tensor tensor, const Node& node) const {
  for (auto later = nodes_.rbegin(); later != nodes_.rend(); ++later) {
    if (writes(*later, tensor)) return false;
    if (&*later == &node) break;
  }
  return true;
}

std::vector<Node*> Graph::find(std::string_view op) {
  std::vector<Node*> found;
  for (Node& node : nodes_) {
    if (node.op == op) found.push_back(&node);
  }
  return found;
}

void require_shapes(bool agree, std::string_view op, Tensor a, Tensor b, std::string_view rule) {
  if (agree) return;
  throw Error("{}: {} {} does not fit {} {}: {}", op, name_of(a.type()), to_string(a.shape()),
              name_of(b.type()), to_string(b.shape()), rule);
}

}  // namespace gyrus
