#include "models/onnx/onnx_file.h"

#include <onnx_schema.h>

#include <climits>
#include <protozero/pbf_writer.hpp>

#include "base/error.h"

namespace gyrus::onnx {
namespace {

// Writes a protobuf message. One that is nested in another ends with its writer's scope.
using Writer = protozero::pbf_writer;

// Those of ONNX 1.12, which has every operator that is needed. Newer ones would only shut out older runtimes.
constexpr int kIrVersion = 8, kOpset = 17;

void write_attribute(Writer attribute, const std::string& name, const Attributes::mapped_type& value) {
  namespace type = AttributeProto::AttributeType;
  attribute.add_string(AttributeProto::name, name);
  if (const auto* number = std::get_if<std::int64_t>(&value)) {
    attribute.add_int64(AttributeProto::i, *number);
    attribute.add_enum(AttributeProto::type, type::INT);
  } else if (const auto* real = std::get_if<float>(&value)) {
    attribute.add_float(AttributeProto::f, *real);
    attribute.add_enum(AttributeProto::type, type::FLOAT);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    attribute.add_string(AttributeProto::s, *text);
    attribute.add_enum(AttributeProto::type, type::STRING);
  } else {
    for (const std::int64_t element : std::get<Ints>(value))
      attribute.add_int64(AttributeProto::ints, element);
    attribute.add_enum(AttributeProto::type, type::INTS);
  }
}

void write_operation(Writer node, const Operation& operation) {
  for (const std::string& input : operation.inputs) node.add_string(NodeProto::input, input);
  node.add_string(NodeProto::output, operation.output);
  node.add_string(NodeProto::name, operation.output);
  node.add_string(NodeProto::op_type, operation.type);
  for (const auto& [name, value] : operation.attributes)
    write_attribute({node, NodeProto::attribute}, name, value);
}

void write_constant(Writer tensor, const std::string& name, const Constant& constant) {
  for (const std::int64_t size : constant.shape) tensor.add_int64(TensorProto::dims, size);
  tensor.add_int32(TensorProto::data_type, std::holds_alternative<Ints>(constant.values)
                                               ? TensorProto::DataType::INT64
                                               : TensorProto::DataType::FLOAT);
  tensor.add_string(TensorProto::name, name);
  // Raw data are little-endian, as the host is.
  std::visit(
      [&](const auto& values) {
        tensor.add_bytes(TensorProto::raw_data, reinterpret_cast<const char*>(values.data()),
                         values.size() * sizeof values[0]);
      },
      constant.values);
}

void write_port(Writer value_info, const Port& port) {
  value_info.add_string(ValueInfoProto::name, port.name);
  Writer type(value_info, ValueInfoProto::type);
  Writer tensor(type, TypeProto::tensor_type);
  tensor.add_int32(TypeProto::Tensor::elem_type, TensorProto::DataType::FLOAT);
  Writer shape(tensor, TypeProto::Tensor::shape);
  for (const auto& axis : port.shape) {
    Writer dimension(shape, TensorShapeProto::dim);
    if (const int* size = std::get_if<int>(&axis)) {
      dimension.add_int64(TensorShapeProto::Dimension::dim_value, *size);
    } else {
      dimension.add_string(TensorShapeProto::Dimension::dim_param, std::get<std::string>(axis));
    }
  }
}

void write_graph(Writer graph, const Model& model) {
  for (const Operation& operation : model.operations) write_operation({graph, GraphProto::node}, operation);
  graph.add_string(GraphProto::name, model.name);
  for (const auto& [name, constant] : model.constants)
    write_constant({graph, GraphProto::initializer}, name, constant);
  write_port({graph, GraphProto::input}, model.input);
  for (const Port& output : model.outputs) write_port({graph, GraphProto::output}, output);
}

}  // namespace

void write_onnx_file(const Path& path, const Model& model, const Metadata& metadata) {
  std::string bytes;
  Writer file(bytes);
  file.add_int64(ModelProto::ir_version, kIrVersion);
  file.add_string(ModelProto::producer_name, "gyrus");
  refuse_other_kind(path, bytes, "an ONNX file that Gyrus exported");  // all of those begin so

  file.add_string(ModelProto::producer_version, GYRUS_VERSION);
  write_graph({file, ModelProto::graph}, model);
  Writer(file, ModelProto::opset_import).add_int64(OperatorSetIdProto::version, kOpset);
  for (const auto& [key, value] : metadata) {
    Writer entry(file, ModelProto::metadata_props);
    entry.add_string(StringStringEntryProto::key, key);
    entry.add_string(StringStringEntryProto::value, value);
  }
  if (bytes.size() > INT_MAX)
    throw InputError("{}: would have {} bytes, and ONNX allows 2 GiB", path.string(), bytes.size());
  write_file(path, bytes);
}

}  // namespace gyrus::onnx
