#pragma once

#include "base/json_file.h"
#include "data/label_scheme.h"

namespace gyrus {

// Lets nlohmann's library read and write it as {"name": "liver", "values": [1, 2]}.
inline void to_json(OrderedJson& json, const NamedValues& label) {
  json = {{"name", label.name}, {"values", label.values}};
}

inline void from_json(const OrderedJson& json, NamedValues& label) {
  label = {json.at("name"), json.at("values")};
}

}  // namespace gyrus
