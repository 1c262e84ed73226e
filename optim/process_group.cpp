#include "optim/process_group.h"

namespace gyrus {

Arrays ProcessGroup::from_leader(Arrays arrays) {
  if (size == 1) return arrays;
  Arrays shared;
  for (std::size_t left = from_leader(arrays.size()); left > 0; --left) {
    std::pair<std::string, Array> entry;
    if (leads()) {
      entry = std::move(*arrays.begin());
      arrays.erase(arrays.begin());
    }
    const std::string name = from_leader(entry.first);
    shared[name] = {from_leader(entry.second.shape), from_leader(std::move(entry.second.values))};
  }
  return shared;
}

}  // namespace gyrus
