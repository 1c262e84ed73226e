#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "kernels/device.h"
#include "nn/arrays.h"
#include "nn/graph.h"

namespace gyrus {

// Each role has one flat buffer, so that Adam takes two launches however many layers there are.
enum class Role : std::uint8_t {
  kMatrix,     // used in the graph's precision
  kVector,     // biases, gammas and betas, used in fp32
  kStatistic,  // not trained
};

// A parameter starts as `mean` plus normal noise.
struct Initial {
  float mean = 0, deviation = 0;
};

// A layer's handle on one parameter. It holds no values, so one model can run with any ParameterStore, on any
// device.
struct Parameter {
  std::string name;
  Shape shape;
  Role role = Role::kVector;
  Initial initial;
  std::int64_t offset = 0;  // in its role's buffer

  explicit operator bool() const { return !name.empty(); }
  // This parameter as a tensor of the graph that `beside` is in.
  Tensor in(Tensor beside) const;
};

// The parameters that a model's layers have declared.
class ParameterList {
 public:
  static constexpr int kAlignment = 64;  // elements

  Parameter declare(std::string name, Shape shape, Role role, Initial initial);

  const std::vector<Parameter>& all() const { return parameters_; }
  std::int64_t buffer_length(Role role) const { return lengths_[static_cast<int>(role)]; }
  std::int64_t trainable_count() const;

  // A parameter's values depend on the seed and its name alone.
  Arrays initial_values(std::uint64_t seed) const;
  // Refuses arrays that lack a parameter or have another shape for it. Others are ignored.
  void require(const Arrays& arrays) const;

 private:
  std::vector<Parameter> parameters_;
  std::array<std::int64_t, 3> lengths_{};
};

// The values of a model's parameters on one device, shared by all of its graphs. Master values are fp32;
// in a 16-bit precision the matrices also have a copy in that type, which is what graphs read.
class ParameterStore {
 public:
  ParameterStore(ParameterList list, Device& device, DType precision);

  void load(const Arrays& arrays);
  Arrays save() const;

  Tensor tensor(Graph& graph, const Parameter& parameter) const;

  const ParameterList& list() const { return list_; }
  Device& device() const { return device_; }
  DType precision() const { return precision_; }
  DType working_type(Role role) const { return role == Role::kMatrix ? precision_ : DType::kF32; }
  std::byte* master(Role role) const { return masters_[static_cast<int>(role)].get(); }
  std::byte* working(Role role) const {
    return working_type(role) == DType::kF32 ? master(role) : shadow_.get();
  }
  std::size_t bytes() const;

  // Lets programs know when what they derived from the parameters is out of date.
  std::uint64_t version() const { return version_; }
  void mark_changed() { ++version_; }

 private:
  ParameterList list_;
  Device& device_;
  DType precision_;
  std::array<Memory, 3> masters_;
  Memory shadow_;
  std::uint64_t version_ = 1;
};

}  // namespace gyrus
