#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "base/files.h"

// As much of an ONNX model as export needs, and its file. Values are known by their names.
namespace gyrus::onnx {

using Ints = std::vector<std::int64_t>;
using Attributes = std::map<std::string, std::variant<std::int64_t, float, std::string, Ints>>;

struct Operation {
  std::string type;  // an operator of opset 17, such as "Conv"
  std::vector<std::string> inputs;
  std::string output;
  Attributes attributes;

  bool operator==(const Operation&) const = default;
};

struct Constant {
  Ints shape;
  std::variant<std::vector<float>, Ints> values;

  bool operator==(const Constant&) const = default;
};

// An fp32 input or output of a graph.
struct Port {
  std::string name;
  std::vector<std::variant<int, std::string>> shape;  // each axis has a size or, if it is free, a name

  bool operator==(const Port&) const = default;
};

struct Model {
  std::string name;
  std::vector<Operation> operations;  // in an order in which they can run
  std::map<std::string, Constant> constants;
  Port input;
  std::vector<Port> outputs;

  bool operator==(const Model&) const = default;
};

using Metadata = std::map<std::string, std::string>;

// Atomic, and equal contents give equal bytes. It replaces an earlier export, and refuses any other file.
void write_onnx_file(const Path& path, const Model& model, const Metadata& metadata);

}  // namespace gyrus::onnx
