#pragma once

#include <algorithm>
#include <charconv>
#include <string_view>
#include <vector>

namespace gyrus {

// The numbers of a text such as "32x48" or "1,8,8,4". Empty unless each is whole and from `least` to `most`.
inline std::vector<int> parse_numbers(std::string_view text, int least, int most) {
  std::vector<int> numbers;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find_first_of("xX,", start), text.size());
    int number = 0;
    const auto [stop, error] = std::from_chars(text.data() + start, text.data() + end, number);
    if (error != std::errc() || stop != text.data() + end || number < least || number > most) return {};
    numbers.push_back(number);
    start = end + 1;
  }
  return numbers;
}

}  // namespace gyrus
