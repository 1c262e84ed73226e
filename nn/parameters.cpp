#include "nn/parameters.h"

#include <algorithm>

#include "base/random.h"
#include "nn/transfer.h"

namespace gyrus {
namespace {

constexpr Role kRoles[] = {Role::kMatrix, Role::kVector, Role::kStatistic};

}  // namespace

Tensor Parameter::in(Tensor beside) const {
  Graph& graph = beside.graph();
  if (graph.parameters() == nullptr) throw Error("{}: the graph was made without a parameter store", name);
  return graph.parameters()->tensor(graph, *this);
}

Parameter ParameterList::declare(std::string name, Shape shape, Role role, Initial initial) {
  if (std::ranges::contains(parameters_, name, &Parameter::name)) throw Error("{}: declared twice", name);
  std::int64_t& length = lengths_[static_cast<int>(role)];
  parameters_.push_back({std::move(name), shape, role, initial, length});
  length += round_up<std::int64_t>(shape.size(), kAlignment);
  return parameters_.back();
}

std::int64_t ParameterList::trainable_count() const {
  std::int64_t count = 0;
  for (const Parameter& parameter : parameters_)
    count += parameter.role == Role::kStatistic ? 0 : parameter.shape.size();
  return count;
}

Arrays ParameterList::initial_values(std::uint64_t seed) const {
  Arrays arrays;
  for (const Parameter& parameter : parameters_) {
    Random random(seed);
    for (const char letter : parameter.name)
      random = Random(random.bits(), static_cast<unsigned char>(letter));
    std::vector<float> values(parameter.shape.size());
    for (float& value : values)
      value = parameter.initial.mean + parameter.initial.deviation * random.normal();
    arrays[parameter.name] = {parameter.shape, std::move(values)};
  }
  return arrays;
}

void ParameterList::require(const Arrays& arrays) const {
  for (const Parameter& parameter : parameters_) {
    const auto found = arrays.find(parameter.name);
    if (found == arrays.end()) throw InputError("the array {} is missing", parameter.name);
    const Array& array = found->second;
    if (array.shape != parameter.shape || std::ssize(array.values) != array.shape.size()) {
      throw InputError("the array {} has the shape {}, and the network needs {}", parameter.name,
                       to_string(array.shape), to_string(parameter.shape));
    }
  }
}

ParameterStore::ParameterStore(ParameterList list, Device& device, DType precision)
    : list_(std::move(list)), device_(device), precision_(precision) {
  for (const Role role : kRoles) {
    masters_[static_cast<int>(role)] = device.allocate(list_.buffer_length(role) * sizeof(float));
  }
  if (precision != DType::kF32)
    shadow_ = device.allocate(list_.buffer_length(Role::kMatrix) * size_of(precision));
}

void ParameterStore::load(const Arrays& arrays) {
  list_.require(arrays);
  std::array<std::vector<float>, 3> buffers;
  for (const Role role : kRoles) buffers[static_cast<int>(role)].resize(list_.buffer_length(role));
  for (const Parameter& parameter : list_.all()) {
    std::ranges::copy(arrays.at(parameter.name).values,
                      buffers[static_cast<int>(parameter.role)].begin() + parameter.offset);
  }
  for (const Role role : kRoles)
    upload_values(device_, master(role), DType::kF32, buffers[static_cast<int>(role)]);
  if (shadow_) upload_values(device_, shadow_.get(), precision_, buffers[static_cast<int>(Role::kMatrix)]);
  mark_changed();
}

Arrays ParameterStore::save() const {
  Arrays arrays;
  for (const Parameter& parameter : list_.all()) {
    const std::byte* source = master(parameter.role) + parameter.offset * sizeof(float);
    arrays[parameter.name] = {parameter.shape,
                              download_values(device_, source, DType::kF32, parameter.shape.size())};
  }
  return arrays;
}

Tensor ParameterStore::tensor(Graph& graph, const Parameter& parameter) const {
  const DType type = working_type(parameter.role);
  void* memory = working(parameter.role) + parameter.offset * size_of(type);
  // A layer that is used twice must meet the same tensor, so that its gradients are summed.
  const auto known = std::ranges::find(graph.values(), memory, &Value::external);
  if (known != graph.values().end()) return Tensor(*known);

  const Tensor result = graph.external(memory, parameter.shape, type);
  result.value().is_trainable = graph.mode() == Mode::kTraining && parameter.role != Role::kStatistic;
  result.value().is_constant = graph.mode() == Mode::kInference;
  return result;
}

std::size_t ParameterStore::bytes() const {
  std::size_t total = shadow_ ? list_.buffer_length(Role::kMatrix) * size_of(precision_) : 0;
  for (const Role role : kRoles) total += list_.buffer_length(role) * sizeof(float);
  return total;
}

}  // namespace gyrus
