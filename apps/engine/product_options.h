#pragma once

#include <string>

#include "diagnostics/profiling/single_product.h"

namespace gyrus {

// The call that `bench --shape` times, as the user wrote it. Each is a list of numbers.
struct ProductOptions {
  std::string shape, filters;
  std::string stride = "1", dilation = "1";
  std::string padding;  // empty for half of the filter's reach, which at stride 1 keeps an odd filter's sides
};

// Refuses what is no such product, and what is too large to check.
Product parse_product(const std::string& op, const ProductOptions& options);

// Refuses a product whose check would not fit in the host's memory or the device's.
void require_room(const Product& product, const Device& device, DType precision);

}  // namespace gyrus
