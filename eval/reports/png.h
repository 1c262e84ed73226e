#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace gyrus {

// `pixels` is (row, column, channel), with one channel for grey or three for colour. It favours speed over
// size.
std::string encode_png(std::span<const std::uint8_t> pixels, int width, int channels);

// The address that holds a PNG file within a page.
std::string png_address(std::string_view png);

}  // namespace gyrus
