#pragma once

#include <any>
#include <functional>
#include <list>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "kernels/attachments.h"
#include "kernels/shape.h"

namespace gyrus {

class Graph;
class ParameterStore;

// What is known of a tensor before it has memory.
struct Value {
  Graph* graph;
  int id;
  Shape shape;
  DType type;

  void* external = nullptr;   // memory that outlives the graph, such as a parameter's
  bool is_trainable = false;  // autograd looks for its gradient
  bool is_constant = false;   // changes only when the parameters do
  bool is_exposed = false;    // the host writes or reads it between runs

  Value* parent = nullptr;  // a view is its parent's channels from `first_channel` on
  int first_channel = 0;
};

// A symbolic tensor: a cheap handle, valid as long as its graph. False when absent.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(Value& value) : value_(&value) {}

  explicit operator bool() const { return value_ != nullptr; }
  bool operator==(const Tensor&) const = default;

  const Shape& shape() const { return value_->shape; }
  DType type() const { return value_->type; }
  Graph& graph() const { return *value_->graph; }
  Value& value() const { return *value_; }

 private:
  Value* value_ = nullptr;
};

struct Node;

// From the gradient of a node's first output, the gradients of its inputs, in order. Absent ones are zero.
using GradientRule = std::function<std::vector<Tensor>(const Node& node, Tensor dy)>;

// The indices of an output, and of an input whose memory it may reuse.
struct Overwrite {
  int output, input;
};

// What an op tells the engine about itself when it records a node.
struct Rules {
  GradientRule gradient;
  double flops = 0;                   // of matrix work; other ops are measured by their bytes
  std::vector<Overwrite> in_place{};  // outputs that may take an input's memory, best first
};

struct Node {
  std::string_view op;
  std::any settings;
  std::vector<Tensor> inputs, outputs;
  Rules rules;
  bool is_backward = false;    // the graph sets this
  bool is_recomputed = false;  // repeats a node of the forward pass

  Attachments<Tensor> fused{};  // only the fusion passes set this

  template <class Op>
  bool is() const {
    return op == Op::kName;
  }
  template <class Op>
  const Op& as() const {
    return std::any_cast<const Op&>(settings);
  }

  // The tensors that are present, the attached ones included.
  std::vector<Tensor> reads() const;
  std::vector<Tensor> writes() const;
};

enum class Mode : std::uint8_t { kTraining, kInference };

// A computation, recorded as nodes in an order in which they can run.
class Graph {
 public:
  Graph(Mode mode, DType precision, const ParameterStore* parameters = nullptr)
      : mode_(mode), precision_(precision), parameters_(parameters) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Mode mode() const { return mode_; }
  DType precision() const { return precision_; }
  const ParameterStore* parameters() const { return parameters_; }

  Tensor tensor(Shape shape, DType type);
  // A tensor that the host fills through the program.
  Tensor input(Shape shape, DType type) { return expose(tensor(shape, type)); }
  // Keeps a result for the host to read.
  static Tensor expose(Tensor tensor);
  Tensor external(void* memory, Shape shape, DType type);
  // An external array of structs.
  Tensor external_bytes(void* memory, std::size_t bytes);

  // Appends a node and returns its first output.
  template <class Op>
  Tensor record(const Op& settings, std::vector<Tensor> inputs, std::vector<Tensor> outputs,
                Rules rules = {}) {
    return append({Op::kName, settings, std::move(inputs), std::move(outputs), std::move(rules)}).outputs[0];
  }
  Node& append(Node node);
  // Nodes appended from now on belong to the backward pass.
  void begin_backward() { is_backward_ = true; }

  // For passes. While `edit` runs, new nodes go in front of `position`.
  void insert_before(const Node& position, const std::function<void()>& edit);
  void erase(const Node& node);
  // Makes the producer of `result` write what `old` wrote, and erases `old`.
  void take_over(Tensor result, const Node& old);
  Node* producer(Tensor tensor);
  std::vector<Node*> readers(Tensor tensor);
  // The one node that needs this tensor, once; null if there are more, or if the host needs it too.
  Node* sole_reader(Tensor tensor);
  // Whether `tensor` has been written by the time that `node` runs.
  bool is_ready(Tensor tensor, const Node& node) const;
  // The nodes of one op. The list is a copy, so a pass may edit the graph while it walks them.
  std::vector<Node*> find(std::string_view op);

  std::list<Node>& nodes() { return nodes_; }
  std::list<Value>& values() { return values_; }

 private:
  std::list<Node>::iterator locate(const Node& node);

  Mode mode_;
  DType precision_;
  const ParameterStore* parameters_;
  std::list<Value> values_;
  std::list<Node> nodes_;
  std::list<Node>::iterator cursor_ = nodes_.end();
  bool is_backward_ = false;
};

// A new tensor of x's type, in x's graph.
inline Tensor like(Tensor x, Shape shape) { return x.graph().tensor(shape, x.type()); }
inline Tensor like(Tensor x) { return like(x, x.shape()); }

// Unless `agree`, throws an error that names the op, both shapes and the rule that they break.
void require_shapes(bool agree, std::string_view op, Tensor a, Tensor b, std::string_view rule);

}  // namespace gyrus
