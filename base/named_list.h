#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"

namespace gyrus {

// A small map from names to values that keeps the order in which they were added, as tables need.
template <class Value>
class NamedList : public std::vector<std::pair<std::string, Value>> {
 public:
  using Entry = std::pair<std::string, Value>;
  using std::vector<Entry>::vector;

  bool contains(std::string_view name) const { return position(name) < this->size(); }

  const Value& at(std::string_view name) const {
    if (!contains(name)) throw Error("there is no value for '{}'", name);
    return this->data()[position(name)].second;
  }

  Value& operator[](std::string_view name) {
    if (!contains(name)) this->emplace_back(name, Value());
    return this->data()[position(name)].second;
  }

 private:
  std::size_t position(std::string_view name) const {
    return std::ranges::find(*this, name, &Entry::first) - this->begin();
  }
};

}  // namespace gyrus
