#include "data/tables/text.h"

#include <iconv.h>

#include <algorithm>
#include <cctype>
#include <charconv>

namespace gyrus {

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::string keyword(std::string_view text) {
  std::string word = lower_case(text);
  std::erase_if(word, [](unsigned char letter) { return letter < 128 && std::isalnum(letter) == 0; });
  return word;
}

std::string_view trim(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\r", "\n", "\u00A0"}) {
      while (text.starts_with(space)) text.remove_prefix(space.size());
      while (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, begin), text.size());
    if (const auto part = trim(text.substr(begin, end - begin)); !part.empty()) parts.emplace_back(part);
    begin = end + 1;
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::optional<int> parse_integer(std::string_view text) {
  int value = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string_view rest = text.substr(parsed.ptr - text.data());
  // Not three zeros: "1,000" and "1.000" are a thousand in some countries.
  const bool whole = rest.empty() || rest == ".0" || rest == ",0" || rest == ".00" || rest == ",00";
  if (parsed.ec != std::errc{} || !whole) return std::nullopt;
  return value;
}

std::optional<std::pair<int, int>> parse_range(std::string_view text) {
  std::string_view first = text, last = text;
  for (const std::string_view dash : {"-", "\u2013", "to"}) {
    const std::size_t place = text.find(dash);
    if (place == std::string_view::npos) continue;
    first = text.substr(0, place);
    last = text.substr(place + dash.size());
  }
  const auto low = parse_integer(trim(first)), high = parse_integer(trim(last));
  if (!low || !high) return std::nullopt;
  return std::pair(*low, *high);
}

std::size_t utf8_length(std::string_view text) {
  std::string input(text), output(text);
  char *from = input.data(), *to = output.data();
  std::size_t unread = input.size(), room = output.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-8");
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  return text.size() - unread;
}

std::string join_few(std::vector<std::string> parts) {
  constexpr std::size_t kShown = 5;
  const std::size_t count = parts.size();
  parts.resize(std::min(count, kShown));
  return join(parts, ", ") + (count > kShown ? " and " + std::to_string(count - kShown) + " more" : "");
}

}  // namespace gyrus
