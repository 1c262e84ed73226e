#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gyrus {

std::string lower_case(std::string_view text);
// In lower case, without spaces and punctuation: "T1-Gd" and "t1gd" are one keyword.
std::string keyword(std::string_view text);
// Without spaces at either end, non-breaking ones included.
std::string_view trim(std::string_view text);
// The trimmed parts between any of `separators`, without the empty ones.
std::vector<std::string> split(std::string_view text, std::string_view separators);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
// A whole number, also as a spreadsheet may show it: "12", "12.0" or "12,00".
std::optional<int> parse_integer(std::string_view text);
// Both ends of a range such as "22-60" or "22 to 60". A single number is a range of one.
std::optional<std::pair<int, int>> parse_range(std::string_view text);
// How many bytes at the start are UTF-8: all of them, in sound text.
std::size_t utf8_length(std::string_view text);
// The first few, and how many more there are.
std::string join_few(std::vector<std::string> parts);

}  // namespace gyrus
